#pragma once

#include <cmath>

#include "jobs/linear/square_table.hpp"
#include "metamr/core/job.hpp"

// Weights that bring rows with huge cells down to the size of the others. Rounding is relative to each cell, so
// features that are independent under any weights are independent.

namespace metamr::linear {

/// For each column: adds the logarithms of the sizes of a sample's cells that are not 0, and how many those are.
template <class T>
struct AddLogSizes {
  MatrixView<const T> x;
  MatrixView<double> sums;

  METAMR_HD void operator()(Index column) const {
    constexpr Index sample_rows = 1024;
    for (Index i = 0; i < x.rows(); i += x.rows() / sample_rows + 1) {
      const double size = std::fabs(static_cast<double>(x[i][column]));
      if (size == 0) continue;
      sums[0][column] += std::log(size);
      sums[1][column] += 1;
    }
  }
};

/// For each column: replaces the sum with one over the geometric mean.
struct InvertUsualSize {
  MatrixView<double> sums;

  METAMR_HD void operator()(Index j) const { sums[0][j] = sums[1][j] > 0 ? std::exp(-sums[0][j] / sums[1][j]) : 0; }
};

/// For each row.
template <class T>
struct WeighDown {
  Rows<T> rows;
  const double* scales;
  T* weights;

  METAMR_HD void operator()(Index i) const {
    double largest = 1;
    for (Index j = 0; j < rows.x.columns(); ++j) largest = std::fmax(largest, std::fabs(rows.x[i][j] * scales[j]));
    const bool counts = rows.weights == nullptr || rows.weights[i] > 0;
    weights[i] = counts ? static_cast<T>(std::fmax(1 / (largest * largest), 1e-36)) : T{0};
  }
};

/// For each row: into the least and the greatest factor by which a weight has changed.
template <class T>
struct WeightChange {
  const T* before;
  const T* after;

  METAMR_HD Tuple<double, double> operator()(Index i) const {
    if (after[i] == 0) return {HUGE_VAL, 0.0};
    const double factor = static_cast<double>(after[i]) / (before != nullptr ? before[i] : T{1});
    return {factor, factor};
  }
};

/// Collective. The most by which other weights can raise a singular value, for columns of length 1.
template <Space S, class T, class Matrix>
double most_lift(const LevelIn<S>& level, const Rows<T, Matrix>& rows, const T* weights) {
  const MapReduceJob job{WeightChange<T>{rows.weights, weights}, Several{Min<double>{}, Max<double>{}}};
  const auto factors = job.run(level, Indices{{0, rows.size()}});
  return std::sqrt(factors[part<1>] / factors[part<0>]);
}

/// Collective. One for each of this rank's rows.
template <Space S, class T, class Matrix>
Buffer<T> balancing_weights(const LevelIn<S>& level, const Rows<T, Matrix>& rows) {
  const Index d = rows.x.columns();
  const auto sample = [d](const auto& tile) {
    for_each_dense_run(tile.level(), tile.records(), [&](const Rows<T>& run) {
      for_each(tile.level(), d, AddLogSizes<T>{run.x, tile.totals().matrix()});
    });
  };
  auto sizes = MapReduceJob{Tiled{sample}, KeyedSum<double>{2, d}}.accumulate(level, rows);
  const MatrixView<double> sums = sizes.totals().matrix();
  for_each(level, d, InvertUsualSize{sums});
  Buffer<T> weights{level, rows.size(), Allocation::uninitialised};
  for_each_block(level, rows, [&](const Rows<T, Matrix>& block) {
    for_each_dense_run(level, block, [&](const Rows<T>& run) {
      T* const own = weights.data() + (run.first_position - rows.first_position);
      if (run.size() > 0) for_each(level, run.size(), WeighDown<T>{run, sums.data(), own});
    });
  });
  level.fence();
  return weights;
}

}  // namespace metamr::linear
