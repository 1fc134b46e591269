#pragma once

#include <optional>
#include <vector>

#include "jobs/rows_variant.hpp"

namespace metamr::detail {

/// 0 if there is none. For the size of the smallest column, against which rounding in the others is judged.
inline double least_above_zero(const std::vector<double>& values) {
  double least = 0;
  for (const double value : values) least = value > 0 && (least == 0 || value < least) ? value : least;
  return least;
}

/// Whether a squared error that is the difference of sums of size `squares` has lost over half of its digits, and
/// `measure_residuals` can mend that in reasonable time. Collective.
bool needs_residuals(const Level& level, const RowsVariant& rows, double squared_error, double squares, Index k);

/// Collective. Σ weight × ‖x − origin − factor · components‖², cell by cell. `factors` is this rank's rows × k in the
/// level's memory, `components` is k × columns, and `origin` may be empty. Nothing if a Deadline cuts it short.
std::optional<double> measure_residuals(const Level& level, const RowsVariant& rows, View<const double> factors,
                                        const std::vector<double>& components, const std::vector<double>& origin);

}  // namespace metamr::detail
