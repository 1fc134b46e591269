#pragma once

#include <vector>

#include "jobs/algebra/dense.hpp"
#include "metamr/core/view.hpp"

// The test of a split softmax's optimum. It scales the gradient by the sum of the rows' outer products, each weighted
// by its squared error. So a row that is fitted counts for nothing, however large its values are, and nearly dependent
// features hide no slope.

namespace metamr::grid {

/// The features are taken so many at a time, each time with the intercept.
inline constexpr Index checked_features = 1024;

/// Vectors hold the coefficients of one rank's classes, and then their intercepts.
struct SoftmaxCheck {
  Index features;
  double l2;
  double rounding;       ///< of the data's type
  bool has_huge_values;  ///< beside which all others may be as small as rounding, so that no slope is put down to it
  View<const double> gradient;
  View<double> preconditioner;  ///< 0 for a coordinate that is held
  View<double> trial;

  /// `products` is the mean for these features and then a 1. Returns how far a step in them may lower the objective.
  /// Takes that step from `trial`, and fits their part of the preconditioner to the products.
  double fall_along(Extent some, algebra::Matrix products) const;
};

}  // namespace metamr::grid
