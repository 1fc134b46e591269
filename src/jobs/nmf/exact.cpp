#include "jobs/nmf/exact.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "jobs/algebra/dense.hpp"
#include "jobs/nmf/active_set.hpp"
#include "jobs/nmf/review.hpp"
#include "jobs/pca/solvers.hpp"
#include "jobs/residuals.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/threads.hpp"
#include "metamr/jobs/column_moments.hpp"

namespace metamr::nmf {
namespace {

/// k + 2 rows of k: an upper triangle with its columns scaled to length 1, the costs in those units, and the scales.
std::vector<double> system_of(const algebra::Matrix& root, double l1, const double* scales) {
  const Index k = root.rows();
  std::vector<double> system((k + 2) * k);
  for (Index j = 0; j < k; ++j) {
    const double length = algebra::norm(root.data() + j * k, j + 1);
    const double scale = length > 0 ? 1 / length : 0;
    for (Index i = 0; i <= j; ++i) system[i * k + j] = scale * root(i, j);
    system[k * k + j] = scale * l1 * scales[j];
    system[(k + 1) * k + j] = scale;
  }
  return system;
}

/// For each worker: replaces its share of the right-hand sides with their solutions.
struct SolveShare {
  const double* system;
  MatrixView<double> sides;
  Index workers;
  double* scratch;
  int* free;

  /// A worker's scratch memory has cache lines of its own.
  METAMR_HD static constexpr Index spaced(Index cells) { return round_up(cells, 32); }

  METAMR_HD void operator()(Index worker) const {
    const Index k = sides.columns();
    ActiveSet solver{{system, k, k},
                     {system + k * k, k},
                     scratch + worker * spaced(ActiveSet::scratch_cells(k)),
                     free + worker * spaced(k)};
    const Extent share = even_share(sides.rows(), worker, workers);
    for (Index i = share.first; i < share.end(); ++i) {
      solver.solve(sides[i]);
      for (Index j = 0; j < k; ++j) sides[i][j] *= system[(k + 1) * k + j];
    }
  }
};

void solve_on_host(int threads, const std::vector<double>& system, MatrixView<double> sides) {
  const Index k = sides.columns();
  const auto workers = static_cast<int>(std::min<Index>(threads, sides.rows() * k / 256 + 1));
  std::vector<double> scratch(workers * SolveShare::spaced(ActiveSet::scratch_cells(k)));
  std::vector<int> free(workers * SolveShare::spaced(k));
  on_threads(workers, SolveShare{system.data(), sides, workers, scratch.data(), free.data()});
}

template <Space S>
void solve_sides(const LevelIn<S>& level, const std::vector<double>& system, Index k, Buffer<double>& sides) {
  constexpr Index most_on_device = 128;  // beyond that k, too few of a GPU's threads would have scratch memory
  constexpr Index most_scratch = Index{1} << 24;
  const Index count = sides.size() / k;
  if constexpr (S == Space::host) {
    solve_on_host(level.threads(), system, {sides.data(), count, k});
  } else if (k > most_on_device) {
    std::vector<double> on_host = sides.to_vector();
    solve_on_host(level.threads(), system, {on_host.data(), count, k});
    sides.assign(on_host);
  } else {
    const Index cells = SolveShare::spaced(ActiveSet::scratch_cells(k));
    const Index workers = std::min({count, most_scratch / cells, Index{1} << 15});
    Buffer<double> on_level{level, std::ssize(system), Allocation::scratch};
    on_level.assign(system);
    Buffer<double> scratch{level, workers * cells, Allocation::scratch};
    Buffer<int> free{level, workers * SolveShare::spaced(k), Allocation::scratch};
    for_each(level, workers,
             SolveShare{on_level.data(), {sides.data(), count, k}, workers, scratch.data(), free.data()});
  }
}

/// The Cholesky factor of the curvatures of H's columns. They get a `pull` towards the last H, which gives dependent or
/// unused components of W a solution, and leaves an optimum where it is.
algebra::Matrix damped_root(MatrixView<const double> gram, double l2, const double* scales, std::vector<double>& pull) {
  const Index k = gram.rows();
  for (int digits = 13; digits > 0; digits -= 3) {
    algebra::Matrix root{k, k};
    for (Index j = 0; j < k; ++j) {
      for (Index i = 0; i <= j; ++i) root(i, j) = gram[j][i];
      root(j, j) += l2 * scales[j] * scales[j];
      pull[j] = root(j, j) > 0 ? std::pow(0.1, digits) * root(j, j) : 1e-300;
      root(j, j) += pull[j];
    }
    if (algebra::cholesky(root)) return root;
  }
  detail::fail("the rows' factors are too large for their type");
}

struct JudgeOnHost {
  Review review;
  double squared_error;
  Progress* out;

  METAMR_HD void operator()(auto& team) const { *out = review.judge(team, squared_error); }
};

}  // namespace

void RowProblems::set(const Level& level, const Components& components, Penalty penalty) {
  constexpr double least_ridge = 1e-60;  // of a component's length: no pivot is then 0
  const Index k = basis.rows();
  const Index d = basis.columns();
  std::vector<double> cells;
  if (level.rank() == 0) {
    const algebra::BlasThreads blas{level.threads()};
    algebra::Matrix stacked{d + k, k};
    for (Index j = 0; j < k; ++j) {
      const double* const component = &components.h[j * d];
      std::copy_n(component, d, &stacked(0, j));
      stacked(d + j, j) = std::sqrt(penalty.l2) * components.scales[j] + least_ridge * algebra::norm(component, d);
    }
    system = system_of(algebra::orthonormalise(stacked.data(), d + k, k), penalty.l1, components.scales.data());
    for (Index j = 0; j < k; ++j) cells.insert(cells.end(), &stacked(0, j), &stacked(d, j));
  }
  broadcast(level, system);
  broadcast(level, cells);
  basis.storage().assign(cells);
}

Buffer<double> RowProblems::solve(const Level& leaf, const detail::RowsVariant& rows) const {
  const Index count = std::visit([](const auto& typed) { return typed.size(); }, rows);
  Buffer<double> sides{leaf, count * basis.rows(), Allocation::scratch};
  pca::project(leaf, rows, basis, {}, sides.data());
  dispatch(leaf, [&](const auto& on) { solve_sides(on, system, basis.rows(), sides); });
  return sides;
}

std::vector<double> squares_of_columns(const Level& level, const detail::RowsVariant& rows) {
  const ColumnMoments moments = std::visit([&](const auto& typed) { return column_moments(level, typed); }, rows);
  std::vector<double> squares(moments.mean.size());
  for (Index c = 0; c < std::ssize(squares); ++c) squares[c] = moments.weight * moments.mean_square(c, false);
  return squares;
}

std::vector<double> errors_of_columns(const Sums& of_w, const std::vector<double>& h, std::vector<double> squares) {
  const Index k = of_w.gram.rows();
  const Index d = std::ssize(squares);
  for (Index j = 0; j < k; ++j) {
    for (Index c = 0; c < d; ++c) {
      double slope = -2 * of_w.cross[j][c];
      for (Index l = 0; l < k; ++l) slope += of_w.gram[j][l] * h[l * d + c];
      squares[c] += slope * h[j * d + c];
    }
  }
  return squares;
}

ColumnSolver::ColumnSolver(const Problem& problem, std::vector<double> squares, double epsilon, double tolerance,
                           int threads)
    : problem_(problem), squares_(std::move(squares)), epsilon_(epsilon), tolerance_(tolerance), host_({threads}) {}

Progress ColumnSolver::advance(const Sums& of_w, Components& components, const Round& round) const {
  const algebra::BlasThreads blas{host_.threads()};
  const Index k = problem_.k;
  const Index d = std::ssize(squares_);
  const double fall = improve(of_w, components);
  const std::vector<double>& h = components.h;
  std::vector<double> gram(k * k);
  algebra::multiply<double>({h.data()}, {h.data(), true}, d, 0, {gram.data(), k, k});
  std::vector<double> sums(k);
  for (Index j = 0; j < k; ++j) sums[j] = std::accumulate(h.data() + j * d, h.data() + (j + 1) * d, 0.0);

  const Survey& data = problem_.data;
  const Review review{.w = of_w,
                      .h = {&fall, {}, {gram.data(), k, k}, {sums.data(), k}},
                      .scales = {components.scales.data(), 2, k},
                      .penalties = problem_.penalties,
                      .cells = data.weight * static_cast<double>(d),
                      .rounding = std::pow(std::numeric_limits<double>::epsilon(), 2) * data.squares / 2,
                      .tolerance = tolerance_,
                      .least_loss = least_share * std::min(1e-4 * data.squares, detail::least_above_zero(squares_)) / 2,
                      .round = round};
  Progress progress;
  as_team(host_, k, JudgeOnHost{review, squared_error(of_w, h), &progress});
  const double loss = std::max(progress.objective * review.cells, review.least_loss);
  progress.stalled = progress.change <= tolerance_ && review.rounding > 1e-4 * loss;
  if (progress.stalled) progress.change = unsettled;
  return progress;
}

/// Returns ‖W × the step‖² / 2, which the loss falls by at least, without each column's own rounding.
double ColumnSolver::improve(const Sums& of_w, Components& components) const {
  const Index k = problem_.k;
  const Index d = std::ssize(squares_);
  const MatrixView<double> h{components.h.data(), k, d};
  const double* const scales = &components.scales[k];
  std::vector<double> pull(k);
  const algebra::Matrix root = damped_root(of_w.gram, problem_.penalties.h.l2, scales, pull);
  algebra::Matrix columns{k, d};
  for (Index c = 0; c < d; ++c) {
    for (Index j = 0; j < k; ++j) {
      double rest = of_w.cross[j][c] + pull[j] * h[j][c];
      for (Index l = 0; l < j; ++l) rest -= root(l, j) * columns(l, c);
      columns(j, c) = rest / root(j, j);
    }
  }
  solve_on_host(host_.threads(), system_of(root, problem_.penalties.h.l1, scales), {columns.data(), d, k});

  const double rounding = std::max(epsilon_ * epsilon_, 1e-22);
  double fall = 0;
  for (Index c = 0; c < d; ++c) {
    double squares = 0;
    for (Index i = 0; i < k; ++i) {
      double step = 0;
      for (Index j = i; j < k; ++j) step += root(i, j) * (columns(j, c) - h[j][c]);
      squares += step * step;
      h[i][c] = columns(i, c);
    }
    fall += std::max(squares - rounding * squares_[c], 0.0) / 2;
  }
  return fall;
}

/// Column by column, as the rounding of a huge one would hide the errors of the others.
double ColumnSolver::squared_error(const Sums& of_w, const std::vector<double>& h) const {
  const Index d = std::ssize(squares_);
  const std::vector<double> errors = errors_of_columns(of_w, h, squares_);
  double total = 0;
  for (Index c = 0; c < d; ++c) total += errors[c] > 1e-13 * squares_[c] ? errors[c] : 0;
  return total;
}

}  // namespace metamr::nmf
