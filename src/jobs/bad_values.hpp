#pragma once

#include <cmath>
#include <limits>
#include <string>

#include "metamr/core/job.hpp"

namespace metamr::detail {

/// Gives the row's index and its first bad column, counting features, targets and then the weight.
struct FirstBadValue {
  static constexpr Index none = std::numeric_limits<Index>::max();

  template <class T>
  METAMR_HD Indexed<Index> operator()(const Row<T>& row) const {
    const Index d = row.x.size();
    const Index t = row.targets.size();
    for (Index j = 0; j < d + t; ++j) {
      if (!std::isfinite(j < d ? row.x[j] : row.targets[j - d])) return {row.index, j};
    }
    return {row.weight >= 0 && std::isfinite(row.weight) ? none : row.index, d + t};
  }
};

/// Collective. For a sum over the rows that came out not finite: takes a pass to find the cause, and throws it.
template <Space S, class T>
[[noreturn]] void explain_bad_sum(const LevelIn<S>& level, const Rows<T>& rows) {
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
