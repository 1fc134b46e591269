#pragma once

#include <functional>
#include <type_traits>

#include "jobs/linear/conjugate_step.hpp"
#include "jobs/linear/flexible_search.hpp"
#include "jobs/linear/solvers.hpp"
#include "jobs/linear/stochastic_epoch.hpp"

namespace metamr::linear {

template <Space S, class T, class Matrix, class Map, class Reduce>
void run_search(const LevelIn<S>& level, const MapReduceJob<Map, Reduce>& job, const Dataset<T, Matrix>& data,
                const LinearOptions& options, Solution& solution) {
  constexpr bool centres_features = !std::is_same_v<Map, SparseErrorGradients>;
  const Problem<T> problem{level, solution.moments, data.columns(), options, centres_features};
  Checkpoint checkpoint{level, data, options.checkpoint, settings_of(options)};
  if (!options.loop.is_exact()) {
    return search_flexibly(level, job, data, problem, options.loop, checkpoint, solution);
  }
  Search<T, Map> search{level, problem};
  if (options.solver == LinearSolver::gd) {
    solution.report =
        iterate(level, job, data, search, ConjugateStep{problem.quadratic(), options.loop.limits().tolerance},
                options.loop, checkpoint);
  } else if constexpr (centres_features) {
    StochasticEpoch<S, T, MapReduceJob<Map, Reduce>, Map> epoch{level, job, data, problem, options, checkpoint};
    solution.report = iterate(level, job, data, search, OnHost{std::ref(epoch)}, options.loop, checkpoint);
  }
  solution.coefficients = search.weights();
}

template <Space S, class T>
Solution descend(const LevelIn<S>& level, const Dataset<T>& data, const LinearOptions& options) {
  Solution solution;
  solution.moments = measure_moments(level, data.records(level));
  if (data.targets() == 1) {
    run_search(level, MapReduceJob{SquaredErrorGradient{}, VectorSum<T>{data.columns()}}, data, options, solution);
  } else {
    const KeyedSum<T> sums{data.targets(), data.columns()};
    run_search(level, MapReduceJob{SquaredErrorGradients{}, sums}, data, options, solution);
  }
  return solution;
}

template <Space S, class T>
Solution descend(const LevelIn<S>& level, const SparseDataset<T>& data, const LinearOptions& options) {
  Solution solution;
  solution.moments = measure_moments(level, data.records(level));
  const KeyedSum<T> sums{data.targets(), data.columns()};
  run_search(level, MapReduceJob{SparseErrorGradients{}, sums}, data, options, solution);
  return solution;
}

#define METAMR_LINEAR_DESCENT(S, T)                                                      \
  template Solution descend(const LevelIn<S>&, const Dataset<T>&, const LinearOptions&); \
  template Solution descend(const LevelIn<S>&, const SparseDataset<T>&, const LinearOptions&)

}  // namespace metamr::linear
