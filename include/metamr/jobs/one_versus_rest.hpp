#pragma once

#include <vector>

#include "metamr/jobs/admm.hpp"
#include "metamr/jobs/linear_model.hpp"

namespace metamr {

struct OneVersusRestOptions {
  /// For each class's fit. The loss is a classifier's. A checkpoint may have an interrupt flag, but no path.
  /// The time limit is for all classes together.
  AdmmOptions each{.loss = AdmmLoss::squared_hinge};
  /// Empty, or for each class a factor on its rows' losses in its own fit. The mean is still over the rows' own
  /// weights.
  std::vector<double> class_weights{};
};

struct OneVersusRestFit {
  LinearModel model{};  ///< with a score for each class, of which the greatest names a row's class
  /// For each class. After one that the time limit, an interrupt or a callback has ended, there are no more, and
  /// their scores are 0.
  std::vector<Report> reports{};
};

/// Collective. Fits each class against all others by `fit_admm`, on the same features and with no copy of them. The
/// targets are class numbers, or one-hot columns. A class without a weighted row gets a constant, negative score.
/// Throws on other targets, and as `fit_admm` does.
template <class T, class Matrix>
OneVersusRestFit fit_one_versus_rest(const Level& level, const Dataset<T, Matrix>& data,
                                     const OneVersusRestOptions& options = {});

}  // namespace metamr
