#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "jobs/algebra/pieces.hpp"
#include "jobs/linear/direct.hpp"
#include "jobs/linear/gram_blocks.hpp"
#include "jobs/linear/square_table.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/job.hpp"
#include "metamr/cpu/cpu.hpp"

// The direct solver for more rows than features: it reduces a square table of the features and some targets.

namespace metamr::linear {

/// Joins two R factors into that of their stack: a tall-skinny QR.
struct StackedFactors {
  using value_type = double;
  static constexpr Traits traits{.commutes = true};  // up to the signs of rows

  Index size;

  Shape shape() const { return {size, size}; }
  void identity(MatrixView<double> r) const { std::fill_n(r.data(), size * size, 0.0); }

  void join(MatrixView<double> left, MatrixView<const double> right) const {
    if (Deadline::has_passed()) return;  // the factor is then of no use
    std::vector<double> block(right.data(), right.data() + size * size);
    algebra::stack_qr(left.data(), size, block.data(), size, size);
  }
};

/// For each cell of some columns of the one-hot form. A number that is no class gives NaN, as any bad value does.
template <class T>
struct ExpandClasses {
  MatrixView<const T> numbers;
  Index classes;
  Extent columns;
  T* cells;

  METAMR_INLINE void operator()(Index i) const {
    const double number = numbers[i / columns.count][0];
    const bool is_own = number == static_cast<double>(columns.first + i % columns.count);
    cells[i] = !is_class(number, classes) ? static_cast<T>(NAN) : is_own ? T{1} : T{0};
  }
};

/// Calls `use(block)` on runs of the rows, with these targets alone, and in one-hot form if there are `classes`.
template <Space S, class T, class Use>
void with_targets(const LevelIn<S>& leaf, Rows<T> rows, Index classes, Extent targets, const Use& use) {
  if (classes == 0) {
    rows.y = {rows.y.data() + targets.first, rows.size(), targets.count, rows.y.stride()};
    return use(rows);
  }
  constexpr Index block_cells = Index{1} << (S == Space::host ? 18 : 24);
  const Index most = std::min(round_up(block_cells / targets.count + 1, 8 * chunk_rows), rows.size());
  Buffer<T> one_hot{leaf, most * targets.count, Allocation::scratch};
  for (Index first = 0; first < rows.size(); first += most) {
    Rows<T> block = rows.slice({first, std::min(most, rows.size() - first)});
    for_each(leaf, block.size() * targets.count, ExpandClasses<T>{block.y, classes, targets, one_hot.data()});
    block.y = {one_hot.data(), block.size(), targets.count};
    use(block);
  }
}

/// Reduces the shifted design, with the problem's targets from `first_target` on, by `add(leaf, design, table)`.
template <Space S, class Reduce, class Add>
Accumulator<S, Reduce> reduce_design(const LevelIn<S>& level, const detail::RowsVariant& rows,
                                     const DirectProblem& problem, Index first_target, const Reduce& reduce,
                                     const Add& add) {
  Buffer<double> shift{level, std::ssize(problem.shift), Allocation::scratch};
  shift.assign(problem.shift);
  const auto add_tile = [&]<class T, class Matrix>(const LevelIn<S>& leaf, const Rows<T, Matrix>& tile, double* table) {
    const auto add_block = [&](const Rows<T>& block) { add(leaf, Design<T>{block, shift.data()}, table); };
    for_each_dense_run(leaf, tile, [&](const Rows<T>& run) {
      with_targets(leaf, run, problem.classes, {first_target, problem.targets}, add_block);
    });
  };
  return std::visit([&](const auto& typed) { return reduce_square(level, typed, shift.size() + 1, reduce, add_tile); },
                    rows);
}

/// Of values for each feature and then each target, those of the features and of these targets.
inline std::vector<double> with_features(const std::vector<double>& all, Index features, Extent targets) {
  std::vector<double> some(all.begin(), all.begin() + features);
  some.insert(some.end(), all.begin() + features + targets.first, all.begin() + features + targets.end());
  return some;
}

/// Collective. Rank 0 gets the design's R factor, from its Gram matrix if that is given, and from one more.
/// Where they cannot resolve all that the rank goes by, it is from Householder steps, which take far longer on a GPU.
/// It is of no use once `must_stop`.
template <Space S>
algebra::Matrix factor_design(const LevelIn<S>& level, const detail::RowsVariant& rows, const DirectProblem& problem,
                              Index first_target, const ColumnMoments& moments, const algebra::Matrix* gram) {
  const Index size = problem.features + problem.targets + 1;
  const auto pass = [&](const double* root) {
    const auto add = [&]<class T>(const auto& leaf, const Design<T>& design, double* table) {
      add_gram_over(leaf, design.rows.size(), size, FactorCells<T>{design, problem.intercept}, root, table);
    };
    const auto sums = reduce_design(level, rows, problem, first_target, KeyedSum<double>{size + 1, size + 1}, add);
    algebra::Matrix whole = gram_on_host(level, sums.totals().matrix(), size);
    if (must_stop(level) && level.rank() == 0) whole(0, 0) = NAN;  // so that no time goes into factoring it
    return whole;
  };
  if (must_stop(level)) return {0, 0};
  const auto refine = [&](const algebra::Matrix& own) {
    return refined_root(level, own, pass, algebra::finishes_in_time);
  };
  if (auto root = gram != nullptr ? refine(*gram) : refine(pass(nullptr))) {
    bool is_exact = level.rank() == 0 && is_as_exact_as_qr(problem, moments, *root);
    broadcast(level, is_exact);
    if (is_exact) return std::move(root->r);
  }
  if (must_stop(level)) return {0, 0};

  const auto stack = [&](const auto& leaf, const auto& design, double* r) {
    stack_qr(leaf, design, problem.intercept, r);
  };
  const auto factor = reduce_design(level, rows, problem, first_target, StackedFactors{size}, stack);
  if (level.rank() != 0) return {0, 0};
  algebra::Matrix r{size, size};
  const auto on_host = factor.result();
  std::copy_n(on_host.value().data(), size * size, r.data());
  return r;
}

/// For some of the targets. `moments` are those of the whole problem, and are measured when first needed.
template <Space S>
Solution solve_group(const LevelIn<S>& level, const detail::RowsVariant& rows, const DirectProblem& whole,
                     Extent targets, std::optional<ColumnMoments>& moments) {
  const Index d = whole.features;
  const Index size = d + targets.count + 1;
  DirectProblem problem = whole;
  problem.targets = targets.count;
  problem.shift = with_features(whole.shift, d, targets);

  algebra::Matrix gram{0, 0};
  {
    const auto sums =
        reduce_design(level, rows, problem, targets.first, KeyedSum<double>{size, size},
                      [](const auto& leaf, const auto& design, double* table) { add_gram(leaf, design, table); });
    std::optional<Solution> solution;
    if (!must_stop(level) && level.rank() == 0) {
      algebra::finishes_in_time([&] {
        solution = solve_from_gram(problem, {level.local(), sums.totals().matrix(), size});
      });
    }
    bool solved = solution.has_value();
    broadcast(level, solved);
    if (solved) return std::move(solution).value_or(Solution{});
    if (!moments && !must_stop(level)) require_memory_for_qr(level, whole, targets.count);
    gram = gram_on_host(level, sums.totals().matrix(), size);
  }
  if (problem.intercept) move_last_to_front(gram);

  if (!moments) moments = one_hot_moments(level, rows, whole.classes);
  ColumnMoments own{moments->weight, with_features(moments->mean, d, targets),
                    with_features(moments->variance, d, targets)};
  bool keeps_shift = !problem.intercept || is_near_means(problem, own);
  broadcast(level, keeps_shift);
  if (!keeps_shift) problem.shift = own.mean;
  const algebra::Matrix r = factor_design(level, rows, problem, targets.first, own, keeps_shift ? &gram : nullptr);
  const bool is_cut = must_stop(level);
  if (level.rank() != 0) return {};
  const algebra::BlasThreads blas{size <= small_matrix ? 1 : level.threads()};
  Solution solution;
  if (!is_cut && algebra::finishes_in_time([&] { solution = solve_from_qr(problem, own, r.data()); })) return solution;
  return solve_roughly(problem, std::move(own), gram);
}

/// Collective. Only rank 0 gets the solution: it finishes alone, so that ranks on unlike processors cannot choose
/// different routes. Many targets go a group at a time, as a table of them all would grow with their square.
template <Space S, class T, class Matrix>
Solution solve_tall(const LevelIn<S>& level, const Rows<T, Matrix>& rows, DirectProblem problem) {
  const Index d = problem.features;
  const Index group = std::min(problem.targets, std::max<Index>(d, 256));
  require_memory_for_gram(level, problem, group);
  // Most sparse columns need no shift, and one that does is found and mended like a poor estimate.
  if constexpr (!detail::is_sparse_rows<Rows<T, Matrix>>) {
    if (problem.intercept) problem.shift = estimate_means(level, rows);
  }
  if (problem.classes > 0) problem.shift.resize(d);  // one-hot columns need no shift
  problem.shift.resize(d + problem.targets);

  std::optional<ColumnMoments> moments;
  Solution all = solve_group(level, rows, problem, {0, group}, moments);
  const auto append = [](std::vector<double>& to, const std::vector<double>& from, Index skipped) {
    to.insert(to.end(), from.begin() + skipped, from.end());
  };
  if (level.rank() == 0) all.coefficients.reserve(problem.targets * d);
  for (Index first = group; first < problem.targets; first += group) {
    const Solution more = solve_group(level, rows, problem, {first, std::min(group, problem.targets - first)}, moments);
    if (level.rank() != 0) continue;
    append(all.moments.mean, more.moments.mean, d);
    append(all.moments.variance, more.moments.variance, d);
    append(all.coefficients, more.coefficients, 0);
    append(all.squared_errors, more.squared_errors, 0);
  }
  return all;
}

}  // namespace metamr::linear
