// Compiles as it is. Each macro makes one mistake, which must draw one error.

#include <vector>

#include "metamr/core/pairs_job.hpp"
#include "metamr/cpu/cpu.hpp"
#include "metamr/iterate/iterate.hpp"

using namespace metamr;

struct Map {
#if defined(MAP_WITHOUT_STATE)
  double operator()(Index) const { return 0; }
#elif defined(MAP_NOT_CONST)
  double operator()(Index, View<const double>) { return 0; }
#elif defined(MAP_OF_WRONG_TYPE)
  const char* operator()(Index, View<const double>) const { return ""; }
#elif defined(MAP_RETURNS_NOTHING)
  void operator()(Index, View<const double>) const {}
#elif defined(EMITS_ROW_INTO_SCALAR)
  void operator()(auto& team, Index, View<const double> w) const { team.emit(w); }
#else
  double operator()(Index, View<const double>) const { return 0; }
#endif
};

struct Reduce {
  using value_type = double;
#ifndef REDUCE_WITHOUT_TRAITS
  static constexpr Traits traits{};
#endif

  double identity() const { return 0; }
  double operator()(double a, double b) const { return a + b; }
};

struct Update {
#ifdef UPDATE_WITHOUT_ROUND
  Progress operator()(auto&, const auto&, View<double>) const { return {}; }
#else
  Progress operator()(auto&, const auto&, View<double>, const Round&) const { return {}; }
#endif
};

struct PairsMap {
#ifdef PAIRS_MAP_RETURNS
  KeyValue<int> operator()(Index, const auto&) const { return {}; }
#else
  void operator()(auto& out, Index, const auto&) const { out.emit(1, 1); }
#endif
};

void run_pairs(const Cpu& cpu, Buffer<double>& state) {
  const MapReduceJob job{PairsMap{}, ByKey<Sum<int>>{}};
#if defined(PAIRS_STATE_OWNS_MEMORY)
  job.run(cpu, Indices{{0, 1}}, std::vector<double>{});
#elif defined(PAIRS_JOB_ITERATED)
  iterate(cpu, job, Indices{{0, 1}}, state, Update{});
#else
  job.run(cpu, Indices{{0, 1}}, state);
#endif
}

void run(const Cpu& cpu, Buffer<double>& state) {
  const MapReduceJob<Map, Reduce> job{{}, {}};
#ifndef REDUCE_WITHOUT_TRAITS
  iterate(cpu, job, Indices{{0, 1}}, state, Update{});
#endif
}
