#pragma once

#include <numeric>
#include <tuple>
#include <variant>
#include <vector>

#include "jobs/admm/change_filter.hpp"
#include "jobs/admm/check.hpp"
#include "jobs/admm/check_schedule.hpp"
#include "jobs/admm/shard_solver.hpp"
#include "jobs/smooth/loop_series.hpp"
#include "jobs/time_limit.hpp"
#include "metamr/iterate/checkpoint.hpp"
#include "metamr/jobs/restart_stage.hpp"

namespace metamr::admm {

/// The outer loop. Its map is a shard's whole solver, and its update the penalty's proximal step.
class Consensus {
 public:
  Consensus(const Level& level, ShardSolver& solver, const Problem& problem, Scales& scales,
            const detail::AdmmTerms& terms, const AdmmOptions& options)
      : level_(level),
        solver_(solver),
        problem_(problem),
        scales_(scales),
        terms_(terms),
        options_(options),
        unscale_(level, scales.unscale),
        filter_(level.local(), solver.local(), unscale_.data(),
                options.loop.exchange.filter > 0 && level.ranks() > 1 ? terms.dead_zone : 0),
        z_(level, unscale_.size()),
        control_(level, 1),
        limits_{scales.target_scale,
                options.absolute_tolerance * scales.target_scale + rounding * std::abs(scales.target_centre),
                noise_of(scales), options.adapts_rho, std::nullopt} {
    z_.assign({&scales.target_centre, 1}, unscale_.size() - 1);
    if (const Async* const async = std::get_if<Async>(&options.loop.sync); async != nullptr && level.ranks() > 1)
      limits_.max_delay = async->max_delay;
    store({.rho = options.rho, .relaxation = options.relaxation});
  }

  /// Collective.
  AdmmFit run(Holding rows, Checkpoint& checkpoint) {
    smooth::LoopSeries series{options_.loop};
    const StopReason cut_by = options_.loss == AdmmLoss::squared ? sum_gram(checkpoint.resumes()) : StopReason::none;
    LoopOptions first = options_.loop;
    first.seconds -= clock_.seconds();
    if (cut_by != StopReason::none) first.rounds = 0;
    series.add(loop(rows, checkpoint, first));
    const Report& report = series.report();
    if (cut_by != StopReason::none) {
      Report cut = report;
      cut.reason = cut_by;
      return finish(std::move(cut), rows.count > 0);
    }
    // A checkpoint may hold a loop that ended on its residuals alone.
    if (report.converged() && schedule_.has_passed == 0 && !check(CheckReason::settled, report.rounds).is_optimal) {
      checkpoint.stage(restart_stage(1));
      series.add(loop(rows, checkpoint, series.next()));
    }
    return finish(report, rows.count > 0);
  }

 private:
  using Sums = Several<Sum<ShardSums>, VectorSum<double>>;

  /// The tile map.
  struct SolveShard {
    static constexpr Gives gives = Gives::totals;

    ShardSolver& solver;
    const ChangeFilter& filter;
    const Buffer<StepControl>& control;

    void operator()(const auto& tile, const auto& state) const {
      tile.emit(Part<0>{}, solver.solve(state[Part<0>{}].data(), control.to_vector().front()));
      filter.publish(tile.totals().matrix(Part<1>{}).data());
    }
  };

  static constexpr double rounding = 1e-14;

  /// Collective. Returns what has cut it short, if anything.
  StopReason sum_gram(bool resumes) {
    const Deadline deadline = deadline_for(resumes);
    solver_.sum_gram(scales_.target_centre);
    return deadline.outcome(level_);
  }

  Report loop(Holding rows, Checkpoint& checkpoint, const LoopOptions& options) {
    bool has_duals = false;
    checkpoint.keep_if_saved("check_schedule", View<double>{&schedule_.clock, sizeof schedule_ / sizeof(double)});
    checkpoint.keep_if_saved("rescaled", rescaled_);
    checkpoint.keep_per_shard("shards", solver_.kept(), rows, has_duals);
    checkpoint.hook({.after_restore = [&] { resume(has_duals); }});
    if (!checkpoint.resumes()) filter_.share_slack(nullptr);
    const auto agree = [&](const auto& sums, auto& /*state*/, const Round& round) {
      return update(sums.totals(), round);
    };
    const MapReduceJob job{Tiled{SolveShard{solver_, filter_, control_}},
                           Sums{Sum<ShardSums>{}, VectorSum<double>{z_.size()}}};
    return dispatch(level_, [&](const auto& on) {
      return iterate(on, job, Indices{{0, rows.count}}, std::tie(z_, control_), OnHost{agree}, options, checkpoint);
    });
  }

  static double noise_of(const Scales& scales) {
    double farthest = 1;
    for (std::size_t j = 0; j < scales.centre.size(); ++j)
      farthest = std::max(farthest, std::abs(scales.centre[j]) * scales.unscale[j]);
    return 1e-15 * farthest;
  }

  StepControl control() const { return control_.to_vector().front(); }
  void store(const StepControl& control) { control_.assign({&control, 1}); }

  void resume(bool has_duals) {
    is_resumed_ = true;
    StepControl now = control();
    if (!has_duals) now = {.rho = now.rho, .penalty = now.penalty};
    if (!has_duals || !limits_.max_delay) now.relaxation = options_.relaxation;
    if (!options_.adapts_rho) now.rho = options_.rho;
    store(now);
    if (rescaled_.empty()) return;
    const std::vector<ColumnScale> saved = rescaled_;
    apply_rescaled();
    std::vector<double> z = z_.to_vector();
    for (std::size_t i = 0; i < saved.size(); ++i)
      z.back() += (rescaled_[i].centre - saved[i].centre) * z[static_cast<std::size_t>(saved[i].column)];
    z_.assign(z);
  }

  void apply_rescaled() {
    rescale(level_, scales_, rescaled_, problem_.columns, problem_.share);
    solver_.rescale(scales_);
    unscale_.assign(scales_.unscale);
    limits_.noise = noise_of(scales_);
  }

  /// The consensus, with the intercept of features that are not centred.
  std::vector<double> model() const {
    std::vector<double> w = z_.to_vector();
    w.back() = 0 - static_cast<double>(std::inner_product(w.begin(), w.end(), scales_.centre.begin(), 0.0L));
    return w;
  }

  detail::ProxSums step(const detail::ProxPass& pass) {
    if (!terms_.intercept_penalty) return terms_.prox(level_.local(), pass);
    const Index last = z_.size() - 1;
    double old = 0;
    double total = 0;
    level_.backend().copy(&old, z_.data() + last, sizeof old);
    level_.backend().copy(&total, pass.totals + last, sizeof total);
    level_.fence();
    const double reach = 1 / pass.rho;
    const double mean = total * reach;
    z_.assign({&mean, 1}, last);  // where the pass would put a free intercept, so that it counts no move
    const detail::ProxSums features = terms_.prox(level_.local(), pass);
    const double next = terms_.intercept_penalty->prox(mean, reach, last);
    z_.assign({&next, 1}, last);
    return features +
           detail::ProxSums{(*terms_.intercept_penalty)(next, last), (next - old) * (next - old), next * next};
  }

  Progress update(const Totals<Sums>& totals, const Round& round) {
    StepControl now = control();
    const bool was_awaited = now.awaits_check();
    now.await_check(false);
    const detail::ProxPass pass{z_.view(), totals.matrix(Part<1>{}).data(), unscale_.data(), now.rho};
    const detail::ProxSums consensus = step(pass);
    ShardSums shards;
    level_.backend().copy(&shards, totals.matrix(Part<0>{}).data(), sizeof shards);
    level_.fence();
    Progress progress = now.review(shards, consensus, round, limits_);
    filter_.share_slack(pass.totals);
    store(now);
    if (tolerance() < 0) return progress;

    schedule_.note(progress.change, round.share);
    if (was_awaited && !level_.is_uniform()) follow_first_rank(progress);
    const CheckReason reason = schedule_.reason(progress.change <= tolerance() && round.exact);
    const bool may_be_separable = terms_.can_separate && shards.misses == 0;
    if (reason != CheckReason::none || may_be_separable) {
      // A check is collective. Ranks that lag, or that round differently, must first agree on a round for it.
      if (was_awaited || level_.ranks() == 1 || (options_.loop.is_exact() && level_.is_uniform())) {
        const CheckResult result = check(reason, round.number);
        progress.stalled = result.is_separable || schedule_.has_stalled();
        progress.needs_whole_pass = progress.needs_whole_pass || result.restarts;
        if (schedule_.has_passed != 0) {
          progress.change = std::min(progress.change, tolerance());
          return progress;
        }
      } else {
        now.await_check(true);
        store(now);
        progress.needs_whole_pass = true;
      }
    }
    // The loop cannot end on an inexact round, but goes by its change to ask for an exact one.
    if (round.exact || schedule_.is_paused())
      progress.change = std::max(progress.change, std::nextafter(tolerance(), unsettled));
    return progress;
  }

  /// A resumed run has time for its Gram matrix and its checks, or a series of short runs might never get past one.
  Deadline deadline_for(bool is_resumed) const {
    return detail::deadline_in(is_resumed ? HUGE_VAL : options_.loop.seconds - clock_.seconds(), options_.checkpoint);
  }

  double tolerance() const { return options_.loop.limits().tolerance; }

  /// Only the numbers that are not 0 travel, as a sparse exchange's model may have few.
  void follow_first_rank(Progress& progress) {
    std::vector<double> z = z_.to_vector();
    std::vector<Indexed<double>> entries;
    for (Index i = 0; i < z_.size(); ++i) {
      if (const double value = std::exchange(z[i], 0); value != 0) entries.push_back({value, i});
    }
    broadcast(level_, entries);
    for (const auto& [value, index] : entries) z[index] = value;
    z_.assign(z);
    Tuple scalars{control(), schedule_, progress};
    broadcast(level_, scalars);
    store(scalars[Part<0>{}]);
    schedule_ = scalars[Part<1>{}];
    progress = scalars[Part<2>{}];
  }

  /// Collective. Checks the consensus, and restarts from a better one if the check finds it.
  CheckResult check(CheckReason reason, Index rounds) {
    const Deadline deadline = deadline_for(is_resumed_);
    Objective objective{problem_, scales_};
    CheckResult result = check_optimum(objective, scales_, model(),
                                       {reason, tolerance(), options_.absolute_tolerance, control().rho, rounds});
    if (deadline.outcome(level_) != StopReason::none) return {};
    schedule_.record(reason, result, tolerance());
    if (!result.restarts) return result;

    std::erase_if(rescaled_, [&](const ColumnScale& old) {
      return std::ranges::binary_search(result.scales, old.column, {}, &ColumnScale::column);
    });
    rescaled_.insert(rescaled_.end(), result.scales.begin(), result.scales.end());
    apply_rescaled();
    std::vector<double>& z = result.model;
    z.back() = static_cast<double>(std::inner_product(z.begin(), z.end() - 1, scales_.centre.begin(), 0.0L + z.back()));
    z_.assign(z);

    const StepControl old = control();
    const double rho = options_.adapts_rho ? std::clamp(result.curvature, 1e-8, 1e6) : old.rho;
    store({.rho = rho,
           .relaxation = old.relaxation,
           .penalty = old.penalty + result.penalty_change,
           .primal_residual = old.primal_residual,
           .dual_residual = old.dual_residual});
    std::vector<double> own;
    own.reserve(problem_.columns.size());
    for (const Index column : problem_.columns) own.push_back(z[column]);
    solver_.restart(own, objective.own_gradient(scales_), rho);
    filter_.clear_slack();
    return result;
  }

  AdmmFit finish(Report report, bool has_rows) {
    const StepControl end = control();
    const bool is_scored = detail::wants_score(options_.checkpoint, report.reason);
    const detail::LossSums loss =
        over_ranks(level_, has_rows && is_scored ? solver_.loss_at(z_.data()) : detail::LossSums{});
    std::vector<double> w = model();
    const double intercept = w.back();
    w.pop_back();
    const double objective = report.objective = loss.value + end.penalty;
    return {.model = {.coefficients = std::move(w), .intercept = intercept},
            .objective = objective,
            .accuracy = terms_.classifies ? loss.accuracy() : 0,
            .primal_residual = end.primal_residual,
            .dual_residual = end.dual_residual,
            .rho = end.rho,
            .inner_rounds = level_.meet({.records = solver_.inner_rounds()}).records,
            .report = std::move(report),
            .separable = is_scored && terms_.can_separate && loss.misses == 0};
  }

  const Level& level_;
  ShardSolver& solver_;
  const Problem& problem_;
  Scales& scales_;
  const detail::AdmmTerms& terms_;
  const AdmmOptions& options_;
  Buffer<double> unscale_;
  ChangeFilter filter_;
  Buffer<double> z_;
  Buffer<StepControl> control_;
  Limits limits_;
  CheckSchedule schedule_;
  Stopwatch clock_;
  bool is_resumed_ = false;
  std::vector<ColumnScale> rescaled_;
};

}  // namespace metamr::admm
