#pragma once

#include <cstdint>

#include "jobs/kmeans/points.hpp"
#include "metamr/core/matrix_buffer.hpp"

namespace metamr::kmeans {

/// Copies of a few rows, each with the weight of the rows that it stands for. The ranks hold even shares.
struct Sample {
  MatrixBuffer<double> x;  ///< of all ranks' rows, like `weights`
  Buffer<double> weights;
  Points points;
  WeightSummary summary;
  double weight;  ///< of all ranks' rows
};

/// Collective. A coreset for k clusters: `size` rows whose weighted sums estimate those over all rows. A row is the
/// likelier to be drawn the farther it is from k rough centres, and the lighter that centre's cluster is, so that small
/// far groups are kept. It reads the rows once, and a seed gives the same sample on any ranks.
/// `size` is at least k, and no more than the rows of a weight above 0.
Sample draw_sample(const Level& level, const Points& points, const WeightSummary& weights, Index k, Index size,
                   std::uint64_t seed);

}  // namespace metamr::kmeans
