#pragma once

#include <cmath>
#include <limits>
#include <string>

#include "metamr/core/job.hpp"

namespace metamr::detail {

/// Gives the row's index and its first bad column, counting features, targets and then the weight.
struct FirstBadValue {
  static constexpr Index none = std::numeric_limits<Index>::max();

  template <class T, class Features>
  METAMR_HD Indexed<Index> operator()(const Row<T, Features>& row) const {
    const Index d = row.x.size();
    const Index t = row.targets.size();
    if constexpr (SparseExpression<Features>) {
      if (const Index k = first_in(row.x.values); k < row.x.stored()) return {row.index, row.x.indices[k]};
    } else {
      if (const Index j = first_in(row.x); j < d) return {row.index, j};
    }
    if (const Index j = first_in(row.targets); j < t) return {row.index, d + j};
    return {row.weight >= 0 && std::isfinite(row.weight) ? none : row.index, d + t};
  }

  template <class T>
  static METAMR_HD Index first_in(View<const T> values) {
    Index i = 0;
    while (i < values.size() && std::isfinite(values[i])) ++i;
    return i;
  }
};

/// Collective. For a sum over the rows that came out not finite: takes a pass to find the cause, and throws it.
template <Space S, class T, class Matrix>
[[noreturn]] void explain_bad_sum(const LevelIn<S>& level, const Rows<T, Matrix>& rows) {
  const auto [row, column] = MapReduceJob{FirstBadValue{}, ArgMin<Index>{}}.run(level, rows).value();
  const Index d = rows.x.columns();
  if (row == FirstBadValue::none) throw Error{"the values are too large: their squares overflow double precision"};
  const std::string where = "row " + std::to_string(row) + " (counting from 0): ";
  if (column == d + rows.y.columns()) throw Error{where + "the weight is negative or not finite"};
  throw Error{where +
              (column < d ? "feature column " + std::to_string(column) : "target " + std::to_string(column - d)) +
              " is NaN or infinite"};
}

}  // namespace metamr::detail
