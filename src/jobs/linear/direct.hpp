#pragma once

#include <algorithm>
#include <optional>
#include <type_traits>
#include <utility>

#include "jobs/linear/finish.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/job.hpp"
#include "metamr/cpu/cpu.hpp"

namespace metamr::linear {

/// Up to this size, each CPU thread keeps a matrix of its own, and a GPU leaves the factorisation to the host.
inline constexpr Index small_matrix = 384;

/// Joins two R factors into that of their stack: a tall-skinny QR.
struct StackedFactors {
  using value_type = double;
  static constexpr Traits traits{.commutes = true};  // up to the signs of rows

  Index size;

  Shape shape() const { return {size, size}; }
  void identity(MatrixView<double> r) const { std::fill_n(r.data(), size * size, 0.0); }

  void join(MatrixView<double> left, MatrixView<const double> right) const {
    std::vector<double> block(right.data(), right.data() + size * size);
    algebra::stack_qr(left.data(), size, block.data(), size, size);
  }
};

/// Reduces the shifted design with `add(leaf, design, table)`.
template <Space S, class T, class Reduce, class Add>
auto reduce_design(const LevelIn<S>& level, const Rows<T>& rows, const std::vector<double>& shift, const Reduce& reduce,
                   const Add& add) {
  Buffer<double> on_level{level, static_cast<Index>(shift.size()), Allocation::scratch};
  on_level.assign(shift);
  const auto map = [&](const auto& tile) {
    add(tile.level(), Design<T>{tile.records(), on_level.data()}, tile.totals().matrix().data());
  };
  const bool per_thread = on_level.size() < small_matrix;
  const algebra::BlasThreads blas{per_thread ? 1 : level.threads()};
  return MapReduceJob{Tiled{map, {.per_thread = per_thread}}, reduce}.accumulate(level, rows);
}

template <Space S>
std::optional<Solution> finish_gram(const LevelIn<S>& leaf, const DirectProblem& problem,
                                    MatrixView<const double> gram) {
  constexpr Index cell = sizeof(double);
  const Index size = gram.rows();
  Backend& backend = leaf.backend();
  if (S == Space::device && size <= small_matrix) {
    auto* const on_host = reinterpret_cast<double*>(backend.staging(size * size * cell));
    backend.copy(on_host, gram.data(), size * size * cell);
    backend.fence();
    return finish_gram<Space::host>(Cpu{{.threads = 1}}, problem, {on_host, size, size});
  }
  GramEdges edges{std::vector<double>(static_cast<std::size_t>(size)),
                  std::vector<double>(static_cast<std::size_t>((problem.targets + 1) * size))};
  backend.copy_rows({reinterpret_cast<std::byte*>(edges.diagonal.data()), size, cell},
                    {reinterpret_cast<const std::byte*>(gram.data()), size, cell, (size + 1) * cell});
  backend.copy(edges.last_rows.data(), gram[problem.features].data(), (problem.targets + 1) * size * cell);
  backend.fence();
  const algebra::BlasThreads blas{size <= small_matrix ? 1 : leaf.threads()};
  return solve_from_gram(problem, edges, *factoriser(leaf, gram));
}

// Rank 0 alone finishes, so that ranks on unlike processors cannot choose different routes.
template <Space S, class T>
Solution solve_directly(const LevelIn<S>& level, const Dataset<T>& data, const LinearOptions& options) {
  const Rows<T>& rows = data.records(level);
  const Index size = data.columns() + data.targets() + 1;
  const std::vector<double> no_shift(static_cast<std::size_t>(size - 1));
  DirectProblem problem{data.columns(), data.targets(), options.intercept,
                        options.l2,     rounding_of<T>, options.intercept ? estimate_means(level, rows) : no_shift};

  std::optional<Solution> solution;
  {
    const auto gram =
        reduce_design(level, rows, problem.shift, KeyedSum<double>{size, size},
                      [](const auto& leaf, const Design<T>& design, double* sums) { add_gram(leaf, design, sums); });
    if (level.rank() == 0) solution = finish_gram(level.local(), problem, gram.totals().matrix());
  }
  bool solved = solution.has_value();
  broadcast(level, solved);
  if (!solved) {
    const Moments moments = measure_moments(level, rows);
    problem.shift = options.intercept ? moments.mean : no_shift;
    const auto stack = [&](const auto& leaf, const Design<T>& design, double* r) {
      stack_qr(leaf, design, options.intercept, r);
    };
    const auto r = reduce_design(level, rows, problem.shift, StackedFactors{size}, stack).result();
    const algebra::BlasThreads blas{size <= small_matrix ? 1 : level.threads()};
    if (level.rank() == 0) solution = solve_from_qr(problem, moments, r.value().data());
  }

  Solution shared = std::move(solution).value_or(Solution{});
  Index rank = shared.rank.value_or(0);
  broadcast(level, rank);
  broadcast(level, shared.moments.weight);
  for (auto* values : {&shared.moments.mean, &shared.moments.variance, &shared.coefficients, &shared.squared_errors}) {
    broadcast(level, *values);
  }
  shared.rank = rank;
  shared.report.reason = StopReason::converged;
  shared.report.rounds = 1;
  return shared;
}

#define METAMR_LINEAR_DIRECT(S, T) \
  template Solution solve_directly(const LevelIn<S>&, const Dataset<T>&, const LinearOptions&)

}  // namespace metamr::linear
