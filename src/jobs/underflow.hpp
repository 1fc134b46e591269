#pragma once

#include <cmath>

#include "metamr/jobs/column_moments.hpp"

// Values whose squares underflow look like a constant, so a fit would drop them unseen.

namespace metamr::detail {

/// Beside a larger mean, such a variance is below the values' own rounding.
inline bool squares_underflow(double mean, double variance) {
  return variance < 1e-305 && std::abs(mean) < 1e-137 && (mean != 0 || variance > 0);
}

/// The first of these columns whose squares underflow, or their end.
inline Index first_underflow(const ColumnMoments& moments, Extent columns) {
  Index j = columns.first;
  while (j < columns.end() && !squares_underflow(moments.mean[j], moments.variance[j])) ++j;
  return j;
}

/// The columns that a fit must be able to square. Under a penalty, so small a feature rightly has no effect.
inline Extent squared_columns(Index features, bool is_penalised, Index targets) {
  return is_penalised ? Extent{features, targets} : Extent{0, features + targets};
}

inline void require_squares(const ColumnMoments& moments, Index features, Extent columns) {
  const Index j = first_underflow(moments, columns);
  if (j == columns.end()) return;
  fail(j < features ? "feature column " : "target ", j < features ? j : j - features,
       " (counting from 0) has values so small that their squares underflow; multiply it by a constant");
}

}  // namespace metamr::detail
