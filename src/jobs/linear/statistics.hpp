#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "jobs/rows_variant.hpp"
#include "metamr/jobs/column_moments.hpp"
#include "metamr/jobs/linear_model.hpp"

// The passes over the data that all linear models share. Each is collective, and blocks. Those that take
// `classes` take `detail::numbered_classes`.

namespace metamr::linear {

/// Weighted sums of each feature's deviations from an origin, a sparse row's zeros included.
struct DeviationSums {
  double weight = 0;
  std::vector<double> deviations{};
  std::vector<double> squares{};
  std::vector<bool> has_gaps{};  ///< as in ColumnMoments
};

struct DeviationOptions {
  const double* weights = nullptr;  ///< in place of the rows' own: by position, in the level's memory
  bool keeps_sign = false;          ///< a square takes its deviation's sign, and weights may be negative
};

DeviationSums sum_deviations(const Level& level, const detail::RowsVariant& rows, std::span<const double> origin,
                             const DeviationOptions& options = {});

METAMR_INLINE bool is_class(double number, Index classes) {
  return number >= 0 && number < static_cast<double>(classes) && std::floor(number) == number;
}

/// As `column_moments`, but only of the features, and with variances to about eight digits. That takes one pass, unless
/// a column is far from 0.
ColumnMoments scaling_moments(const Level& level, const detail::RowsVariant& rows);

/// As `column_moments`, but class numbers get those of their one-hot form. Throws on a number that is no class.
ColumnMoments one_hot_moments(const Level& level, const detail::RowsVariant& rows, Index classes);

/// The unweighted means of a few rows from all over each shard: the features', and then the targets'.
template <class T>
std::vector<double> estimate_means(const Level& level, const Rows<T>& rows);

/// Local. Averaged over the targets, which are the last columns of `moments`.
double r_squared(const ColumnMoments& moments, const std::vector<double>& squared_errors, double rounding);

}  // namespace metamr::linear
