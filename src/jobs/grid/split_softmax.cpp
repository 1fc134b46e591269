#include "metamr/jobs/split_softmax.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>
#include <optional>

#include "jobs/algebra/dense.hpp"
#include "jobs/grid/softmax_centre.hpp"
#include "jobs/grid/softmax_check.hpp"
#include "jobs/grid/softmax_pass.hpp"
#include "jobs/logistic/frame.hpp"
#include "jobs/logistic/passes.hpp"
#include "jobs/model_support.hpp"
#include "jobs/smooth/loop_series.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/cpu/cpu.hpp"
#include "metamr/iterate/deadline.hpp"
#include "metamr/iterate/lbfgs.hpp"
#include "metamr/iterate/meter.hpp"

namespace metamr {
namespace {

using detail::fail;

/// A team for vectors in host memory that are split over a level's ranks.
class SplitTeam : public HostTeam {
 public:
  explicit SplitTeam(const Level& ranks) : ranks_(ranks) {}

  /// Collective.
  double total(double own) const {
    const std::vector<double> all = all_gather(ranks_, own);
    return std::accumulate(all.begin(), all.end(), 0.0);
  }

  double sum(const auto& row) { return total(Team::sum(row)); }

 private:
  const Level& ranks_;
};

template <class T>
void check(const RankGrid<>& grid, const Dataset<T>& data, const SplitSoftmaxOptions& options) {
  if (data.rows() == 0 || data.columns() == 0) fail("there is no data to fit");
  if (data.targets() == 0) fail("the targets must be the class's number, or one-hot");
  if (data.outputs() > 1 && data.outputs() != options.classes)
    fail("the data has ", data.outputs(), " classes, not ", options.classes);
  if (options.classes < std::max(grid.columns(), 2))
    fail("there must be two classes, and one for each column of the grid");
  if (!std::isfinite(options.l2) || options.l2 < 0) fail("the l2 penalty must be finite and not negative");
  if (!options.loop.is_exact() || options.loop.in_blocks())
    fail("a split softmax runs under Bsp, with an exact exchange");
  check_agreement(grid.all(), {{"classes", options.classes},
                               {"l2", options.l2},
                               {"intercept", options.intercept},
                               {"columns", data.columns()}});
  grid.in_rows([&](const Level& row) { check_agreement(row, {{"rows of the shard", data.local_rows()}}); });
  grid.in_columns([&](const Level& column) {
    if (column.meet({.records = data.local_rows()}).records != data.rows())
      fail("the data must be made in the grid's columns");
  });
}

/// For a rank's share of the classes.
void require_room(const Level& level, Index classes, Index features) {
  constexpr double vectors = 32;  // the search's 25, its scales, and the copies that a round makes
  const auto width = static_cast<double>(features + 1);
  const double side = std::min(width, double{grid::checked_features + 1});
  const double tables = level.space() == Space::host ? 2 + level.threads() : 0;  // of the maps
  const double doubles = (vectors + tables) * static_cast<double>(classes) * width + (4 + tables) * side * side;
  detail::require_bytes(level, doubles * sizeof(double), "the search's state",
                        "give the grid more columns, on more nodes");
}

/// The options with the classes that the data tells, where they are not given.
template <class T>
SplitSoftmaxOptions settled(SplitSoftmaxOptions options, const Dataset<T>& data) {
  if (options.classes == 0) options.classes = data.outputs();
  return detail::with_limits(std::move(options));
}

/// L-BFGS on one rank's classes, in host memory. All calls are collective over the grid.
template <class T>
class SplitSearch {
 public:
  SplitSearch(const RankGrid<>& grid, const Dataset<T>& data, const SplitSoftmaxOptions& options, Extent classes)
      : grid_(grid),
        column_(grid.in_columns([](const Level& line) { return line; })),
        host_(grid.all().over(Cpu{{.threads = 1}})),
        rows_(data.records(grid.all())),
        options_(options),
        classes_(classes),
        state_(host_, Buffer<double>{host_, classes.count * (data.columns() + 1)}) {
    grid.in_columns([&](const Level& column) {
      const ColumnMoments measured = column_moments(column, rows_);
      logistic::check_targets(column, rows_, {options.classes});
      ColumnMoments usual = measured;
      has_huge_values_ = grid::centre_on_usual_values(column, rows_, data.rows(), usual);
      weight_ = measured.weight;
      frame_ = logistic::Frame::of<T>(options.intercept ? usual : measured, data.columns(), classes.count, options.l2,
                                      options.intercept);
    });
    centre_ = {column_, frame_.centre};
  }

  /// Searches until a check confirms the optimum.
  Report run() {
    const double tolerance = options_.loop.limits().tolerance;
    smooth::LoopSeries series{options_.loop};
    for (int checks_left = 20;; --checks_left) {
      series.add(search(series.next()));
      Report report = series.report();
      if (tolerance < 0 || (!report.converged() && report.reason != StopReason::stalled)) return report;
      const bool is_separated = separates(report.objective);
      const Deadline deadline{series.seconds_left()};
      const std::optional<double> fall = is_separated ? HUGE_VAL : fall_left();
      if (!fall) {
        report.reason = deadline.outcome(grid_.all());
        return report;
      }
      if (!is_separated && *fall <= std::max(10 * tolerance, 1e-8) * report.objective) {
        report.reason = StopReason::converged;
        report.change = std::min(report.change, tolerance);
        return report;
      }
      const bool has_stalled = is_separated || checks_left == 1;
      report.reason = has_stalled ? StopReason::stalled : StopReason::round_limit;
      if (has_stalled || series.rounds_left() == 0) return report;
    }
  }

  /// Local.
  LogisticModel model() const { return logistic::model_at(frame_.centre, state_.best()); }

 private:
  /// Then there is no optimum, and the loss would fall for ever.
  bool separates(double objective) const { return options_.l2 == 0 && objective < 1e-10; }

  std::vector<double> sums_at(View<const double> point, Extent checked = {}) const {
    return grid::softmax_sums(grid_, column_, rows_, {classes_, options_.classes, centre_.view(), point, checked});
  }

  // The loop's records are the ranks' blocks of the problem. Its map runs the job that sums a block's gradient over the
  // column, and its reduce joins the columns' losses.
  Report search(const LoopOptions& loop) {
    std::vector<double> sums;
    const auto map_block = [&](const auto& tile, const auto& /*shared*/) {
      sums = sums_at(state_.trial().view());
      if (grid_.own_row() == 0) tile.emit(sums[0]);
    };
    const Lbfgs lbfgs{MeanLoss{options_.l2, classes_.count, weight_},
                      DiagonalPreconditioner{{frame_.preconditioner.data(), state_.size()}},
                      std::log(static_cast<double>(options_.classes + 1))};
    const auto update = [&](const auto& loss, Buffer<double>& /*shared*/, const Round& round) {
      sums[0] = loss.totals().value();
      const double tolerance = loop.limits().tolerance;
      Progress progress = grid_.in_rows([&](const Level& row) {
        SplitTeam team{row};
        return lbfgs.step(team, {sums.data(), std::ssize(sums)}, state_.view(), round, tolerance);
      });
      progress.stalled = progress.stalled || (tolerance >= 0 && separates(progress.objective));
      return progress;
    };
    // No weight is on all ranks. With a flag to watch, they agree to go on before each map, which is collective.
    Buffer<double> shared;
    const std::atomic<bool> never{false};
    Checkpoint agreement{host_, {.interrupt = &never}, {}, Fingerprint{}};
    Report report = iterate(host_, MapReduceJob{Tiled{map_block}, Sum<double>{}}, Indices{{host_.rank(), 1}}, shared,
                            OnHost{update}, loop, agreement);
    report.ranks[host_.rank()].records *= rows_.size();
    return report;
  }

  /// What a Newton step promises. It also rescales the search, and points it at that step. Nothing once `must_stop`.
  std::optional<double> fall_left() {
    const std::vector<double> best = state_.best();
    const std::vector<double> gradient = state_.best_gradient();
    std::vector<double> next = best;
    const Index size = state_.size();
    const Index d = centre_.size();
    const grid::SoftmaxCheck check{d,
                                   options_.l2,
                                   rounding_of<T>,
                                   has_huge_values_,
                                   {gradient.data(), size},
                                   {frame_.preconditioner.data(), size},
                                   {next.data(), size}};
    double fall = 0;
    for (Index first = 0; first < d; first += grid::checked_features) {
      if (first > 0 && must_stop(grid_.all())) return std::nullopt;
      const Extent some{first, std::min(grid::checked_features, d - first)};
      const std::vector<double> sums = sums_at({best.data(), size}, some);
      algebra::Matrix mean{some.count + 1, some.count + 1};
      for (Index i = 0; i < (some.count + 1) * (some.count + 1); ++i) mean.data()[i] = sums[1 + i] / weight_;
      fall += check.fall_along(some, std::move(mean));
    }
    fall = grid_.in_rows([&](const Level& row) { return SplitTeam{row}.total(fall); });
    // Processors may round the algebra differently, and a column's replicas must stay alike.
    grid_.in_columns([&](const Level& column) { broadcast(column, next); });
    broadcast(grid_.all(), fall);
    state_.try_next(next);
    return fall;
  }

  const RankGrid<>& grid_;
  Level column_;
  HostLevel host_;
  const Rows<T>& rows_;
  const SplitSoftmaxOptions& options_;
  Extent classes_;
  LbfgsState<Buffer<double>> state_;
  logistic::Frame frame_;
  Buffer<double> centre_;
  double weight_ = 0;
  bool has_huge_values_ = false;
};

}  // namespace

template <class T>
SplitSoftmaxFit fit_split_softmax(const RankGrid<>& grid, const Dataset<T>& data, const SplitSoftmaxOptions& options) {
  return grid.all().guard([&, options = settled(options, data)] {
    const Meter meter{grid.all()};
    check(grid, data, options);
    const Extent classes = even_share(options.classes, grid.own_column(), grid.columns());
    require_room(grid.all(), classes.count, data.columns());
    const algebra::BlasThreads threads{grid.all().threads()};
    SplitSearch<T> search{grid, data, options, classes};
    Report report = search.run();
    LogisticModel model = search.model();
    meter.cover(report);
    return SplitSoftmaxFit{.classes = classes,
                           .coefficients = std::move(model.coefficients),
                           .intercept = std::move(model.intercept),
                           .schema = data.schema(),
                           .objective = report.objective,
                           .report = report};
  });
}

LogisticModel gather(const RankGrid<>& grid, const SplitSoftmaxFit& fit) {
  const Index all_values = grid.in_rows([&](const Level& row) {
    return place_in_order(row, std::ssize(fit.coefficients) + std::ssize(fit.intercept)).total;
  });
  grid.all().together([&] {
    detail::require_bytes(grid.all(), static_cast<double>(all_values) * sizeof(double), "the whole model on every rank",
                          "use its parts where they are");
  });
  return grid.in_rows([&](const Level& row) {
    LogisticModel model{0, grid::joined(row, fit.coefficients), grid::joined(row, fit.intercept), fit.schema};
    model.columns = std::ssize(model.coefficients) / std::max<Index>(std::ssize(model.intercept), 1);
    if (model.intercept.size() != 2) return model;
    std::vector<double>& w = model.coefficients;  // two classes have one row, for the log-odds
    for (Index j = 0; j < model.columns; ++j) w[j] = w[model.columns + j] - w[j];
    w.resize(model.columns);
    model.intercept = {model.intercept[1] - model.intercept[0]};
    return model;
  });
}

template SplitSoftmaxFit fit_split_softmax(const RankGrid<>&, const Dataset<float>&, const SplitSoftmaxOptions&);
template SplitSoftmaxFit fit_split_softmax(const RankGrid<>&, const Dataset<double>&, const SplitSoftmaxOptions&);

}  // namespace metamr
