#include "metamr/jobs/linear_regression.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "jobs/linear/predictions.hpp"
#include "jobs/linear/solvers.hpp"
#include "jobs/model_support.hpp"
#include "jobs/smooth/converge.hpp"
#include "jobs/time_limit.hpp"
#include "jobs/underflow.hpp"
#include "metamr/iterate/checkpoint.hpp"
#include "metamr/iterate/meter.hpp"

namespace metamr {
namespace {

template <class T, class Matrix>
void check_problem(const Dataset<T, Matrix>& data, const LinearOptions& options) {
  if (data.rows() == 0) throw Error{"there are no rows to fit"};
  if (data.columns() == 0) throw Error{"there are no feature columns to fit"};
  if (data.targets() == 0) throw Error{"a regression needs a target column"};
  if (!std::isfinite(options.l2) || options.l2 < 0) throw Error{"the l2 penalty must be finite and not negative"};
  if (options.batch < 0) throw Error{"the batch size must not be negative"};
}

template <class T, class Matrix>
linear::Solution solve(const Level& level, const Dataset<T, Matrix>& data, const LinearOptions& options) {
  if (options.solver == LinearSolver::direct) return linear::solve_directly(level, data, options);
  if (options.solver == LinearSolver::sgd && std::is_same_v<Matrix, SparseMatrixView<T>>)
    throw Error{"the sgd solver takes no sparse rows: use gd or direct"};
  return linear::descend(level, data, options);
}

LinearModel model_of(linear::Solution& solution, Index columns, bool intercept, const Schema& schema) {
  LinearModel model{.columns = columns, .coefficients = std::move(solution.coefficients), .schema = schema};
  const std::vector<double>& mean = solution.moments.mean;
  auto w = model.coefficients.begin();
  for (auto y_mean = mean.begin() + columns; y_mean != mean.end(); ++y_mean) {
    long double b = *y_mean;  // the terms may be far larger than what is left of them
    for (auto x_mean = mean.begin(); x_mean != mean.begin() + columns; ++x_mean)
      b -= static_cast<long double>(*x_mean) * *w++;
    model.intercept.push_back(intercept ? static_cast<double>(b) : 0);
  }
  return model;
}

}  // namespace

std::vector<Setting> linear::settings_of(const LinearOptions& options) {
  const bool is_flexible = options.solver != LinearSolver::direct && !options.loop.is_exact();
  // It comes first, as it tells the user which option has changed the job.
  const char* const sync = is_flexible ? "Fsp, Async or a lossy exchange" : "Bsp with a lossless exchange";
  return {Setting{"sync", sync}.if_absent(sync),
          {"job", is_flexible ? "linreg by L-BFGS" : "linreg"},
          {"solver", options.solver},
          {"l2", options.l2},
          {"intercept", options.intercept},
          {"batch", options.batch},
          {"seed", options.seed}};
}

template <class T, class Matrix>
LinearFit fit_linear(const Level& level, const Dataset<T, Matrix>& data, const LinearOptions& options) {
  return level.guard([&, options = detail::with_limits(options)] {
    const Meter meter{level};
    check_problem(data, options);
    check_agreement(level, linear::settings_of(options));
    const bool direct = options.solver == LinearSolver::direct;
    if (direct) {
      const Checkpoint refuses_any_file{level, options.checkpoint, linear::settings_of(options), {}};
    } else {
      if (!options.loop.is_exact()) smooth::require_room(level, data.columns() * data.outputs());
      // Sparse rows may be far smaller than these vectors.
      const double vectors = 10 + 18 * static_cast<double>(data.outputs());  // its check is on the host on any level
      detail::require_bytes(level, vectors * static_cast<double>(data.columns()) * sizeof(double), "gd's state",
                            "number the features without gaps, or use fewer ranks on a node");
    }
    linear::Solution solution = solve(level, data, options);
    if (direct)
      detail::require_squares(solution.moments, data.columns(),
                              detail::squared_columns(data.columns(), options.l2 > 0, 0));

    LinearFit fit{.model = model_of(solution, data.columns(), options.intercept, data.schema()), .rank = solution.rank};
    fit.report = std::move(solution.report);
    if (!detail::wants_score(options.checkpoint, fit.report.reason)) return fit;
    std::vector<double>& errors = solution.squared_errors;
    constexpr double close_fit = 1 - 1e-6;  // its errors cancel out of a solver's sums
    if (errors.empty() || linear::r_squared(solution.moments, errors, rounding_of<T>) > close_fit)
      errors = linear::measure_errors(level, data.records(level), fit.model, detail::numbered_classes(data)).squared;
    const std::vector<double>& w = fit.model.coefficients;
    const double penalty = options.l2 > 0 ? options.l2 * std::inner_product(w.begin(), w.end(), w.begin(), 0.0) : 0;
    fit.objective = (std::accumulate(errors.begin(), errors.end(), 0.0) / solution.moments.weight + penalty) / 2;
    if (!std::isfinite(fit.objective)) throw Error{"the fit is not finite: the data is too large for its type"};
    fit.r2 = linear::r_squared(solution.moments, errors, rounding_of<T>);
    if (direct && fit.report.converged() && options.loop.on_round) {
      RoundEnd end{.number = 1, .objective = fit.objective, .seconds = meter.seconds()};
      options.loop.on_round(end);
    }

    if (direct) fit.report.ranks.assign(level.ranks(), {.records = data.local_rows() * fit.report.rounds});
    meter.cover(fit.report);
    fit.report.objective = fit.objective;
    return fit;
  });
}

template LinearFit fit_linear(const Level&, const Dataset<float>&, const LinearOptions&);
template LinearFit fit_linear(const Level&, const Dataset<double>&, const LinearOptions&);
template LinearFit fit_linear(const Level&, const SparseDataset<float>&, const LinearOptions&);
template LinearFit fit_linear(const Level&, const SparseDataset<double>&, const LinearOptions&);

}  // namespace metamr
