#pragma once

// What a k-means assigner must leave, by plain loops in double precision.

#include <string>
#include <vector>

#include "jobs/kmeans/assigner.hpp"

namespace test {

using metamr::Index;
using metamr::kmeans::Label;
using metamr::kmeans::Mass;

struct Round {
  std::string name;
  std::vector<double> centers;
  bool tallies = true;    ///< otherwise `changes` is null
  bool recounts = false;  ///< a Recounter tallies all rows in place of the changes
};

/// What one call leaves.
struct Outcome {
  std::vector<Label> labels;
  std::vector<double> sums;
  std::vector<Mass> masses;
  bool is_recount = false;
};

struct Trial {
  Index rows = 0;
  Index columns = 0;
  Index clusters = 0;
  std::vector<double> x{};  ///< rounded to the rows' type before use
  std::vector<double> weights{};
  std::vector<Round> rounds{};
  Index row_gap = 0;  ///< NaNs before each row
  Index center_gap = 0;
  bool sums_exactly = false;  ///< no distance rounds, so a tie must go to the first centre
};

/// Throws an Error at the first fault. The labels `before` are empty in the first round, and for a recount.
void check_round(const Trial& trial, const Round& round, const std::vector<Label>& before, const Outcome& outcome);

/// Throws an Error if skipping has changed anything.
void check_same_bits(const Outcome& plain, const Outcome& skipping);

}  // namespace test
