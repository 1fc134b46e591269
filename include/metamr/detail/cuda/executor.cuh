#pragma once

#include "metamr/core/blocks.hpp"
#include "metamr/core/executor.hpp"
#include "metamr/detail/cuda/each.cuh"
#include "metamr/detail/cuda/fixed_kernel.cuh"
#include "metamr/detail/cuda/logged_job.cuh"
#include "metamr/detail/cuda/matrix/routes.cuh"
#include "metamr/detail/cuda/one_team.cuh"
#include "metamr/detail/cuda/sparse.cuh"
#include "metamr/detail/cuda/team_kernel.cuh"
#include "metamr/detail/cuda/value_kernel.cuh"

namespace metamr::detail {

/// Never launched. Elements lets a host iterator through, for a CPU level; in a kernel nvcc refuses it.
template <class Iterator>
__global__ void read_kernel(const Iterator iterator) {
  static_cast<void>(iterator[0]);
}

template <>
struct Executor<Space::device> {
  template <class Records>
  static void check_readable(const Records& /*records*/) {}

  template <class Iterator>
  static void check_readable(const Elements<Iterator>& /*records*/) {
    if constexpr (!std::is_pointer_v<Iterator>) {
      [[maybe_unused]] void (*const kernel)(Iterator) = read_kernel<Iterator>;
    }
  }

  template <class Function>
  static void for_each(const DeviceLevel& level, Index count, const Function& function) {
    static_assert(!std::is_pointer_v<Function>, "A GPU cannot call a function pointer: pass a METAMR_HD functor.");
    if (count > 0) launch_each(CudaScope{level}, count, function);
  }

  template <class Function>
  static void as_team(const DeviceLevel& level, Index length, const Function& function) {
    run_one_team(level, length, function);
  }

  template <class Map, class Op, class Records, class State, class Reduce>
  static void fold_values(const DeviceLevel& level, const Map& map, const Op& op, const Records& records,
                          const State& state, const Layout<Reduce>& layout, Destination out) {
    run_values(level, map, op, records, state, layout, out);
  }

  template <class Map, class Records, class State, class Reduce>
  static void fold_teams(const DeviceLevel& level, const Map& map, const Records& records, const State& state,
                         const Layout<Reduce>& layout, Destination out) {
    if constexpr (may_log<Reduce>) {
      if (needs_logs(level, records, layout)) {
        if constexpr (is_sum_of_numbers<Reduce> && !is_sparse_rows<Records>) {
          if (run_fixed_point(level, map, records, state, layout, out)) return;
        }
        return run_logged(level, LoggedJobOf<Map, Records, State, Reduce>{level, map, records, state, layout, out});
      }
    }
    run_teams(level, map, records, state, layout, out);
  }

  template <class Map, class Records, class State, class Reduce>
  static void fold_sparse(const DeviceLevel& level, const Map& map, const Records& records, const State& state,
                          const Layout<Reduce>& layout, Destination out) {
    run_sparse(level, map, records, layout, out.table,
               [&](const auto& on_rows, const Records& pass, const Layout<Reduce>& dense, std::byte* table) {
                 fold_teams(level, on_rows, pass, state, dense, {table});
               });
  }

  template <class Map, class Records, class State, class Reduce>
  static void fold_matrix(const DeviceLevel& level, const Map& map, const Records& records, const State& state,
                          const Layout<Reduce>& layout, Destination out) {
    run_matrix_routes(level, map, records, state, layout, out);
  }

  template <bool IsMatrixMap, class Records, class Reduce>
  static bool waits_for_device(const DeviceLevel& level, const Records& records, const Layout<Reduce>& layout) {
    return is_sparse_rows<Records> || streams(records) || (!IsMatrixMap && needs_logs(level, records, layout));
  }

 private:
  template <class Records, class Reduce>
  static bool needs_logs(const DeviceLevel& level, const Records& records, const Layout<Reduce>& layout) {
    if constexpr (may_log<Reduce>) {
      const auto shapes = log_shapes(layout);
      return !suits_private_tables(CudaScope{level}, records.size(), greater(feature_count(records), layout.widest),
                                   layout.bytes, most_keys({shapes.values, Layout<Reduce>::count}));
    } else {
      return false;
    }
  }
};

}  // namespace metamr::detail
