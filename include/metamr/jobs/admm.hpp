#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <vector>

#include "metamr/data/dataset.hpp"
#include "metamr/iterate/checkpoint_options.hpp"
#include "metamr/iterate/loop.hpp"

// Penalised linear models by consensus ADMM. docs/admm.md is the manual; admm_terms.hpp takes your own loss and
// penalty.

namespace metamr {

/// The `kind` of its files.
inline constexpr const char* admm_model_kind = "admm_model";

/// Of a score s and a target y, which for a classifier is ±1.
enum class AdmmLoss : std::uint8_t {
  squared,            ///< (s - y)²/2
  logistic,           ///< log(1 + exp(-y·s))
  hinge,              ///< max(1 - y·s, 0)
  custom_regression,  ///< this and the next mark a model that was fitted with a loss of your own
  custom_classifier,
  squared_hinge,  ///< max(1 - y·s, 0)²
};

constexpr bool classifies(AdmmLoss loss) { return loss != AdmmLoss::squared && loss != AdmmLoss::custom_regression; }

/// A row's score is the intercept plus its dot product with the coefficients. For a classifier, a score above 0 means
/// the second class.
struct AdmmModel {
  AdmmLoss loss = AdmmLoss::squared;
  std::vector<double> coefficients{};
  double intercept = 0;
  Schema schema{};

  Index columns() const { return static_cast<Index>(coefficients.size()); }
};

struct AdmmOptions {
  static constexpr LoopLimits default_limits{.rounds = 10'000, .tolerance = 1e-7};

  AdmmLoss loss = AdmmLoss::squared;
  double l1 = 0;
  double l2 = 0;
  bool intercept = true;
  /// How hard a shard is pulled toward the consensus at first, relative to each of its columns' mean square.
  double rho = 0.25;
  bool adapts_rho = true;
  double relaxation = 1.6;  ///< between 0 and 2; Async lowers it if delays unsettle the loop
  /// What each residual may have beside its relative tolerance, in standard deviations of a regression's target.
  double absolute_tolerance = 1e-10;
  /// Bsp or Async. The tolerance is on both residuals, relative to the consensus and to the duals. Once they meet it,
  /// the fit checks that it is at an optimum. The hinge, unless the data is wide, goes by its relative duality gap.
  LoopOptions loop{};
  CheckpointOptions checkpoint{};
  /// If it is finite, l1 and l2 apply to the intercept too, as to the coefficient of a column that holds this value.
  double intercept_scaling = std::numeric_limits<double>::infinity();
};

/// Weighted means over all rows.
struct AdmmScore {
  double loss = 0;
  double accuracy = 0;  ///< of a classifier
};

struct AdmmFit {
  AdmmModel model{};
  double objective = 0;
  double accuracy = 0;  ///< of a classifier, on the training data
  double primal_residual = 0;
  double dual_residual = 0;
  double rho = 0;          ///< at the end
  Index inner_rounds = 0;  ///< over all ranks, in this run
  Report report{};         ///< its times and bytes cover the whole fit
  /// The classes can be separated, so the logistic loss has no optimum without a penalty. The fit has stalled.
  bool separable = false;
};

/// Collective. Minimises the weighted mean loss plus l1·‖w‖₁ + (l2/2)·‖w‖², by default with a free intercept. The rows
/// are dense or sparse. A classifier's targets are one column of 0 or -1 against 1, or two classes as `one_hot` or
/// `class_numbers` loads them. Throws on other targets, a value that is not finite, or a negative weight.
template <class T, class Matrix>
AdmmFit fit_admm(const Level& level, const Dataset<T, Matrix>& data, const AdmmOptions& options = {});

/// Collective. The scores of this rank's rows.
template <class T, class Matrix>
std::vector<double> predict(const Level& level, const AdmmModel& model, const Dataset<T, Matrix>& data);

/// Collective. Each class's probability for this rank's rows, rows × 2. Throws unless the loss is logistic.
template <class T, class Matrix>
std::vector<double> probabilities(const Level& level, const AdmmModel& model, const Dataset<T, Matrix>& data);

/// Collective. Throws if the data's columns do not match the model's, or if its loss is your own: admm_terms.hpp has
/// the call for that.
template <class T, class Matrix>
AdmmScore score(const Level& level, const AdmmModel& model, const Dataset<T, Matrix>& data);

/// Collective. Rank 0 writes a safetensors file, which replaces any earlier one whole or not at all.
void save(const Level& level, const AdmmModel& model, const std::filesystem::path& path);

/// Collective. Rank 0 reads the file. Throws if it is damaged, of another kind, or from a later format version.
AdmmModel load_admm_model(const Level& level, const std::filesystem::path& path);

}  // namespace metamr
