#pragma once

#include <vector>

#include "metamr/core/rank_grid.hpp"
#include "metamr/jobs/logistic_regression.hpp"

namespace metamr {

struct SplitSoftmaxOptions {
  static constexpr LoopLimits default_limits{.rounds = 1000, .tolerance = 1e-12};

  Index classes = 0;  ///< 0 takes them from data that is one-hot, or was loaded with class numbers
  double l2 = 0;
  bool intercept = true;
  /// Bsp with the dense exchange. The tolerance is as for `fit_logistic`.
  LoopOptions loop{};
};

/// This rank's part of the model, which the others of its column have too.
struct SplitSoftmaxFit {
  Extent classes{};
  std::vector<double> coefficients{};  ///< its classes × features
  std::vector<double> intercept{};
  Schema schema{};
  double objective = 0;
  Report report{};
};

/// Collective. The softmax classifier of `fit_logistic`, for more classes than one rank can hold: each column of the
/// grid has an even share of them. `data` is made in `grid.in_columns`, alike in each, and its target is the
/// class's number from 0, or one-hot. Throws on other targets, a value that is not finite, or a negative weight.
template <class T>
SplitSoftmaxFit fit_split_softmax(const RankGrid<>& grid, const Dataset<T>& data, const SplitSoftmaxOptions& options);

/// Collective. The whole model on every rank, to predict with or to save.
LogisticModel gather(const RankGrid<>& grid, const SplitSoftmaxFit& fit);

}  // namespace metamr
