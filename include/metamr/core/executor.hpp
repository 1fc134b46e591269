#pragma once

#include <type_traits>

#include "metamr/core/level.hpp"

namespace metamr {
namespace detail {

/// How functors run in one kind of memory. cpu/executor.hpp and cuda/executor.cuh each specialise it with
///   for_each(level, count, function)                           function(i) for each i, in any order
///   as_team(level, length, function)                           function(team), once, for rows of about that length
///   fold_values(level, map, op, records, state, layout, out)   a value map under one operation
///   fold_teams(level, map, records, state, layout, out)        a team map
///   fold_sparse(level, map, records, state, layout, out)       a team map on sparse rows
///   fold_matrix(level, map, records, state, layout, out)       a matrix map
///   check_readable(records)                                    does not compile unless functors can read them
/// `out` is a Destination, and is overwritten. The GPU's also has
///   waits_for_device(level, records, layout)                   whether a fold needs the host, and so cannot be
///   recorded
/// and the CPU's
///   combine(level, op, keys, values)                           a KeyTable of the pairs, which a GPU makes by sorting
template <Space S>
struct Executor {
  static_assert(never<std::integral_constant<Space, S>>,
                "To run your own functor on a GPU, compile this file with nvcc and include <metamr/cuda/cuda.cuh>. "
                "For the CPU, include <metamr/cpu/cpu.hpp>.");
};

struct Destination {
  std::byte* table = nullptr;
  /// If this flag in the level's memory is set when queued work starts, the work may do nothing.
  const int* skip = nullptr;
};

}  // namespace detail

/// Local. Queues `function(i)` for each i below `count` on the level's threads or GPU, in no set order.
template <Space S, class Function>
void for_each(const LevelIn<S>& level, Index count, const Function& function) {
  detail::Executor<S>::for_each(level, count, function);
}

/// Local. Queues `function(team)` once, on a Team that suits rows of about `length`.
template <Space S, class Function>
void as_team(const LevelIn<S>& level, Index length, const Function& function) {
  detail::Executor<S>::as_team(level, length, function);
}

}  // namespace metamr
