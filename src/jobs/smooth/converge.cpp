#include "jobs/smooth/converge.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "jobs/smooth/finisher.hpp"
#include "jobs/smooth/inspector.hpp"
#include "jobs/smooth/loop_series.hpp"
#include "jobs/upload.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/jobs/restart_stage.hpp"

namespace metamr::smooth {
namespace {

/// Adding the same to a column's coefficients in all scores of a softmax changes only the penalty, so at the optimum
/// they sum to 0. A scaling with a block for each score is blind to that. This makes them sum to 0, and returns
/// Preconditioner::balanced. It leaves out a column with a huge cell, whose coefficients need all their digits.
std::vector<double> balance(Point& point, const Scaling& scaling, const Solver& solver) {
  constexpr double most_spread = 1e8;  // the square of how far a step may move the scores
  const Index d = point.columns();
  const Index scores = point.scores();
  if (solver.objective.loss == Loss::squared || solver.objective.l2 == 0 || scores == 1 || scaling.factors.empty())
    return {};
  std::vector<double> balanced(d, 1);
  for (Index i = 0; i < scores * d; ++i) {
    const double reach = std::max(scaling.diagonal[i], point.values[i] * point.values[i]);
    if (!(solver.variances[i % d] * reach <= most_spread)) balanced[i % d] = 0;
  }
  const ColumnMeans means{{point.values.data(), scores, d}};
  for (Index j = 0; j < d; ++j) {
    const double common = balanced[j] * means[j];
    for (Index t = 0; t < scores; ++t) point.values[t * d + j] -= common;
  }
  return balanced;
}

class Searches {
 public:
  Searches(const Level& level, const Solver& solver, Point zero, const LoopOptions& loop, Checkpoint& checkpoint)
      : level_(level),
        solver_(solver),
        checkpoint_(checkpoint),
        series_(loop),
        inspector_(level, solver, loop.limits().tolerance),
        outcome_{std::move(zero)},
        is_checked_(loop.limits().tolerance >= 0),
        is_resumed_(checkpoint.resumes()) {
    // Whole factors speed up any slow search. A diagonal only mends one, and each adds to a checkpoint's size.
    const bool has_factors = detail_for(outcome_.point, solver.objective.loss) == Detail::sketch;
    restarts_left_ = !is_checked_ || !solver.search_again ? 0 : has_factors ? 15 : 3;
    if (has_factors) rounds_in_search_ = LoopOptions{.sync = loop.sync}.limits({.rounds = 50}).rounds;
    // Without a penalty, a softmax's early curvature scales columns with rare values far too wide.
    const bool gains_early =
        solver.objective.loss == Loss::logistic && (solver.objective.l2 > 0 || outcome_.point.scores() == 1);
    if (has_factors && restarts_left_ > 0 && gains_early) impatient_searches_ = 4;
    restarts_left_ += impatient_searches_;
  }

  Outcome run() {
    series_.add(solver_.search(next_search(), outcome_.point));
    StopReason reason = StopReason::none;
    while (reason == StopReason::none) {
      checkpoint_.stage(restart_stage(starts_.size() + 1));
      if (checkpoint_.resumes()) {
        search_again({.newton = {Scaling::for_point(outcome_.point, solver_.objective.loss)}});
      } else {
        Finding finding;
        reason = judge_in_time(finding);
        if (reason == StopReason::none) search_again(finding);
      }
    }
    outcome_.report = series_.report();
    outcome_.report.reason = reason;
    return std::move(outcome_);
  }

 private:
  SearchOptions next_search() {
    // In rounds: a restart's survey and its search, and its factors, which count where the rows are few.
    const double horizon = 40 + 10 * std::pow(outcome_.point.columns(), 2) / static_cast<double>(solver_.rows);
    return {series_.next(restarts_left_ > 0 ? rounds_in_search_ : std::numeric_limits<Index>::max()),
            searches_++ < impatient_searches_ ? horizon : 0};
  }

  /// Whether the last search gave up at its horizon.
  bool was_slow() const {
    const Report& report = series_.report();
    return searches_ <= impatient_searches_ && report.reason == StopReason::stalled && report.change < unsettled;
  }

  /// This rank's reason to stop, if it has one.
  StopReason wish() const {
    return checkpoint_.interrupted()     ? StopReason::interrupted
           : series_.seconds_left() <= 0 ? StopReason::time_limit
                                         : StopReason::none;
  }

  /// A sample of the rows scales the first restarts. Hard data gets no further with it.
  Sample sample_for_scaling() const { return starts_.size() < 2 ? Sample::estimates : Sample::none; }

  /// As `judge`, for a search that was only slow. One survey gives the next its scaling.
  StopReason rescale(Finding& finding) {
    const StopReason asked =
        std::ranges::max(all_gather(level_, series_.is_called_off() ? StopReason::callback : wish()));
    if (asked != StopReason::none) return asked;
    broadcast(level_, outcome_.point.values);
    finding = inspector_.scale(outcome_.point, series_.report().objective, sample_for_scaling());
    return std::isfinite(finding.newton.fall) ? StopReason::none : StopReason::stalled;
  }

  /// A resumed run has time for its checks, or a series of short runs might never pass one.
  StopReason judge_in_time(Finding& finding) {
    const Deadline deadline{is_resumed_ ? HUGE_VAL : series_.seconds_left(), [&] { return checkpoint_.interrupted(); }};
    const StopReason reason = judge(finding);
    const StopReason cut_by = deadline.outcome(level_);
    if (cut_by != StopReason::none) outcome_.separable = false;
    return cut_by == StopReason::none ? reason : cut_by;
  }

  /// How the fit ends, or none if another search is to start from the finding.
  StopReason judge(Finding& finding) {
    if (was_slow() && series_.rounds_left() > 0) return rescale(finding);
    const Report& report = series_.report();
    const StopReason ending = was_slow() ? StopReason::round_limit : report.reason;
    const bool has_ended = ending == StopReason::converged || ending == StopReason::stalled;
    const bool may_be_separable = solver_.objective.loss == Loss::logistic && solver_.objective.l2 == 0;
    const bool is_cut_short = ending != StopReason::round_limit || (series_.rounds_left() == 0 && !may_be_separable);
    if (!is_checked_ || report.rounds == 0 || (!has_ended && is_cut_short)) return ending;

    broadcast(level_, outcome_.point.values);
    const Sample sample = has_ended ? Sample::bounds : sample_for_scaling();
    finding = inspector_.inspect(outcome_.point, std::fmax(report.objective, 1e-300), sample);
    if (must_stop(level_)) return StopReason::time_limit;
    const double negligible = inspector_.negligible(finding.objective);
    const bool is_idle = (has_ended || series_.rounds_left() > 0) && starts_.size() >= 2 &&
                         starts_[starts_.size() - 2] - finding.objective <= negligible;
    const bool is_last = is_idle || (has_ended && restarts_left_ <= 0);
    outcome_.separable = finding.separable;
    if (finding.separated) return StopReason::stalled;
    if (!std::isfinite(finding.newton.fall)) return StopReason::stalled;
    if (is_last || (has_ended && finding.newton.fall <= negligible)) {
      Finisher finisher{level_, solver_, inspector_, [this] { return wish(); }};
      const StopReason reason = finisher.finish(outcome_.point, finding);
      outcome_.separable = finding.separable;
      return reason == StopReason::converged && finding.separable ? StopReason::stalled : reason;
    }
    if (series_.rounds_left() == 0) return StopReason::round_limit;
    outcome_.separable = false;
    inspector_.advance(outcome_.point, finding);
    return StopReason::none;
  }

  void search_again(const Finding& finding) {
    const Scaling& scaling = finding.newton.scaling;
    const std::vector<double> balanced = balance(outcome_.point, scaling, solver_);
    Buffer<double> halfway{level_, scaling.factors.empty() ? 0 : std::ssize(scaling.means), Allocation::scratch};
    Restart restart{upload(level_, outcome_.point.centre),
                    upload(level_, outcome_.point.values),
                    upload(level_, std::vector{finding.objective}),
                    upload(level_, scaling.diagonal),
                    upload(level_, scaling.means),
                    upload(level_, scaling.factors),
                    upload(level_, balanced),
                    halfway.view()};
    checkpoint_.keep("centre", restart.centre);
    checkpoint_.keep("start", restart.start);
    checkpoint_.keep("start_objective", restart.objective);
    checkpoint_.keep("diagonal", restart.diagonal);
    checkpoint_.keep("means", restart.means);
    checkpoint_.keep("factors", restart.factors);
    if (!balanced.empty()) checkpoint_.keep_if_saved("balanced", restart.balanced);
    --restarts_left_;
    series_.add(solver_.search_again(next_search(), restart, outcome_.point));
    starts_.push_back(restart.objective.to_vector()[0]);
  }

  const Level& level_;
  const Solver& solver_;
  Checkpoint& checkpoint_;
  LoopSeries series_;
  Inspector inspector_;
  Outcome outcome_;
  bool is_checked_;
  bool is_resumed_;
  int restarts_left_ = 0;
  int searches_ = 0;
  int impatient_searches_ = 0;  ///< the first ones, which have a horizon
  Index rounds_in_search_ = std::numeric_limits<Index>::max();
  std::vector<double> starts_;  ///< the objective at each restart
};

}  // namespace

Preconditioner Restart::preconditioner(View<double> product) const {
  const Index d = centre.size();
  return {diagonal.view().slice({0, product.size()}),
          {means.data(), product.size() > means.size() ? means.size() / d : 0, d},
          {factors.data(), factors.size() / d, d},
          product,
          halfway,
          balanced.view()};
}

Outcome converge(const Level& level, const Solver& solver, Point zero, const LoopOptions& loop,
                 Checkpoint& checkpoint) {
  return Searches{level, solver, std::move(zero), loop, checkpoint}.run();
}

}  // namespace metamr::smooth
