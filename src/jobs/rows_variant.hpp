#pragma once

#include <variant>
#include <vector>

#include "metamr/iterate/checkpoint.hpp"
#include "metamr/jobs/dispatch.hpp"

namespace metamr::detail {

/// Rows of any type, for code that is compiled once for all of them.
using RowsVariant = std::variant<Rows<float>, Rows<double>, SparseRows<float>, SparseRows<double>>;

/// As `dispatch`, and calls `work(level, rows)` with the rows in their own type.
template <class Work>
auto dispatch_rows(const Level& level, const RowsVariant& rows, const Work& work) {
  return metamr::dispatch(
      level, [&](const auto& on) { return std::visit([&](const auto& typed) { return work(on, typed); }, rows); });
}

/// The `classes` that calls on such rows take: how many the data's one target column numbers, or 0 for other targets.
template <class Data>
Index numbered_classes(const Data& data) {
  return data.schema().class_numbers ? data.outputs() : 0;
}

/// Collective. As the Checkpoint's constructor that takes the data.
Checkpoint open_checkpoint(const Level& level, const RowsVariant& rows, Index classes, const CheckpointOptions& options,
                           const std::vector<Setting>& settings);

/// Collective. For a sum over the rows that came out not finite: takes a pass to find the cause, and throws it.
/// With `classes`, the target must be the number of one.
[[noreturn]] void explain_bad_sum(const Level& level, const RowsVariant& rows, Index classes = 0);

/// The values that the rows' features take up.
template <class AnyRows>
Index stored_values(const AnyRows& rows) {
  if constexpr (is_sparse_rows<AnyRows>) {
    return rows.x.stored();
  } else {
    return rows.size() * rows.x.columns();
  }
}

}  // namespace metamr::detail
