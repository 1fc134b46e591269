#pragma once

#include <limits>
#include <vector>

#include "metamr/core/record.hpp"
#include "metamr/jobs/linear_model.hpp"

// The passes over the data that all solvers share. Each is collective.

namespace metamr::linear {

/// The relative error that storing a value as T, and summing it in double, can leave in it.
template <class T>
inline constexpr double rounding_of = std::numeric_limits<T>::epsilon() / 2 +
                                      2 * std::numeric_limits<double>::epsilon();

/// Weighted, for each feature and then each target.
struct Moments {
  double weight = 0;  ///< of all rows
  std::vector<double> mean;
  std::vector<double> variance;
  std::vector<bool> has_gaps{};  ///< for each sparse feature: some row with a weight does not store it

  /// Whether a map can subtract a centre from the column, without filling in any rows.
  bool can_centre(Index column) const { return column >= std::ssize(has_gaps) || !has_gaps[column]; }

  /// Sparse rows pay for centring, so they get it only where the mean would cost digits.
  bool wants_centre(Index column) const {
    return column >= std::ssize(has_gaps) || (!has_gaps[column] && mean[column] * mean[column] > variance[column]);
  }

  /// About the mean if `centred`, otherwise about 0.
  double mean_square(Index column, bool centred) const {
    const auto j = static_cast<std::size_t>(column);
    return variance[j] + (centred ? 0 : mean[j] * mean[j]);
  }

  /// Whether all that a column offers a fit, with or without an intercept, is within `rounding` of nothing.
  bool is_flat(Index column, bool centred, double rounding) const {
    return mean_square(column, centred) <= rounding * rounding * mean_square(column, false);
  }
};

/// The `classes` that the passes below take: how many the data's one target column numbers, or 0 for other targets.
template <class Data>
Index numbered_classes(const Data& data) {
  return data.schema().class_numbers ? data.outputs() : 0;
}

/// Two passes, and a third for class numbers, which get the moments of their one-hot form. Throws, naming row and
/// column, on a value that is not finite, a negative weight, or a number that is no class.
template <Space S, class T, class Matrix>
Moments measure_moments(const LevelIn<S>& level, const Rows<T, Matrix>& rows, Index classes = 0);

/// The unweighted means of a few rows from all over each shard.
template <Space S, class T>
std::vector<double> estimate_means(const LevelIn<S>& level, const Rows<T>& rows);

/// Weighted sums over all rows.
struct Errors {
  std::vector<double> squared;  ///< for each target
  double hits = 0;              ///< rows whose largest prediction is at their largest target
  double misses = 0;

  double accuracy() const { return hits / (hits + misses); }
};

/// Also writes this rank's predictions to `out`, in the level's memory, unless that is null.
template <Space S, class T, class Matrix>
Errors measure_errors(const LevelIn<S>& level, const Rows<T, Matrix>& rows, const LinearModel& model, double* out,
                      Index classes = 0);

/// Averaged over the targets, which are the last columns of `moments`.
double r_squared(const Moments& moments, const std::vector<double>& squared_errors, double rounding);

}  // namespace metamr::linear
