#pragma once

// What the cases of check.cmake are made of.

#include <array>
#include <vector>

#include "metamr/core/matrix_buffer.hpp"
#include "metamr/data/dataset.hpp"
#include "metamr/iterate/descent.hpp"
#include "metamr/iterate/iterate.hpp"
#include "metamr/iterate/pairs.hpp"

#ifdef __CUDACC__
#include "metamr/cuda/cuda.cuh"
using Leaf = metamr::DeviceLevel;
#else
#include "metamr/cpu/cpu.hpp"
using Leaf = metamr::HostLevel;
#endif

using namespace metamr;

using Weights = View<const double>;
using Other = View<const float>;

template <class State, class Value = double>
struct ValueMap {
  METAMR_HD Value operator()(const Row<double>&, State) const { return Value(); }
};

struct MutableValueMap {
  METAMR_HD double operator()(const Row<double>&, Weights) { return 0; }
};

struct StatelessMap {
  METAMR_HD double operator()(const Row<double>&) const { return 0; }
};

struct IndexMap {
  METAMR_HD double operator()(Index, Weights) const { return 0; }
};

template <class State>
struct TeamMap {
  METAMR_HD void operator()(auto& team, const auto& row, State) const { team.emit(row.x); }
};

struct MutableTeamMap {
  METAMR_HD void operator()(auto&, const auto&, const auto&) {}
};

struct ReturningTeamMap {
  METAMR_HD double operator()(auto& team, const auto& row, const auto& w) const { return team.sum(row.x * w); }
};

struct HalfMap {
  METAMR_HD void operator()(auto& team, const auto&) const { team.emit(0.5); }
};

struct KeyedRowMap {
  METAMR_HD void operator()(auto& team, const auto& row) const { team.emit(0, row.x); }
};

/// With a `Key`, it emits under one.
template <class Array, class... Key>
struct ArrayMap {
  METAMR_HD void operator()(auto& team, const auto&, const auto&) const {
    const Array cells{};
    team.emit(Key()..., cells);
  }
};

struct IntegerFoldMap {
  METAMR_HD void operator()(auto& team, const auto& row) const { team.emit(team.reduce(Sum<int>{}, row.x)); }
};

template <class State, class Value = double>
struct TileMap {
  void operator()(const auto& tile, State) const { tile.emit(Value()); }
};

struct MutableTileMap {
  void operator()(const auto&, Weights) {}
};

struct ReturningTileMap {
  double operator()(const auto&, Weights) const { return 1; }
};

template <class Value>
struct PairsMap {
  METAMR_HD void operator()(auto& out, const auto&, const auto&) const { out.emit(1, Value()); }
};

struct MutablePairsMap {
  METAMR_HD void operator()(auto&, const auto&) {}
};

struct MatrixMap {
  METAMR_HD void operator()(auto& team, const auto&, const auto& scores) const { team.emit(scores); }
};

struct MutableMatrixMap {
  METAMR_HD void operator()(auto&, const auto&, const auto&) {}
};

struct ReturningMatrixMap {
  METAMR_HD auto operator()(auto&, const auto&, const auto& scores) const { return scores; }
};

template <class State>
struct Update {
  METAMR_HD Progress operator()(auto&, const auto&, State, const Round&) const { return {}; }
};

struct MutableUpdate {
  METAMR_HD Progress operator()(auto&, const auto&, View<double>, const Round&) { return {}; }
};

struct RoundlessUpdate {
  METAMR_HD Progress operator()(auto&, const auto&, View<double>) const { return {}; }
};

template <class State>
struct HostUpdate {
  Progress operator()(const auto&, State&, const Round&) const { return {}; }
};

struct MutableHostUpdate {
  Progress operator()(const auto&, Buffer<double>&, const Round&) { return {}; }
};

struct ReduceWithoutTraits {
  using value_type = double;

  METAMR_HD double identity() const { return 0; }
  METAMR_HD double operator()(double a, double b) const { return a + b; }
};

struct Last {
  using value_type = double;
  static constexpr Traits traits{.commutes = false};

  METAMR_HD double identity() const { return 0; }
  METAMR_HD double operator()(double a, double b) const { return b != 0 ? b : a; }
};

#define RUN(...) MapReduceJob{__VA_ARGS__}.run(level, data, w)
#define RUN_WITH(state, ...) MapReduceJob{__VA_ARGS__}.run(level, data, state)
#define RUN_SPARSE(...) MapReduceJob{__VA_ARGS__}.run(level, sparse, w)
#define RUN_DOTS(records, state, map, ...) MapReduceJob{Scored{Dots{}, map}, __VA_ARGS__}.run(level, records, state)
#define ACCUMULATE(...) MapReduceJob{__VA_ARGS__}.accumulate(level, data, w)
#define ITERATE(update, ...) iterate(level, MapReduceJob{__VA_ARGS__}, data, w, update, {.rounds = 1})
#define ITERATE_ON(state, update, ...) iterate(level, MapReduceJob{__VA_ARGS__}, data, state, update, {.rounds = 1})

using Count = Sum<int>;
using Total = Sum<double>;
using Good = Update<View<double>>;
using Pair = std::array<double, 2>;
using PlainPair = double[2];
using Both = Tuple<double, double>;
