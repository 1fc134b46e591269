#pragma once

#include <filesystem>
#include <vector>

#include "metamr/core/level.hpp"
#include "metamr/data/dataset.hpp"

namespace metamr {

/// The `kind` of its files.
inline constexpr const char* linear_model_kind = "linear_model";

/// Predicts target t as `intercept[t]` plus the dot product of the features with row t of `coefficients`.
struct LinearModel {
  Index columns = 0;
  std::vector<double> coefficients{};  ///< targets × columns, row-major
  std::vector<double> intercept{};
  Schema schema{};

  Index targets() const { return static_cast<Index>(intercept.size()); }
};

struct LinearScore {
  /// The weighted coefficient of determination, averaged over the targets.
  /// A constant target scores 1 if it is predicted to within rounding, otherwise 0.
  double r2 = 0;
  double mean_squared_error = 0;  ///< weighted, averaged over the targets
  double accuracy = 0;            ///< the weighted share of rows whose largest prediction is at their largest target
};

/// Collective. Predictions for this rank's rows, rows × targets, computed in double precision.
template <class T, class Matrix>
std::vector<double> predict(const Level& level, const LinearModel& model, const Dataset<T, Matrix>& data);

/// Collective. Throws if the data's columns or targets do not match the model's.
template <class T, class Matrix>
LinearScore score(const Level& level, const LinearModel& model, const Dataset<T, Matrix>& data);

/// Collective. Rank 0 writes a safetensors file, which replaces any earlier one whole or not at all.
void save(const Level& level, const LinearModel& model, const std::filesystem::path& path);

/// Collective. Rank 0 reads the file. Throws if it is damaged, of another kind, or from a later format version.
LinearModel load_linear_model(const Level& level, const std::filesystem::path& path);

}  // namespace metamr
