#include <cmath>
#include <type_traits>
#include <utility>

#include "jobs/linear/direct_balance.hpp"
#include "jobs/linear/direct_tall.hpp"
#include "jobs/time_limit.hpp"
#include "metamr/jobs/dispatch.hpp"

namespace metamr::linear {
namespace {

/// Collective. By the route that the rows' shape makes cheaper. All ranks get the same bits.
template <class T, class Matrix>
Solution solve_rows(const Level& level, const Rows<T, Matrix>& rows, const DirectProblem& problem) {
  Solution solution;
  if (problem.rows > problem.features) {
    solution = dispatch(level, [&](const auto& on) { return solve_tall(on, rows, problem); });
  } else {
    solution = solve_wide(level, rows, problem);
  }
  NumericalRank found{solution.rank.value_or(0), solution.rank_in_double};
  broadcast(level, found);
  broadcast(level, solution.moments.weight);
  for (auto* values :
       {&solution.moments.mean, &solution.moments.variance, &solution.coefficients, &solution.squared_errors}) {
    broadcast(level, *values);
  }
  solution.rank = found.rank;
  solution.rank_in_double = found.rank_in_double;
  return solution;
}

/// Whether no Deadline has cut it short.
bool is_whole(const DirectProblem& problem, const Solution& solution) {
  return std::ssize(solution.squared_errors) == problem.targets;
}

/// Whether some feature counted as constant, though it varies in its last bit.
bool drops_a_varying_feature(const DirectProblem& problem, const ColumnMoments& moments) {
  for (Index j = 0; j < problem.features; ++j) {
    const auto is_flat = [&](double rounding) { return moments.is_flat(j, problem.intercept, rounding); };
    if (is_flat(problem.rounding) && !is_flat(rounding_of<double>)) return true;
  }
  return false;
}

/// Whether `finer` fits some target better than its added directions would by chance, at odds of about a million.
bool fits_clearly_better(const DirectProblem& problem, const Solution& finer, const Solution& coarse) {
  const auto freedom = static_cast<double>(problem.rows - *finer.rank - (problem.intercept ? 1 : 0));
  const double chance =
      28 + 2 * static_cast<double>(*finer.rank - *coarse.rank) + 2 * std::log(static_cast<double>(problem.targets));
  for (Index t = 0; t < problem.targets; ++t) {
    const double error = coarse.squared_errors[t];
    const double size = coarse.moments.weight * coarse.moments.mean_square(problem.features + t, false);
    const bool is_rounding = error <= 16 * problem.rounding * problem.rounding * size;
    if (!is_rounding && freedom > 0 && freedom * std::log(error / finer.squared_errors[t]) > chance) return true;
  }
  return false;
}

/// Collective. What was put down to the rounding of f32 may be data: the ordinary rows of columns that share a huge
/// sentinel, or a column such as 10⁷ + {0, 1}. On evidence of either, the values count as exact.
template <class T, class Matrix>
void recover_dropped(const Level& level, const Dataset<T, Matrix>& data, const DirectProblem& problem,
                     Solution& solution) {
  const Rows<T, Matrix>& rows = data.records(level);
  const auto solve = [&](const Rows<T, Matrix>& some, double rounding) {
    DirectProblem changed = problem;
    changed.rounding = rounding;
    return solve_rows(level, some, changed);
  };
  bool is_hidden_by_huge_cells = false;
  if (solution.rank_in_double > *solution.rank) {
    constexpr double margin = 8;  // other weights alone must not lift rounding over the bound
    const Buffer<T> weights = dispatch(level, [&](const auto& on) { return balancing_weights(on, rows); });
    Rows<T, Matrix> balanced = rows;
    balanced.weights = weights.data();
    const double lift = dispatch(level, [&](const auto& on) { return most_lift(on, rows, weights.data()); });
    is_hidden_by_huge_cells = lift > margin && *solve(balanced, margin * problem.rounding).rank > *solution.rank;
  }
  if (!is_hidden_by_huge_cells && !drops_a_varying_feature(problem, solution.moments)) return;
  if (must_stop(level)) return;
  Solution exact = solve(rows, rounding_of<double>);
  if (!is_whole(problem, exact)) return;
  bool is_better = is_hidden_by_huge_cells || fits_clearly_better(problem, exact, solution);
  broadcast(level, is_better);  // logarithms differ between processors
  if (is_better) solution = std::move(exact);
}

}  // namespace

template <class T, class Matrix>
Solution solve_directly(const Level& level, const Dataset<T, Matrix>& data, const LinearOptions& options) {
  const DirectProblem problem{data.rows(),
                              data.columns(),
                              data.outputs(),
                              options.intercept,
                              options.l2,
                              rounding_of<T>,
                              detail::numbered_classes(data),
                              std::is_same_v<Matrix, SparseMatrixView<T>>};
  const Deadline deadline = detail::deadline_in(options.loop.seconds, options.checkpoint);
  Solution solution = solve_rows(level, data.records(level), problem);
  if (!is_whole(problem, solution)) {
    solution.squared_errors.clear();
    solution.rank.reset();
  } else if constexpr (std::is_same_v<T, float>) {
    recover_dropped(level, data, problem, solution);
  }
  const StopReason cut_by = deadline.outcome(level);
  solution.report.reason = cut_by == StopReason::none ? StopReason::converged : cut_by;
  solution.report.rounds = cut_by == StopReason::none ? 1 : 0;
  return solution;
}

template Solution solve_directly(const Level&, const Dataset<float>&, const LinearOptions&);
template Solution solve_directly(const Level&, const Dataset<double>&, const LinearOptions&);
template Solution solve_directly(const Level&, const SparseDataset<float>&, const LinearOptions&);
template Solution solve_directly(const Level&, const SparseDataset<double>&, const LinearOptions&);

}  // namespace metamr::linear
