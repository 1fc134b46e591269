#include "jobs/nmf/passes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <tuple>
#include <utility>

#include "jobs/algebra/dense.hpp"
#include "jobs/nmf/review.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/random.hpp"
#include "metamr/core/stopwatch.hpp"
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

/// Of the scores and weights of the rows' Sweep.
Index width_of(const Problem& problem) { return problem.data.has_weights ? 2 * problem.k : problem.k; }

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
auto totals_of(const LevelIn<S>& level, const Problem& problem, const Rows<T, Matrix>& rows, PerRecord<T>& w,
               const Quadratic<double>& quadratic, int sweeps) {
  const Sweep map{static_cast<int>(problem.k), sweeps};
  return sweep_job(map, width_of(problem), rows.x.columns()).run(level, w.attach(rows), quadratic);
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
    const auto sums = totals_of(level, problem, rows, w, unused, 0);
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

template <Space S, class T, class Matrix>
class PassesOn final : public Passes {
 public:
  PassesOn(const LevelIn<S>& level, const Problem& problem, const Rows<T, Matrix>& rows)
      : level_(level), problem_(problem), rows_(rows), w_(level, rows.size(), problem.k) {}

  void draw_factors(std::uint64_t seed, double mean) override {
    const Index k = problem_.k;
    for_each(level_, rows_.size() * k, DrawFactors<T>{seed, mean, rows_.holding(), k, w_.values().data()});
  }

  Report sweep_by_turns(Components& components, double usual, const LoopOptions& loop,
                        Checkpoint& checkpoint) override {
    return alternate(level_, problem_, rows_, w_, components, usual, loop, checkpoint);
  }

  Report solve_by_turns(Components& components, const LoopOptions& loop, Checkpoint& checkpoint) override {
    return alternate_exactly(level_, problem_, rows_, w_, components, loop, checkpoint);
  }

  void solve_factors(const Components& components) override {
    RowProblems problems{level_, problem_.k, rows_.x.columns()};
    problems.set(level_, components, problem_.penalties.w);
    solve_job(problems, w_, rows_.first_position).run(level_, rows_, problems.basis);
  }

  Sums sum_factors() override { return sum_after(0, zeros_on(level_)); }

  Sums sweep_and_sum(const Components& components) override {
    return sum_after(1, quadratic_for<double>(level_, problem_, components));
  }

  double seconds_to_sweep() const override {
    const Index d = rows_.x.columns();
    const Index stored = detail::stored_values(rows_);
    const auto k = static_cast<double>(problem_.k);
    const auto all = static_cast<double>(rows_.size());
    if (level_.space() == Space::device || (static_cast<double>(stored) + all * k) * k < 0x1p27) return 0;
    // Their entries must outweigh the pass's tables.
    const double share = std::max(1.0 / 64, 64 * static_cast<double>(d) / static_cast<double>(stored + 1));
    if (share > 1.0 / 8) return 0;
    const LevelIn<S> leaf = level_.local();
    const Rows<T, Matrix> few = rows_.slice({0, static_cast<Index>(std::ceil(share * all))});
    PerRecord<T> w{leaf, few.size(), problem_.k};
    const Quadratic<double> quadratic = zeros_on(leaf);
    double least = HUGE_VAL;
    for (int run = 0; run < 2; ++run) {
      const Stopwatch clock;
      totals_of(leaf, problem_, few, w, quadratic, 1);
      least = std::min(least, clock.seconds());
    }
    return least / share;
  }

  std::vector<double> factors() override {
    const std::vector<T> own = w_.values().to_vector();
    return {own.begin(), own.end()};
  }

 private:
  Quadratic<double> zeros_on(const Level& level) const {
    return {level, problem_.k, width_of(problem_), rows_.x.columns()};
  }

  Sums sum_after(int sweeps, const Quadratic<double>& quadratic) {
    totals_.reset();
    return Sums::of(totals_.emplace(totals_of(level_, problem_, rows_, w_, quadratic, sweeps)).totals(), problem_.k);
  }

  const LevelIn<S>& level_;
  const Problem& problem_;
  const Rows<T, Matrix>& rows_;
  PerRecord<T> w_;
  std::optional<Result<SweepTotals>> totals_;
};

}  // namespace

void with_passes(const Level& level, const Problem& problem, const std::function<void(Passes&)>& use) {
  detail::dispatch_rows(level, problem.rows, [&](const auto& on, const auto& rows) {
    PassesOn passes{on, problem, rows};
    use(passes);
  });
}

std::vector<double> gram_of(const Level& level, const std::vector<double>& h, Index k) {
  const algebra::BlasThreads blas{level.threads()};
  std::vector<double> gram(k * k);
  if (level.rank() == 0)
    algebra::multiply<double>({h.data()}, {h.data(), true}, std::ssize(h) / k, 0, {gram.data(), k, k});
  broadcast(level, gram);
  return gram;
}

}  // namespace metamr::nmf
