#pragma once
#ifdef __CUDACC__  // never a system header: see config.hpp
# 4 __FILE__
#endif

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "metamr/core/accumulator.hpp"
#include "metamr/core/blocks.hpp"
#include "metamr/core/map.hpp"
#include "metamr/detail/job/mistake.hpp"

namespace metamr {
namespace detail {

/// `Values` is a pointer, or one Repeated value.
template <class Op, class Values>
struct JoinValues {
  using Cell = typename Op::value_type;

  Op op;
  Cell* cells;
  Values values;

  METAMR_INLINE void operator()(Index i) const { cells[i] = op(cells[i], static_cast<Cell>(values[i])); }
};

}  // namespace detail

struct TileOptions {
  /// The most records in a tile. 0 puts all of a worker's records in one, or each block of those that stream.
  Index rows = 0;
  /// On a CPU level, each thread maps tiles of its own on a one-thread level. Otherwise tiles run one after another,
  /// each with the whole level.
  bool per_thread = false;
  /// Runs of cells, in the reduce's last table, that the map finishes in this order before it ends: see Tile::finish.
  /// They are the same on all ranks.
  std::vector<Extent> early_runs{};
  /// The map reads its records only through jobs and `for_each_block`, so those that stream need not be cut up for it.
  bool runs_jobs = false;
};

/// Marks a map as a host call `(tile, state)` on a block of records, free to use BLAS, kernels or other jobs.
/// It is never called on an empty block.
template <class Map>
struct Tiled {
  explicit Tiled(Map tile_map, TileOptions tile_options = {})
      : map(std::move(tile_map)), options(std::move(tile_options)) {}

  Map map;
  TileOptions options;
};

/// What a tile map is given. The map joins its contribution into `totals()`, which holds that of the tiles before it,
/// either in place or through `emit`.
template <Space S, class Records, class Reduce>
class Tile {
  using Tables = detail::Layout<Reduce>;

 public:
  static constexpr Space space = S;

  Tile(const LevelIn<S>& level, const Records& records, Accumulator<S, Reduce>& accumulator)
      : level_(level), records_(records), accumulator_(accumulator) {}

  /// This rank's leaf. Work queued on it need not have finished when the map returns.
  const LevelIn<S>& level() const { return level_; }

  /// In the level's memory; a job can run on them.
  const Records& records() const { return records_; }

  /// In the level's memory.
  Totals<Reduce, std::byte> totals() const { return accumulator_.totals(); }

  /// Says that the work queued so far completes this tile's part of `TileOptions::early_runs[run]`, and that nothing
  /// else will touch those cells before the exchange. A GPU rank exchanges them while the rest of the map still runs.
  void finish(Index run) const { detail::inside(accumulator_).early_runs.finish(level_, run); }

  /// Joins a whole table's cells, which are in the level's memory.
  template <std::size_t I, class Value>
  void emit(Part<I> i, View<Value> cells) const {
    static_assert(Tables::elementwise, "a whole-table reduce has no cells to join: update tile.totals() instead");
    detail::check_fractions<Value, typename Tables::template Cell<I>>();
    const auto table = totals().matrix(i);
    if (cells.size() != table.rows() * table.columns()) {
      detail::fail("a tile map emitted ", cells.size(), " cells, but the reduce's keys and width are ", table.rows(),
                   " x ", table.columns());
    }
    const auto op = detail::operation_of(detail::inside(accumulator_).layout.parts[i]);
    for_each(level_, cells.size(), detail::JoinValues<decltype(op), const Value*>{op, table.data(), cells.data()});
  }

  /// Joins one host value into an operation.
  template <std::size_t I>
  void emit(Part<I> i, const typename Tables::template Cell<I>& value) const {
    static_assert(Operation<typename Tables::template PartType<I>>, "emit a View into a reduce with rows");
    using One = detail::Repeated<typename Tables::template Cell<I>>;
    const auto op = detail::inside(accumulator_).layout.parts[i];
    for_each(level_, 1, detail::JoinValues<decltype(op), One>{op, totals().matrix(i).data(), One{value}});
  }

  template <std::size_t I, class Value>
  requires detail::DropsFractions<Value, typename Tables::template Cell<I>>
  void emit(Part<I> /*part*/, const Value& /*value*/) const {
    detail::check_fractions<Value, typename Tables::template Cell<I>>();
  }

  template <std::size_t I, detail::UnwrappedArray<typename Tables::template Cell<I>> Value>
  void emit(Part<I> /*part*/, const Value& /*value*/) const {
    detail::refuse_array<Value>();
  }

  template <class Value>
  void emit(const Value& value) const {
    static_assert(!detail::is_several<Reduce>, "choose one of several reduces: tile.emit(metamr::part<I>, value)");
    emit(Part<0>{}, value);
  }

 private:
  const LevelIn<S>& level_;
  const Records& records_;
  Accumulator<S, Reduce>& accumulator_;
};

namespace detail {

template <class Map>
inline constexpr bool is_tiled = is_instance<Map, Tiled>;

template <Space S, class Map, class Records, class State, class Reduce>
void map_tiles(const LevelIn<S>& leaf, const Tiled<Map>& tiled, const Records& records, const State& state,
               Accumulator<S, Reduce>& into) {
  into.reset();
  const auto map_run = [&](const Records& run) {
    const Index rows = tiled.options.rows > 0 ? tiled.options.rows : run.size();
    for (Index first = 0; first < run.size(); first += rows) {
      const Records block = rows >= run.size() ? run : run.slice({first, std::min(rows, run.size() - first)});
      const Tile<S, Records, Reduce> tile{leaf, block, into};
      detail::inside(into).early_runs.reopen();
      if constexpr (std::is_same_v<State, NoState>) {
        tiled.map(tile);
      } else {
        tiled.map(tile, state);
      }
    }
  };
  tiled.options.runs_jobs ? map_run(records) : for_each_block(leaf, records, map_run);
}

template <Space S, class Map, class Records, class State, class Reduce>
void fold_tiles(const LevelIn<S>& level, const Tiled<Map>& tiled, const Reduce& reduce, const Records& records,
                const State& state, Accumulator<S, Reduce>& into) {
  using Tables = Layout<Reduce>;
  Accumulated<Reduce>& table = inside(into);
  if (Tables::elementwise && level.ranks() > 1 && !tiled.options.early_runs.empty()) {
    constexpr std::size_t last = Tables::count - 1;
    constexpr Index cell_bytes = sizeof(typename Tables::template Cell<last>);
    const Index cells = shape_of(table.layout.parts[Part<last>{}]).cells();
    table.early_runs.expect(tiled.options.early_runs, {table.layout.offsets[last], cells * cell_bytes}, cell_bytes);
  } else {
    table.early_runs.clear();
  }
  if constexpr (S == Space::host) {
    if (tiled.options.per_thread && level.threads() > 1 && records.size() > 1) {
      return Executor<S>::fold_on_workers(
          level, reduce, records.size(), into,
          [&](auto& worker, Extent part, auto& own) { map_tiles(worker, tiled, records.slice(part), state, own); });
    }
  }
  map_tiles(level.local(), tiled, records, state, into);
}

}  // namespace detail
}  // namespace metamr
