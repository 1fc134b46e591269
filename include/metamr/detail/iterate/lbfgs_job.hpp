#pragma once

#include <functional>
#include <variant>

#include "metamr/detail/iterate/lbfgs_step.hpp"
#include "metamr/iterate/checkpoint.hpp"

// Runs a job under L-BFGS. The loop's table is one vector of doubles, whatever the job's are. Under Fsp and Async it
// ends with the sum of the points at which the records were last mapped: to first order, the total gradient is that at
// their mean.

namespace metamr::detail {

template <class Value>
struct AddScaled {
  double* to;
  const Value* from;
  double factor;

  METAMR_INLINE void operator()(Index i) const { to[i] += factor * static_cast<double>(from[i]); }
};

template <Space S, class Value>
void add_scaled(const LevelIn<S>& level, View<double> to, const Value* from, double factor) {
  if (!to.empty()) for_each(level, to.size(), AddScaled<Value>{to.data(), from, factor});
}

/// Hides the job's type, so that jobs on the same records share the loop's code.
template <class AnyTile>
struct AddTotals {
  static constexpr Gives gives = Gives::totals;

  std::function<void(const AnyTile&)> add;

  template <class State>
  void operator()(const AnyTile& tile, const State& /*state*/) const {
    add(tile);
  }
};

template <class Method>
struct LbfgsUpdate {
  Method method;
  Index cells;  ///< of the job's tables
  double tolerance;
  Index whole_round_bytes = cells * Index{sizeof(double)};  ///< such a round knows its point

  template <class AnyTeam>
  METAMR_HD Progress operator()(AnyTeam& team, const Totals<VectorSum<double>>& totals, const LbfgsView& state,
                                const Round& round) const {
    const View<const double> all = totals.value();
    return method.step(team, all.slice({0, cells}), state, round, tolerance, all.slice({cells, all.size() - cells}));
  }
};

template <class Reduce>
Index cells_of(const Reduce& reduce) {
  Index cells = 0;
  for_each_part<Layout<Reduce>::count>([&](auto i) { cells += shape_of(parts_of(reduce)[i]).cells(); });
  return cells;
}

template <Space S, class Map, class Reduce, class Data, class State, class Method, class... AnyCheckpoint>
Report run_lbfgs(const LevelIn<S>& level, const MapReduceJob<Map, Reduce>& job, const Data& data, State& state,
                 const Method& method, const LoopOptions& options, AnyCheckpoint&... checkpoint) {
  static_assert(Reduce::traits.additive && MapReduceJob<Map, Reduce>::gives != Gives::changes,
                "Lbfgs needs a job that sums each record's whole loss and gradient");
  using AnyTile = Tile<S, RecordsOf<Data>, VectorSum<double>>;
  const auto add = [&](const AnyTile& tile) {
    const auto inner = job.accumulate(tile.level(), tile.records(), state.trial());
    View<double> rest = tile.totals().value();
    for_each_part<Layout<Reduce>::count>([&](auto i) {
      const auto table = inner.totals().matrix(i);
      const Index cells = table.rows() * table.columns();
      add_scaled(tile.level(), rest.slice({0, cells}), table.data(), 1);
      rest = rest.slice({cells, rest.size() - cells});
    });
    add_scaled(tile.level(), rest, state.trial().storage().data(), static_cast<double>(tile.records().size()));
  };
  const Index cells = cells_of(job.reduce());
  if constexpr (requires { method.objective.check(cells, cells); }) {
    level.guard([&] { method.objective.check(cells, state.size()); });
  }
  const Index point_cells = std::holds_alternative<Bsp>(options.sync) ? 0 : state.size();
  const MapReduceJob flat{Tiled{AddTotals<AnyTile>{add}, {.runs_jobs = true}}, VectorSum<double>{cells + point_cells}};
  const LbfgsUpdate<Method> update{method, cells, options.limits().tolerance};
  return iterate(level, flat, data, state, update, options, checkpoint...);
}

}  // namespace metamr::detail
