#include "jobs/nmf/passes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <tuple>
#include <utility>

#include "jobs/algebra/dense.hpp"
#include "jobs/nmf/exact.hpp"
#include "jobs/nmf/review.hpp"
#include "jobs/nmf/spare.hpp"
#include "jobs/residuals.hpp"
#include "jobs/restarts.hpp"
#include "jobs/smooth/loop_series.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/random.hpp"
#include "metamr/iterate/per_record.hpp"

namespace metamr::nmf {
namespace {

/// Steps go this many times as far as the best. Below 2 each still lowers the objective, and long ones cross the flat
/// valleys of NMF in fewer rounds. Beyond 1.5, too many overshoot into 0.
double relaxation_in(Index round) { return std::min(0.9 + static_cast<double>(round) / 10, 1.5); }

/// The same for all of a round's sweeps of a column of H together, which end close to its best.
double overshoot_in(Index round) { return std::min(0.9 + static_cast<double>(round) / 10, 1.7); }

/// Beside a usual curvature, what counts as none.
constexpr double no_curvature = 1e-12;

/// The share of the loss that moving a spare component must save, or it is undone.
constexpr double least_gain = 1e-6;

template <class To>
struct Transpose {
  MatrixView<const double> from;
  MatrixView<To> to;

  METAMR_HD void operator()(Index cell) const {
    const Index row = cell / from.columns();
    const Index column = cell % from.columns();
    to[column][row] = static_cast<To>(from[row][column]);
  }
};

template <class T>
struct StoreFactors {
  const double* from;
  T* to;

  METAMR_HD void operator()(Index i) const { to[i] = static_cast<T>(from[i]); }
};

/// Uniform values of this mean, which depend on the rows' global indices.
template <class T>
struct DrawFactors {
  std::uint64_t seed;
  double mean;
  Holding rows;
  Index k;
  T* cells;

  METAMR_HD void operator()(Index i) const {
    const Index row = rows.index_of(i / k);
    cells[i] = static_cast<T>(2 * mean * random_uniform(seed, static_cast<std::uint64_t>(row * k + i % k)));
  }
};

/// Collective, so that all ranks have the same bits.
std::vector<double> gram_of(const Level& level, const std::vector<double>& h, Index k) {
  const algebra::BlasThreads blas{level.threads()};
  std::vector<double> gram(k * k);
  if (level.rank() == 0)
    algebra::multiply<double>({h.data()}, {h.data(), true}, std::ssize(h) / k, 0, {gram.data(), k, k});
  broadcast(level, gram);
  return gram;
}

/// Unlike std::pow, it gives the same bits with any library.
double eighth_power(double value) {
  for (int i = 0; i < 3; ++i) value *= value;
  return value;
}

/// Of the scores and weights of the rows' Sweep.
Index width_of(const Problem& problem) { return problem.data.has_weights ? 2 * problem.k : problem.k; }

/// Whether a sweep's fall may be under a thousandth of what is left: that share is the least eigenvalue of the
/// components' cosines.
bool are_nearly_dependent(MatrixView<const double> gram) {
  constexpr double least = 1e-3;
  algebra::Matrix cosines = cosines_of(gram, 1 - least);
  return !algebra::cholesky(cosines);
}

/// That of the rows of W, for an H on the host.
template <class Score, Space S>
Quadratic<Score> quadratic_for(const LevelIn<S>& level, const Problem& problem, const Components& components) {
  const Index k = problem.k;
  const std::vector<double>& h = components.h;
  Quadratic<Score> quadratic{level, k, width_of(problem), std::ssize(h) / k};
  quadratic.matrix.storage().assign(std::vector<Score>(h.begin(), h.end()));
  const std::vector<double> gram = gram_of(level, h, k);
  const MatrixBuffer<double> on_level{level, k, k, gram};
  const Buffer<double> scales{level, components.scales};
  const double largest = std::ranges::max(gram);
  for_each(level, k * k,
           SetQuadratic<Score>{on_level.view(), problem.penalties.w, scales.data(), 1,
                               no_curvature * (largest > 0 ? largest : 1), quadratic.view()});
  level.fence();
  return quadratic;
}

/// The totals of W in double and on the host, after so many sweeps.
template <Space S, class T, class Matrix>
auto sum_factors(const LevelIn<S>& level, const Problem& problem, const Rows<T, Matrix>& rows, PerRecord<T>& w,
                 const Quadratic<double>& quadratic, int sweeps) {
  const Sweep map{static_cast<int>(problem.k), sweeps};
  return sweep_job(map, width_of(problem), rows.x.columns()).run(level, w.attach(rows), quadratic);
}

/// Measures a fit by the totals of its W.
template <class T>
Factors finish(const Level& level, const Problem& problem, PerRecord<T>& w, Components components, const Sums& sums) {
  const Index k = problem.k;
  const Index d = sums.cross.columns();
  Factors factors{.h = std::move(components.h), .squared_error = problem.data.squares};
  const MatrixView<double> h{factors.h.data(), k, d};
  const std::vector<double> gram = gram_of(level, factors.h, k);
  for (Index j = 0; j < k; ++j) {
    factors.squared_error += std::inner_product(sums.gram[j].begin(), sums.gram[j].end(), &gram[j * k], 0.0) -
                             2 * std::inner_product(h[j].begin(), h[j].end(), sums.cross[j].begin(), 0.0);
  }
  if (!std::isfinite(factors.squared_error)) detail::fail("the rows' factors are too large for their type");
  if (detail::needs_residuals(level, problem.rows, factors.squared_error, problem.data.squares, k)) {
    const std::vector<T> own = w.values().to_vector();
    const Buffer<double> in_double{level, std::vector<double>{own.begin(), own.end()}};
    factors.squared_error = detail::measure_residuals(level, problem.rows, in_double.view(), factors.h, {});
  }
  factors.squared_error = std::max(factors.squared_error, 0.0);

  const std::vector<double>& scales = components.scales;
  for (Index j = 0; j < k; ++j) {
    const double scale = scales[j];
    for (double& value : h[j]) value /= scale;
    factors.penalty +=
        problem.penalties.w.of(sums.of_columns[j] * scale, sums.gram[j][j] * scale * scale) +
        problem.penalties.h.of(std::accumulate(h[j].begin(), h[j].end(), 0.0), gram[j * k + j] / (scale * scale));
  }
  if (!problem.keeps_factors) return factors;
  const std::vector<T> own = w.values().to_vector();
  factors.w.assign(own.begin(), own.end());
  for (Index first = 0; first < std::ssize(own); first += k) {
    for (Index j = 0; j < k; ++j) factors.w[first + j] *= scales[j];
  }
  return factors;
}

/// The update of H: Sweep on its columns, whose scores are the columns of Wᵀ·X. Each rank does all of it.
template <Space S>
class ColumnSweep {
 public:
  ColumnSweep(const LevelIn<S>& level, Index k, Index columns, int sweeps)
      : leaf_(level.local()),
        k_(k),
        sweeps_(sweeps),
        scores_(leaf_, columns, k),
        h_(leaf_, columns, k),
        quadratic_(leaf_, k, k, k) {
    std::vector<double> identity(k * k);
    for (Index j = 0; j < k; ++j) identity[j * k + j] = 1;
    quadratic_.matrix.storage().assign(identity);
  }

  /// Hᵀ.
  Buffer<double>& values() { return h_.values(); }
  MatrixView<const double> view() { return {values().data(), scores_.rows(), k_}; }

  /// Queues the sweeps, and returns their totals. `set` lacks only its destination.
  auto run(MatrixView<const double> cross, SetQuadratic<double> set, double overshoot) {
    set.to = quadratic_.view();
    for_each(leaf_, k_ * k_, set);
    for_each(leaf_, k_ * scores_.rows(), Transpose<double>{cross, scores_.view()});
    const Rows<double> columns = Rows<double>{.x = scores_.view(), .y = {}}.without_targets();
    const Sweep map{.k = static_cast<int>(k_), .sweeps = sweeps_, .relaxation = overshoot};
    return sweep_job(map, k_, k_).accumulate(leaf_, h_.attach(columns), quadratic_);
  }

 private:
  LevelIn<S> leaf_;
  Index k_;
  int sweeps_;
  MatrixBuffer<double> scores_;
  PerRecord<double> h_;
  Quadratic<double> quadratic_;
};

/// Of the loop. The map sees only the first part.
template <class T>
struct State {
  Quadratic<T>& quadratic;
  Buffer<double>& h_transposed;
  MatrixBuffer<double>& scales;

  auto parts() { return std::tie(quadratic, h_transposed, scales); }
  auto view() const { return std::as_const(quadratic).view(); }
};

std::vector<double> transposed(const std::vector<double>& cells, Index rows) {
  const Index columns = std::ssize(cells) / rows;
  std::vector<double> result(cells.size());
  const Transpose<double> transpose{{cells.data(), rows, columns}, {result.data(), columns, rows}};
  for (Index cell = 0; cell < std::ssize(cells); ++cell) transpose(cell);
  return result;
}

/// The rounds of sweeps. `usual` is the size of an entry of either factor at the start.
template <Space S, class T, class Matrix>
Report alternate(const LevelIn<S>& level, const Problem& problem, const Rows<T, Matrix>& rows, PerRecord<T>& w,
                 Components& components, double usual, const LoopOptions& loop, Checkpoint& checkpoint) {
  const Index k = problem.k;
  const Index d = rows.x.columns();
  const Survey& data = problem.data;
  const double cells = data.weight * static_cast<double>(d);
  const double rounding =
      static_cast<double>(k) * std::pow(8 * std::numeric_limits<T>::epsilon(), 2) * data.squares / 2;
  const double least_curvature = no_curvature * (usual > 0 ? usual * usual : 1);  // for each row or column summed
  const float unit =
      std::is_same_v<T, float> && data.squares > 0 ? static_cast<float>(std::sqrt(cells / data.squares)) : 1;

  // Further sweeps save rounds, and cost little beside a pass over many more rows.
  ColumnSweep<S> columns{level, k, d, static_cast<int>(std::clamp<Index>(problem.count / d, 3, 9))};
  columns.values().assign(transposed(components.h, k));
  MatrixBuffer<double> scales{level, 2, k, components.scales};
  Quadratic<T> quadratic = quadratic_for<T>(level, problem, components);
  Buffer<Progress> progress{level, 1, Allocation::scratch};
  checkpoint.keep_per_record("factors", w.values(), rows.holding(), k);

  // All of it is queued behind the map, and the host waits once.
  const auto update = [&](const auto& total, auto& /*state*/, const Round& round) {
    const Sums of_w = Sums::of(total.totals(), k);
    const auto swept = columns.run(of_w.cross,
                                   {of_w.gram,
                                    problem.penalties.h,
                                    scales.view()[1].data(),
                                    relaxation_in(round.number),
                                    least_curvature * data.weight,
                                    {}},
                                   overshoot_in(round.number));
    const Sums of_h = Sums::of(swept.totals(), k);
    const Review review{of_w,  of_h,     scales.view(),   problem.penalties,
                        cells, rounding, *loop.tolerance, least_share * data.squares / 2,
                        round};
    as_team(level.local(), std::min<Index>(k * k, 2048), ReviewSweeps{review, data.squares, progress.data()});
    for_each(level, k * d, Transpose<T>{columns.view(), quadratic.matrix.view()});
    for_each(level, k * k,
             SetQuadratic<T>{of_h.gram, problem.penalties.w, scales.view()[0].data(), relaxation_in(round.number + 1),
                             least_curvature * static_cast<double>(d), quadratic.view()});
    return progress.to_vector().front();
  };
  State<T> state{quadratic, columns.values(), scales};
  const auto job = sweep_job({static_cast<int>(k), 1, unit, 1.0 / unit}, width_of(problem), d);
  const Report report = iterate(level, job, w.attach(rows), state, OnHost{update}, loop, checkpoint);

  // Ranks with other counts of threads may differ by rounding.
  components = {transposed(columns.values().to_vector(), d), scales.to_vector()};
  broadcast(level, components.h);
  broadcast(level, components.scales);
  return report;
}

/// Gives each row its best factor, and counts the rows.
template <class T>
auto solve_job(const RowProblems& problems, PerRecord<T>& w, Index first_position) {
  constexpr Index most_cells = Index{1} << 22;
  const Index k = problems.basis.rows();
  const auto solve = [&problems, k, first_position, all = w.values().data()](const auto& tile, const auto& /*basis*/) {
    const Buffer<double> best = problems.solve(tile.level(), tile.records());
    T* const own = all + (tile.records().first_position - first_position) * k;
    for_each(tile.level(), best.size(), StoreFactors<T>{best.data(), own});
    tile.emit(tile.records().size());
  };
  return MapReduceJob{Tiled{solve, {.rows = most_cells / k + 1}}, Sum<Index>{}};
}

template <Space S, class T, class Matrix>
Factors finish_exactly(const LevelIn<S>& level, const Problem& problem, const Rows<T, Matrix>& rows, PerRecord<T>& w,
                       Components components) {
  const Index d = rows.x.columns();
  RowProblems problems{level, problem.k, d};
  problems.set(level, components, problem.penalties.w);
  solve_job(problems, w, rows.first_position).run(level, rows, problems.basis);
  const auto sums = sum_factors(level, problem, rows, w, {level, problem.k, width_of(problem), d}, 0);
  return finish(level, problem, w, std::move(components), Sums::of(sums.totals(), problem.k));
}

/// The rounds that find the best W for H and the best H for W. All rows stay where they are, and count in each round.
template <Space S, class T, class Matrix>
Report alternate_exactly(const LevelIn<S>& level, const Problem& problem, const Rows<T, Matrix>& rows, PerRecord<T>& w,
                         Components& components, LoopOptions loop, Checkpoint& checkpoint) {
  loop.sync = Bsp{};
  loop.exchange = {};
  loop.migration = Migration::off;
  loop.steal = false;
  const Index d = rows.x.columns();
  const ColumnSolver columns{problem, squares_of_columns(level, problem.rows), std::numeric_limits<T>::epsilon(),
                             *loop.tolerance, level.threads()};
  const Quadratic<double> unused{level, problem.k, width_of(problem), d};
  RowProblems problems{level, problem.k, d};
  problems.set(level, components, problem.penalties.w);
  checkpoint.keep("components", components.h);
  checkpoint.keep("scales", components.scales);
  checkpoint.keep("system", problems.system);

  const auto update = [&](const auto& /*count*/, auto& /*basis*/, const Round& round) {
    const auto sums = sum_factors(level, problem, rows, w, unused, 0);
    Progress progress;
    if (level.rank() == 0) progress = columns.advance(Sums::of(sums.totals(), problem.k), components, round);
    broadcast(level, progress);
    problems.set(level, components, problem.penalties.w);
    return progress;
  };
  const Report report = iterate(level, solve_job(problems, w, rows.first_position), rows, problems.basis,
                                OnHost{update}, loop, checkpoint);
  broadcast(level, components.h);
  broadcast(level, components.scales);
  return report;
}

/// Collective. Whether sweeps that have stopped moving may be far from an optimum: their steps are tiny where
/// components are nearly dependent, and they do not judge errors that are large only beside the smallest column.
bool may_have_stopped_short(const Level& level, const Problem& problem, const Factors& factors, const Sums& of_w) {
  const Index k = problem.k;
  const std::vector<double> gram = gram_of(level, factors.h, k);
  const algebra::BlasThreads blas{level.threads()};
  bool are_dependent =
      level.rank() == 0 && (are_nearly_dependent({gram.data(), k, k}) || are_nearly_dependent(of_w.gram));
  broadcast(level, are_dependent);
  if (are_dependent || factors.squared_error >= least_share * problem.data.squares) return are_dependent;
  return factors.squared_error > least_share * detail::least_above_zero(squares_of_columns(level, problem.rows));
}

template <Space S, class T, class Matrix>
Factors factorise_on(const LevelIn<S>& level, const Problem& problem, const Rows<T, Matrix>& rows, Index restart,
                     std::uint64_t seed, const LoopOptions& loop, Checkpoint& checkpoint) {
  const Index k = problem.k;
  const Index d = rows.x.columns();
  const double cells = problem.data.weight * static_cast<double>(d);
  const double usual = std::sqrt(problem.data.sum / cells / static_cast<double>(k));  // W·H then has the data's mean
  PerRecord<T> w{level, rows.size(), k};
  for_each(level, rows.size() * k, DrawFactors<T>{random_bits(seed, 0), usual, rows.holding(), k, w.values().data()});
  // Each component starts with a few large entries, which sets it far apart from the others.
  Components components{std::vector<double>(k * d), std::vector<double>(2 * k, 1)};
  for (Index i = 0; i < k * d; ++i) {
    components.h[i] = usual * (0.01 + 9 * eighth_power(random_uniform(random_bits(seed, 1), i)));
  }

  smooth::LoopSeries series{loop};
  Factors factors;
  bool is_short = false;
  std::size_t stages = 0;
  for (std::optional<Components> next = components; next;) {
    series.add(alternate(level, problem, rows, w, *next, usual, series.next(), checkpoint));
    const auto totals = sum_factors(level, problem, rows, w, quadratic_for<double>(level, problem, *next), 1);
    const Sums sums = Sums::of(totals.totals(), k);
    Factors found = finish(level, problem, w, *next, sums);
    bool has_gained = stages == 0 || found.loss() < (1 - least_gain) * factors.loss();
    broadcast(level, has_gained);
    if (!has_gained) break;
    factors = std::move(found);
    components = std::move(*next);
    if (!series.report().converged()) break;
    is_short = may_have_stopped_short(level, problem, factors, sums);
    next = with_spare_moved(level, problem, components, sums, gram_of(level, components.h, k), factors.squared_error,
                            usual);
    if (next) checkpoint.stage(detail::later_stage(restart, ++stages));
  }
  if (series.report().converged() && is_short) {
    checkpoint.stage(detail::later_stage(restart, stages + 1));
    series.add(alternate_exactly(level, problem, rows, w, components, series.next(), checkpoint));
    factors = finish_exactly(level, problem, rows, w, std::move(components));
  }
  factors.report = series.report();
  return factors;
}

}  // namespace

Factors factorise(const Level& level, const Problem& problem, Index restart, std::uint64_t seed,
                  const LoopOptions& loop, Checkpoint& checkpoint) {
  return detail::dispatch_rows(level, problem.rows, [&](const auto& on, const auto& rows) {
    return factorise_on(on, problem, rows, restart, seed, loop, checkpoint);
  });
}

Factors solve_rows(const Level& level, const Problem& problem, const std::vector<double>& h) {
  return detail::dispatch_rows(level, problem.rows, [&](const auto& on, const auto& rows) {
    PerRecord<typename std::remove_cvref_t<decltype(rows)>::value_type> w{on, rows.size(), problem.k};
    return finish_exactly(on, problem, rows, w, {h, std::vector<double>(2 * problem.k, 1)});
  });
}

}  // namespace metamr::nmf
