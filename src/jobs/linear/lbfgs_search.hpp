#pragma once

#include <vector>

#include "jobs/linear/search.hpp"
#include "jobs/smooth/converge.hpp"
#include "jobs/smooth/minimise.hpp"

// gd and sgd after a restart, and in rounds that are not exact. Their own steps need a diagonal scaling and the true
// gradient at one point, so here they take those of L-BFGS.

namespace metamr::linear {

/// A quadratic's value follows from that at the search's start, and from the gradients at both.
struct QuadraticObjective {
  Quadratic f;
  View<double> first_gradient;
  View<const double> start{};  ///< empty for 0
  const double* at_start = nullptr;

  template <class AnyTeam>
  METAMR_HD double operator()(AnyTeam& team, View<const double> sums, View<double> w, View<double> gradient,
                              const Round& round) const {
    for_each_row(team, f.shape(), [&](AnyTeam& part, Index t) {
      const Extent row{t * f.scale.size(), f.scale.size()};
      part.assign(gradient.slice(row), f.gradient(part, t, sums.slice(row), w.slice(row)));
    });
    if (round.number == 1) team.assign(first_gradient, gradient);
    const double value = start.empty() ? f.at_zero + team.sum((first_gradient + gradient) * w) / 2
                                       : *at_start + team.sum((first_gradient + gradient) * (w - start)) / 2;
    return value < 0 ? 0 : value;
  }
};

/// From 0, unless there is a restart.
template <Space S, class T, class Matrix, class Map, class Reduce>
smooth::Minimum search_by_lbfgs(const LevelIn<S>& level, const MapReduceJob<Map, Reduce>& job,
                                const Dataset<T, Matrix>& data, const Problem<T>& problem,
                                const smooth::Restart* restart, const LoopOptions& loop, Checkpoint& checkpoint) {
  const Quadratic f = problem.quadratic();
  const Index size = problem.targets() * problem.features();
  Buffer<double> first_gradient{level, size};
  checkpoint.keep("gradient_at_zero", first_gradient);
  QuadraticObjective objective{f, first_gradient.view()};
  Buffer<double> diagonal{level, size};
  smooth::Preconditioner preconditioner{diagonal.view()};
  if (restart != nullptr) {
    objective.start = restart->start.view().slice({0, size});
    objective.at_start = restart->objective.data();
    preconditioner = restart->preconditioner(diagonal.view());
  } else {
    for (Index done = 0; done < size; done += problem.features())
      level.backend().copy(diagonal.data() + done, f.preconditioner.data(), problem.features() * Index{sizeof(double)});
  }
  Lbfgs update{objective, preconditioner, f.at_zero, f.rounding};
  update.least_fall = problem.unresolved_fall();
  return smooth::minimise<T>(level, job, ModelAt<T, Reduce>{problem}, data, update,
                             restart != nullptr ? restart->start.to_vector() : std::vector<double>{}, loop, checkpoint);
}

}  // namespace metamr::linear
