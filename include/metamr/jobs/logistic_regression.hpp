#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "metamr/iterate/checkpoint_options.hpp"
#include "metamr/iterate/loop.hpp"
#include "metamr/jobs/linear_model.hpp"

namespace metamr {

/// The `kind` of its files.
inline constexpr const char* logistic_model_kind = "logistic_model";

/// With two classes it has one row of coefficients, for the log-odds of the second. With more it has a row for each,
/// whose scores give the probabilities through a softmax.
struct LogisticModel {
  Index columns = 0;
  std::vector<double> coefficients{};  ///< row-major
  std::vector<double> intercept{};     ///< for each row
  Schema schema{};

  Index classes() const { return intercept.size() == 1 ? 2 : static_cast<Index>(intercept.size()); }
};

struct LogisticOptions {
  static constexpr LoopLimits default_limits{.rounds = 1000, .tolerance = 1e-12};

  double l2 = 0;
  bool intercept = true;
  /// The tolerance is on the fall of the objective that is still expected, relative to it. Meeting it
  /// triggers a check of the gradient and the curvature, and the fit has converged only if that agrees.
  LoopOptions loop{};
  CheckpointOptions checkpoint{};
};

/// Weighted means over all rows.
struct LogisticScore {
  double loss = 0;      ///< the cross-entropy
  double accuracy = 0;  ///< of the likeliest class
};

struct LogisticFit {
  LogisticModel model{};
  double objective = 0;
  double accuracy = 0;  ///< on the training data
  Report report{};      ///< its times and bytes cover the whole fit
  /// The classes can be separated, wholly or in part, so without a penalty there is no optimum. The fit has stalled.
  bool separable = false;
};

/// Collective. Minimises the weighted mean cross-entropy plus (l2/2)·‖w‖² by L-BFGS, with one pass a round. The
/// intercept is not penalised. The rows are dense or sparse. Their targets are class numbers, one column of 0 or -1
/// against 1, or each class's share, as `one_hot` loads them. Throws on other targets, a value that is not finite, or a
/// negative weight.
template <class T, class Matrix>
LogisticFit fit_logistic(const Level& level, const Dataset<T, Matrix>& data, const LogisticOptions& options = {});

/// Collective. Each class's probability for this rank's rows, rows × classes.
template <class T, class Matrix>
std::vector<double> probabilities(const Level& level, const LogisticModel& model, const Dataset<T, Matrix>& data);

/// Collective. The number of the likeliest class of each of this rank's rows.
template <class T, class Matrix>
std::vector<std::int32_t> predict(const Level& level, const LogisticModel& model, const Dataset<T, Matrix>& data);

/// Collective. The targets are as for the fit, or with more than two classes, one column of their numbers from 0.
/// Throws if the data's columns or classes do not match the model's.
template <class T, class Matrix>
LogisticScore score(const Level& level, const LogisticModel& model, const Dataset<T, Matrix>& data);

/// Collective. Rank 0 writes a safetensors file, which replaces any earlier one whole or not at all.
void save(const Level& level, const LogisticModel& model, const std::filesystem::path& path);

/// Collective. Rank 0 reads the file. Throws if it is damaged, of another kind, or from a later format version.
LogisticModel load_logistic_model(const Level& level, const std::filesystem::path& path);

}  // namespace metamr
