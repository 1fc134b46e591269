#pragma once

#include <vector>

#include "jobs/linear/search.hpp"
#include "jobs/linear/solvers.hpp"
#include "jobs/smooth/minimise.hpp"

// gd and sgd in rounds that are not exact. Their own steps need the true gradient at one point, so here they take those
// of L-BFGS.

namespace metamr::linear {

/// A quadratic's value follows from its gradients at the point and at 0.
struct QuadraticObjective {
  Quadratic f;
  View<double> gradient_at_zero;

  template <class AnyTeam>
  METAMR_HD double operator()(AnyTeam& team, View<const double> sums, View<double> w, View<double> gradient,
                              const Round& round) const {
    const Index features = f.scale.size();
    for (Index t = 0; t < f.y_scale.size(); ++t) {
      const Extent row{t * features, features};
      team.assign(gradient.slice(row), f.gradient(team, t, sums.slice(row), w.slice(row)));
    }
    if (round.number == 1) team.assign(gradient_at_zero, gradient);
    const double value = f.at_zero + team.sum((gradient_at_zero + gradient) * w) / 2;
    return value < 0 ? 0 : value;
  }
};

template <Space S, class T, class Matrix, class Map, class Reduce>
void search_flexibly(const LevelIn<S>& level, const MapReduceJob<Map, Reduce>& job, const Dataset<T, Matrix>& data,
                     const Problem<T>& problem, const LoopOptions& loop, Checkpoint& checkpoint, Solution& solution) {
  const Quadratic f = problem.quadratic();
  const Index size = problem.targets() * problem.features();
  Buffer<double> preconditioner{level, size};
  for (Index done = 0; done < size; done += problem.features()) {
    level.backend().copy(preconditioner.data() + done, f.preconditioner.data(),
                         problem.features() * Index{sizeof(double)});
  }
  Buffer<double> gradient_at_zero{level, size};
  checkpoint.keep("gradient_at_zero", gradient_at_zero);
  const QuadraticObjective objective{f, gradient_at_zero.view()};
  const smooth::Scales scales{preconditioner.view(), f.at_zero, f.rounding};
  const auto state_at = [&](View<const T> trial) { return state_for<Map>(problem, trial.data(), nullptr); };
  smooth::Minimum minimum = smooth::minimise<T>(level, job, size, state_at, data, objective, scales, loop, checkpoint);
  solution.coefficients = std::move(minimum.point);
  solution.report = std::move(minimum.report);
}

}  // namespace metamr::linear
