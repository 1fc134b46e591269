#pragma once

#include <algorithm>
#include <cstddef>
#include <exception>
#include <optional>
#include <type_traits>
#include <vector>

#include "metamr/core/accumulator.hpp"
#include "metamr/core/map.hpp"
#include "metamr/core/team.hpp"
#include "metamr/core/threads.hpp"
#include "metamr/core/vector_width.hpp"
#include "metamr/detail/cpu/chains.hpp"
#include "metamr/detail/cpu/combine.hpp"
#include "metamr/detail/cpu/lanes.hpp"
#include "metamr/detail/cpu/large_table.hpp"
#include "metamr/detail/cpu/matrix_map.hpp"
#include "metamr/detail/cpu/sparse.hpp"
#include "metamr/detail/cpu/tuning.hpp"

namespace metamr::detail {

/// The one-thread level that worker `index` of a CPU level keeps. Call it before the workers start.
const HostLevel& worker_level(const HostLevel& level, int index);

template <class Reduce>
using WorkerFold = FunctionRef<void(const HostLevel&, Extent, Accumulator<Space::host, Reduce>&)>;

template <>
struct Executor<Space::host> {
  template <class Records>
  static void check_readable(const Records& /*records*/) {}

  template <class Function>
  static void for_each(const HostLevel& level, Index count, const Function& function) {
    on_shares(task_count(level, count, 1), count, [&](Extent part) {
      for (Index i = part.first; i < part.end(); ++i) function(i);
    });
  }

  template <class Function>
  static void as_team(const HostLevel& /*level*/, Index /*length*/, const Function& function) {
    Team<CpuLanes<16>> team{{}};
    function(team);
    throw_on(TeamAccess::fault(team));
  }

  template <class Map, class Op, class Records, class State, class Reduce>
  static void fold_values(const HostLevel& level, const Map& map, const Op& op, const Records& records,
                          const State& state, const Layout<Reduce>& layout, Destination out) {
    const Index chain = cpu_tuning::records_per_chain * (Op::traits.commutes ? 16 : 1);
    fold_chains(level, size_of(records), chain, ErasedLayout{layout}, out.table, [&](Extent part, std::byte* table) {
      using Value = typename Op::value_type;
      const MappedValues<Map, Op, Records, State> values{map, records.slice(part), state};
      const auto fold_in_order = [&](auto /*bytes*/) {
        Value total = op.identity();
        for (Index i = 0; i < part.count; ++i) total = op(total, values[i]);
        layout.store(table, total);
      };
      if constexpr (!Op::traits.commutes || !std::is_arithmetic_v<Value>) {
        fold_in_order(VectorBytes<16>{});
      } else if constexpr (std::is_integral_v<Value> && (is_rows<Records> || is_sparse_rows<Records>)) {
        with_widest_vectors(fold_in_order);  // partial results would inline the map seven times, for nothing
      } else {
        std::exception_ptr failure;
        const Caught<decltype(values)> caught{values, &failure};
        with_widest_vectors([&](auto bytes) { layout.store(table, CpuLanes<bytes()>{}.fold(op, caught)); });
        if (failure) std::rethrow_exception(failure);
      }
    });
  }

  template <class Map, class Records, class State, class Reduce>
  static void fold_teams(const HostLevel& level, const Map& map, const Records& records, const State& state,
                         const Layout<Reduce>& layout, Destination out) {
    if constexpr (may_log<Reduce>) {
      if (layout.bytes > cpu_tuning::stacked_table_bytes) {
        const int tasks = task_count(level, records.size(), std::max(feature_count(records), layout.widest));
        return fold_large_table(level, tasks, map, records, state, layout, out.table);
      }
    }
    // A chain must outweigh resetting and joining its table.
    const Index table_rows = layout.bytes / std::max<Index>(feature_count(records), 1);
    const Index chain = std::max(cpu_tuning::records_per_chain, 4 * table_rows);
    fold_chains(level, size_of(records), chain, ErasedLayout{layout}, out.table, [&](Extent part, std::byte* table) {
      layout.reset(table);
      with_widest_vectors([&](auto bytes) { map_chain<bytes()>(map, records.slice(part), state, layout, table); });
    });
  }

  template <class Map, class Records, class State, class Reduce>
  static void fold_sparse(const HostLevel& level, const Map& map, const Records& records, const State& state,
                          const Layout<Reduce>& layout, Destination out) {
    fold_teams(level, OnSparseRows<Map, EmitCells<Reduce>>{map, {layout}}, records, state,
               with_a_key_for_each_cell(layout), out);
  }

  template <class Map, class Records, class State, class Reduce>
  static void fold_matrix(const HostLevel& level, const Map& map, const Records& records, const State& state,
                          const Layout<Reduce>& layout, Destination out) {
    run_matrix_map(level, map, records, state, layout, out.table);
  }

  template <class Op, class Value>
  static KeyTable<Value> combine(const HostLevel& level, const Op& op, View<Key> keys, Value* values) {
    return combine_on_host(level, op, keys, values);
  }

  /// Calls `work(worker level, its records, its accumulator)` on each thread, and joins the results in order.
  template <class Reduce>
  static void fold_on_workers(const HostLevel& level, const Reduce& reduce, Index records,
                              Accumulator<Space::host, Reduce>& into, std::type_identity_t<WorkerFold<Reduce>> work) {
    using Own = Accumulator<Space::host, Reduce>;
    const int tasks = static_cast<int>(std::min<Index>(level.threads(), records));
    const Layout<Reduce>& layout = inside(into).layout;
    std::vector<std::optional<Own>> own(static_cast<std::size_t>(tasks));
    const auto table_of = [&](int task) { return inside(*own[static_cast<std::size_t>(task)]).bytes.data(); };
    worker_level(level, tasks - 1);
    on_tasks(tasks, [&](int task) {
      const HostLevel& worker = worker_level(level, task);
      work(worker, even_share(records, task, tasks), own[task].emplace(worker, reduce, typename Own::Unset{}));
    });
    if (!Layout<Reduce>::elementwise || layout.bytes < tasks * cpu_tuning::elements_per_thread) {
      join_in_order(ErasedLayout{layout}, tasks, table_of);
      return layout.copy_cells(inside(into).bytes.data(), table_of(0));
    }
    const TableJoiner<Space::host, Reduce> joiner{level, layout};
    const auto start = [&](int share) {
      return share == tasks ? layout.bytes : joiner.cut(layout.bytes / tasks * share);
    };
    on_tasks(tasks, [&](int share) {
      const Extent part{start(share), start(share + 1) - start(share)};
      std::copy_n(table_of(0) + part.first, part.count, inside(into).bytes.data() + part.first);
      for (int task = 1; task < tasks; ++task) {
        joiner.join(Space::host, inside(into).bytes.data() + part.first, table_of(task) + part.first, false, part);
      }
    });
  }

 private:
  template <class Map, class Op, class Records, class State>
  struct MappedValues {
    Map map;
    Records records;
    State state;

    METAMR_INLINE Index size() const { return records.size(); }

    METAMR_INLINE typename Op::value_type operator[](Index i) const {
      const auto record = records[i];
      return as_value<typename Op::value_type>(call_map(map, state, record));
    }
  };

  /// An exception that left a vector loop would end the program, so the first is kept for after it.
  template <class Values>
  struct Caught {
    Values values;
    std::exception_ptr* failure;

    METAMR_HOST_INLINE Index size() const { return values.size(); }

    METAMR_HOST_INLINE decltype(values[0]) operator[](Index i) const {
      try {
        return values[i];
      } catch (...) {
        if (!*failure) *failure = std::current_exception();
        return {};
      }
    }
  };

  template <class Records>
  static RecordsSize size_of(const Records& records) {
    return {records.size(), feature_count(records)};
  }

  // Arguments are copies, so that the compiler knows that stores to the table leave them alone.
  template <int Bytes, class Map, class Records, class State, class Reduce>
  static void map_chain(const Map map, const Records records, const State state, const Layout<Reduce> layout,
                        std::byte* table) {
    MapTeam<CpuLanes<Bytes>, Reduce> team{{}, layout, table};
    for (Index i = 0; i < records.size(); ++i) {
      const auto record = records[i];
      if constexpr (is_rows<Records>) TeamAccess::lanes(team).upcoming = prefetch_beyond(record.x);
      call_map(map, state, team, record);
    }
    TeamAccess::flush(team);
    throw_on(TeamAccess::fault(team));
  }
};

}  // namespace metamr::detail
