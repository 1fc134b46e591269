#include <functional>
#include <type_traits>

#include "jobs/linear/conjugate_step.hpp"
#include "jobs/linear/lbfgs_search.hpp"
#include "jobs/linear/solvers.hpp"
#include "jobs/linear/stochastic_epoch.hpp"
#include "jobs/smooth/centred_job.hpp"
#include "jobs/smooth/offsets.hpp"
#include "jobs/smooth/targets.hpp"
#include "jobs/time_limit.hpp"
#include "jobs/underflow.hpp"
#include "metamr/jobs/dispatch.hpp"
#include "metamr/jobs/linear_gradient.hpp"

namespace metamr::linear {
namespace {

/// As SquaredErrorGradient, on sparse features that are centred where that fills nothing in.
struct SparseErrorGradient {
  METAMR_HD void operator()(auto& team, const auto& row, const auto& model) const {
    const auto& [w, x_centre, y_centre] = model;
    const auto x = smooth::offsets(row.x, x_centre);
    team.emit(row.weight * (team.sum(x * w) - (row.y - y_centre)) * x);
  }
};

/// The matrix map for several targets. Its state is a Tuple of the weights and the features' and the targets' centres.
struct WeighByErrors {
  METAMR_HD void operator()(auto& team, const auto& row, const auto& scores, const auto& model) const {
    const auto targets = smooth::targets_of(row, scores.size());
    const auto centre = model[Part<2>{}];
    if (targets.values != nullptr) return team.emit(row.weight * (scores - (row.targets - centre)));
    team.emit(row.weight * (scores + centre));
    if (targets.has_class()) team.emit(targets.hot, -row.weight);
  }
};

struct CentredWeights {
  template <class T>
  ScoreModel<T> operator()(const Tuple<MatrixView<const T>, View<const T>, View<const T>>& model) const {
    return {.matrix = model[Part<0>{}], .origin = model[Part<1>{}]};
  }
};

/// Calls `work` with the level as `dispatch` gives it, and the job that sums the gradient.
template <class T, class Matrix, class Work>
smooth::Minimum with_gradient_job(const Level& level, const Dataset<T, Matrix>& data, const Work& work) {
  return metamr::dispatch(level, [&](const auto& on) {
    const Rows<T, Matrix>& rows = data.records(level);
    const VectorSum<T> gradient{data.columns()};
    if (data.outputs() == 1) {
      return work(on, smooth::job_for(on, rows, MapReduceJob{SparseErrorGradient{}, gradient},
                                      MapReduceJob{SquaredErrorGradient{}, gradient}));
    }
    const WeightedRows<T> gradients{data.outputs(), data.columns()};
    return work(on, smooth::centred_job<CentredWeights>(on, rows, WeighByErrors{}, gradients));
  });
}

/// The search that the options name, from 0, in exact rounds.
template <Space S, class T, class Matrix, class Map, class Reduce>
smooth::Minimum search_exactly(const LevelIn<S>& level, const MapReduceJob<Map, Reduce>& job,
                               const Dataset<T, Matrix>& data, const Problem<T>& problem, const LinearOptions& options,
                               Checkpoint& checkpoint) {
  Search<T, Reduce> search{level, problem};
  Report report;
  if (options.solver == LinearSolver::gd) {
    report =
        iterate(level, job, data, search, OnSums<ConjugateStep>{{problem.quadratic(), options.loop.limits().tolerance}},
                options.loop, checkpoint);
  } else if constexpr (std::is_same_v<Matrix, MatrixView<const T>>) {
    StochasticEpoch<S, T, Map, Reduce> epoch{level, job, data, problem, search, options, checkpoint};
    report = iterate(level, job, data, search, OnHost{std::ref(epoch)}, options.loop, checkpoint);
  }
  return {search.weights(), std::move(report)};
}

/// Collective. The mean count of a row's stored features.
template <class T, class Matrix>
double row_length(const Level& level, const Dataset<T, Matrix>& data) {
  if constexpr (detail::is_sparse_rows<Rows<T, Matrix>>) {
    const Index stored = level.meet({.records = data.records(level).x.stored()}).records;
    return std::max(static_cast<double>(stored) / static_cast<double>(data.rows()), 1.0);
  } else {
    return static_cast<double>(data.columns());
  }
}

/// The point of these weights, with their best intercepts, about the features' means.
smooth::Point point_of(std::vector<double> weights, const ColumnMoments& moments, Index features, bool intercept) {
  smooth::Point point{std::vector<double>(features), std::move(weights)};
  const Index targets = std::ssize(moments.mean) - features;
  for (Index j = 0; intercept && j < features; ++j) point.centre[j] = moments.can_centre(j) ? moments.mean[j] : 0;
  for (Index t = 0; t < targets; ++t) {
    double b = moments.mean[features + t];
    for (Index j = 0; j < features; ++j) b -= point.values[t * features + j] * (moments.mean[j] - point.centre[j]);
    point.values.push_back(intercept ? b : 0);
  }
  return point;
}

}  // namespace

template <class T, class Matrix>
Solution descend(const Level& level, const Dataset<T, Matrix>& data, const LinearOptions& options) {
  if (detail::numbered_classes(data) == 1) detail::fail("all rows are of the class '", data.schema().classes[0], "'");
  const Stopwatch clock;
  const Index d = data.columns();
  Solution solution;
  solution.moments = one_hot_moments(level, data.records(level), detail::numbered_classes(data));
  detail::require_squares(solution.moments, d, detail::squared_columns(d, options.l2 > 0, data.outputs()));
  const Features x{data.rows(), d, row_length(level, data), stay_sparse(level, data.records(level))};
  const Problem<T> problem{level, solution.moments, x, options};
  Checkpoint checkpoint = detail::open_checkpoint(level, data.records(level), detail::numbered_classes(data),
                                                  options.checkpoint, settings_of(options));

  const auto search = [&](const LoopOptions& loop, const smooth::Restart* restart, smooth::Point& point) {
    LinearOptions own = options;
    own.loop = loop;
    smooth::Minimum minimum = with_gradient_job(level, data, [&](const auto& on, const auto& job) {
      if (restart == nullptr && loop.is_exact()) return search_exactly(on, job, data, problem, own, checkpoint);
      return search_by_lbfgs(on, job, data, problem, restart, loop, checkpoint);
    });
    point = point_of(std::move(minimum.point), solution.moments, d, options.intercept);
    return std::move(minimum.report);
  };
  smooth::Point zero = smooth::Point::zero(data.outputs(), d);
  smooth::Solver solver{
      {smooth::Loss::squared, options.l2, options.intercept, rounding_of<T>},
      data.rows(),
      problem.quadratic().at_zero,
      std::bind_front(smooth::survey, std::cref(level), detail::RowsVariant{data.records(level)}),
      [&](const smooth::SearchOptions& own, smooth::Point& point) { return search(own.loop, nullptr, point); },
      [&](const smooth::SearchOptions& own, const smooth::Restart& restart, smooth::Point& point) {
        return search(own.loop, &restart, point);
      }};
  // A quadratic's diagonal is the same everywhere, so the first search had it already.
  if (smooth::detail_for(zero, smooth::Loss::squared) == smooth::Detail::diagonal) solver.search_again = {};
  smooth::Outcome outcome = smooth::converge(level, solver, std::move(zero),
                                             detail::after_seconds(clock.seconds(), options).loop, checkpoint);
  solution.coefficients = std::move(outcome.point.values);
  solution.coefficients.resize(data.outputs() * d);
  solution.report = std::move(outcome.report);
  return solution;
}

template Solution descend(const Level&, const Dataset<float>&, const LinearOptions&);
template Solution descend(const Level&, const Dataset<double>&, const LinearOptions&);
template Solution descend(const Level&, const SparseDataset<float>&, const LinearOptions&);
template Solution descend(const Level&, const SparseDataset<double>&, const LinearOptions&);

}  // namespace metamr::linear
