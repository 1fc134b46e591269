#pragma once

#include <cstdint>
#include <vector>

#include "metamr/core/view.hpp"

// The steps of greedy k-means++, on the host.

namespace metamr::kmeans {

/// The rows that a choice is among.
struct Field {
  std::vector<double> weights;
  std::vector<double> before;  ///< squared distances from the centres so far: infinite if there is none
  double least_gain = 0;       ///< what a centre elsewhere would gain
};

/// Up to `count` of the rows that have these squared distances. Each step keeps the best of `width` trials.
std::vector<Index> one_by_one(MatrixView<const double> table, Field field, Index count, Index width,
                              std::uint64_t seed);

}  // namespace metamr::kmeans
