#pragma once

#include <type_traits>
#include <utility>

#include "metamr/core/accumulator.hpp"
#include "metamr/core/blocks.hpp"
#include "metamr/core/map.hpp"
#include "metamr/core/tile.hpp"
#include "metamr/core/trace.hpp"
#include "metamr/detail/job/map_check.hpp"
#include "metamr/detail/job/table_stack.hpp"

namespace metamr {

template <class Map, class Reduce>
class MapReduceJob;

template <class Value>
struct Entries;

/// The reduce of a pairs map: applies an operation to the values of each key, which is any 64 bits. See pairs_job.hpp.
template <Operation Op>
struct ByKey {
  Op op{};
  Index batch = Index{1} << 22;  ///< the most pairs that are emitted before they are combined, but for one record's
};

namespace detail {

template <class Map>
inline constexpr bool is_job = is_instance<Map, MapReduceJob>;

template <class Map>
struct FunctorOf : std::type_identity<Map> {};

template <class Map>
struct FunctorOf<Tiled<Map>> : std::type_identity<Map> {};

template <class Scores, class Map>
struct FunctorOf<Scored<Scores, Map>> : std::type_identity<Map> {};

template <class Map>
inline constexpr bool is_scored = is_instance<Map, Scored>;

template <class Map>
constexpr Gives gives_of() {
  if constexpr (requires { Gives{Map::gives}; }) {
    return Map::gives;
  } else {
    return Gives::unstated;
  }
}

template <Space S, class Map, class Reduce, class Records, class State>
constexpr Mistake mistake_in_job() {
  if constexpr (is_job<Map>) {
    return Mistake::none;  // it checks its own map
  } else if constexpr (is_tiled<Map>) {
    return mistake_in_emitter<typename FunctorOf<Map>::type, State, Form<const Tile<S, Records, Reduce>&>>();
  } else if constexpr (is_scored<Map>) {
    return mistake_in_matrix_map<decltype(Map::scores), decltype(Map::map), Reduce, Records, State>();
  } else if constexpr (S == Space::device && std::is_pointer_v<Map>) {
    return Mistake::function_pointer;
  } else {
    return mistake_in_map<Map, Reduce, Records, State>();
  }
}

template <Space S, class Map, class Reduce, class Records, class State>
using JobCheck = MapCheck<mistake_in_job<S, Map, Reduce, Records, State>(), typename FunctorOf<Map>::type, Reduce,
                          RecordOf<Records>, State>;

template <class Map>
inline constexpr bool maps_on_host = is_tiled<Map> || is_job<Map>;

template <class Reduce, class Records>
void check_order([[maybe_unused]] const Level& level, [[maybe_unused]] const Records& records) {
  if constexpr (!Reduce::traits.commutes && requires { records.index_step; }) {
    if (records.index_step > 1 && level.ranks() > 1) {
      fail("a reduce that does not commute needs the records in blocks, not in a round-robin partition");
    }
  } else if constexpr (!Reduce::traits.commutes && is_instance<Records, Entries>) {
    if (level.ranks() > 1) fail("a KeyTable's entries have no order over the ranks, so their reduce must commute");
  }
}

template <class Reduce, class Records>
[[noreturn]] void explain(const MisfitEmit& misfit, const Layout<Reduce>& layout,
                          [[maybe_unused]] const Records& records) {
  Shape shapes[Layout<Reduce>::count];
  for_each_part<Layout<Reduce>::count>([&]<std::size_t I>(Part<I> i) { shapes[I] = shape_of(layout.parts[i]); });
  Index columns = 0;
  if constexpr (is_rows<Records> || is_sparse_rows<Records>) columns = records.x.columns();
  misfit.explain({shapes, Index{Layout<Reduce>::count}}, columns);
}

/// Makes a job the tile map of another: each of its tables is emitted to the matching outer one.
template <class Job>
struct RunInner {
  const Job& job;

  template <class AnyTile, class State = NoState>
  void operator()(const AnyTile& tile, const State& state = {}) const {
    const auto inner = job.accumulate(tile.level(), tile.records(), state);
    for_each_part<decltype(inner.totals())::parts>([&](auto i) {
      const auto table = inner.totals().matrix(i);
      tile.emit(i, View{table.data(), table.rows() * table.columns()});
    });
  }
};

}  // namespace detail

/// Maps each record and reduces what the map gives. The map is one of:
///   a value map   `(record, state)`, which returns what to reduce
///   a team map    `(team, record, state)`, which emits; see Team and MapTeam
///   Scored{scores, map}  a matrix map `(team, row, scores, state)`, which emits weights; see matrix_map.hpp
///   Tiled{map}    `(tile, state)`, a host call on a block of records; see Tile
///   another job, whose result on each shard is reduced
///   a pairs map, with the reduce ByKey: see pairs_job.hpp
/// Value, team and matrix maps are METAMR_HD and are copied to the GPU, as is the state's `view()` or the state itself.
template <class Map, class Reduce>
class MapReduceJob {
  static_assert(Reduction<Reduce>,
                "This reduce fits no form. Give it value_type, `static constexpr metamr::Traits traits`, "
                "and const members identity() and operator()(a, b); or use Vector, Keyed or Several.");

 public:
  /// What the map says.
  static constexpr Gives gives = detail::gives_of<typename detail::FunctorOf<Map>::type>();

  static_assert(detail::maps_on_host<Map> || !WholeTableReduce<Reduce>,
                "a reduce that joins whole tables needs a Tiled map");

  MapReduceJob(Map map, Reduce reduce) : map_(std::move(map)), reduce_(std::move(reduce)) {}

  const Map& map() const { return map_; }
  const Reduce& reduce() const { return reduce_; }

  /// Collective and blocking. One pass over the data; every rank gets the same result, on the host.
  template <Space S, RecordSource Data, class State = NoState>
  Result<Reduce> run(const LevelIn<S>& level, const Data& data, const State& state = {}) const {
    Check<S, detail::RecordsOf<Data>, detail::SeenState<State>>::report();
    return level.guard([&] { return accumulate(level, data, state).result(); });
  }

  /// Collective. Like `run`, but the result stays in the level's memory, and a leaf queues the work as `fold` does.
  template <Space S, RecordSource Data, class State = NoState>
  Accumulator<S, Reduce> accumulate(const LevelIn<S>& level, const Data& data, const State& state = {}) const {
    Check<S, detail::RecordsOf<Data>, detail::SeenState<State>>::report();
    return level.guard([&] {
      Accumulator<S, Reduce> total{level, reduce_, typename Accumulator<S, Reduce>::Unset{}};
      const auto& records = data.records(level);
      const auto seen = detail::view_of(level, state);
      if constexpr (S == Space::device && !detail::maps_on_host<Map>) detail::check_reach(level, seen);
      fold(level, records, seen, total);
      total.all_reduce({.records = records.size()});
      return total;
    });
  }

  /// Local. Queues the map and reduce of one block of records, overwriting `into`. `state` is what the map sees.
  /// While the flag at `skip`, in the level's memory, is set, the queued work may do nothing.
  /// With a Keyed table too large for a GPU's shared memory, it waits for the map, and reuses the level's staging.
  /// Records that stream are mapped block by block.
  template <Space S, class Records, class State>
  void fold(const LevelIn<S>& level, const Records& records, const State& state, Accumulator<S, Reduce>& into,
            const int* skip = nullptr) const {
    Check<S, Records, State>::report();
    if constexpr (Check<S, Records, State>::passes)
      fold_checked(level, detail::guarded(level, records), state, into, skip);
  }

 private:
  template <Space S, class Records, class State>
  using Check = detail::JobCheck<S, Map, Reduce, Records, State>;

  template <Space S, class Records, class State>
  void fold_checked(const LevelIn<S>& level, const Records& records, const State& state, Accumulator<S, Reduce>& into,
                    [[maybe_unused]] const int* skip) const {
    const TraceRange range{"metamr map"};
    detail::check_order<Reduce>(level, records);
    if constexpr (!detail::is_tiled<Map>) detail::inside(into).early_runs.clear();
    if constexpr (detail::is_job<Map>) {
      detail::fold_tiles(level, Tiled{detail::RunInner<Map>{map_}, {.runs_jobs = true}}, reduce_, records, state, into);
    } else if constexpr (detail::is_tiled<Map>) {
      detail::fold_tiles(level, map_, reduce_, records, state, into);
    } else if (!detail::streams(records)) {
      fold_block(level, records, state, detail::inside(into).layout, {detail::inside(into).bytes.data(), skip});
    } else {
      const detail::TableJoiner<S, Reduce> joiner{level, detail::inside(into).layout};
      detail::TableStack tables{level, joiner};
      for_each_block(level, records, [&](const Records& block) {
        fold_block(level, block, state, detail::inside(into).layout, {tables.push()});
      });
      tables.finish(detail::inside(into).bytes.data());
    }
  }

  template <Space S, class Records, class State>
  void fold_block(const LevelIn<S>& level, const Records& records, const State& state,
                  const detail::Layout<Reduce>& layout, detail::Destination out) const try {
    using Executor = detail::Executor<S>;
    Executor::check_readable(records);
    const auto fold_teams = [&](const auto& map) {
      if constexpr (detail::is_sparse_rows<Records>) {
        Executor::fold_sparse(level, map, records, state, layout, out);
      } else {
        Executor::fold_teams(level, map, records, state, layout, out);
      }
    };
    if constexpr (detail::is_scored<Map>) {
      Executor::fold_matrix(level, map_, records, state, layout, out);
    } else if constexpr (!detail::takes<Map, State, const detail::RecordOf<Records>&>) {
      fold_teams(map_);
    } else if constexpr (detail::all_single_values<typename detail::Layout<Reduce>::Parts>) {
      Executor::fold_values(level, map_, detail::as_one_operation(reduce_), records, state, layout, out);
    } else {
      fold_teams(detail::EmitValue<Map, detail::is_several<Reduce>>{map_});
    }
  } catch (const detail::MisfitEmit& misfit) {
    if (level.space() == Space::device) throw;  // a GPU reports late, so it may be an earlier job's
    detail::explain(misfit, layout, records);
  }

  Map map_;
  Reduce reduce_;
};

/// The value map that returns its record.
struct Identity {
  template <class Record>
  METAMR_INLINE Record operator()(const Record& record) const {
    return record;
  }
};

}  // namespace metamr
