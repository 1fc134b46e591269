#pragma once

#include <cstdint>
#include <vector>

#include "jobs/nmf/problem.hpp"
#include "jobs/restarts.hpp"

// The order of NMF's loops and passes. All calls are collective.

namespace metamr::nmf {

struct Factors {
  std::vector<double> w{};  ///< this rank's rows, if they are kept
  std::vector<double> h{};
  double squared_error = 0;
  double penalty = 0;  ///< on both
  Report report{};

  double loss() const { return squared_error / 2 + penalty; }
};

/// One fit from a random start. The checkpoint is in that restart's first stage.
Factors factorise(const Level& level, const Problem& problem, Index restart, std::uint64_t seed, LoopOptions loop,
                  Checkpoint& checkpoint, const detail::WantsScore& wants_score);

/// The best W for this H.
Factors solve_rows(const Level& level, const Problem& problem, const std::vector<double>& h);

}  // namespace metamr::nmf
