#pragma once

#include <utility>
#include <vector>

#include "metamr/jobs/column_moments.hpp"
#include "metamr/jobs/logistic_regression.hpp"

// A search's point holds the coefficients of some scores, and then their intercepts for centred features.

namespace metamr::logistic {

/// How a search from 0 centres and scales the features.
struct Frame {
  static constexpr double most_curvature = 0.25;  ///< of the loss, by a score

  /// T is the type of the data, which also holds the centre.
  template <class T>
  static Frame of(const ColumnMoments& moments, Index columns, Index scores, double l2, bool intercept) {
    Frame frame{std::vector<double>(columns),
                std::vector<double>(scores * (columns + 1), intercept ? 1 / most_curvature : 0)};
    for (Index i = 0; i < scores * columns; ++i) {
      const Index j = i % columns;
      frame.centre[j] = intercept ? static_cast<T>(moments.mean[j]) : 0;
      const bool is_flat = moments.is_flat(j, intercept, rounding_of<T>);
      frame.preconditioner[i] = is_flat ? 0 : 1 / (most_curvature * moments.mean_square(j, intercept) + l2);
    }
    return frame;
  }

  std::vector<double> centre;
  std::vector<double> preconditioner;
};

inline LogisticModel model_at(const std::vector<double>& centre, std::vector<double> point) {
  const Index columns = std::ssize(centre);
  const Index coefficients = std::ssize(point) / (columns + 1) * columns;
  std::vector<double> intercept(point.begin() + coefficients, point.end());
  point.resize(coefficients);
  for (Index i = 0; i < coefficients; ++i) intercept[i / columns] -= point[i] * centre[i % columns];
  return {columns, std::move(point), std::move(intercept)};
}

}  // namespace metamr::logistic
