#include "jobs/nmf/stages.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "jobs/algebra/dense.hpp"
#include "jobs/nmf/passes.hpp"
#include "jobs/nmf/spare.hpp"
#include "jobs/residuals.hpp"
#include "jobs/smooth/loop_series.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/random.hpp"

namespace metamr::nmf {
namespace {

/// The share of the loss that moving a spare component must save, or it is undone.
constexpr double least_gain = 1e-6;

/// Unlike std::pow, it gives the same bits with any library.
double eighth_power(double value) {
  for (int i = 0; i < 3; ++i) value *= value;
  return value;
}

/// Each component starts with a few large entries, which sets it far apart from the others.
Components draw_components(std::uint64_t seed, Index k, Index columns, double usual) {
  Components components{std::vector<double>(k * columns), std::vector<double>(2 * k, 1)};
  for (Index i = 0; i < k * columns; ++i) components.h[i] = usual * (0.01 + 9 * eighth_power(random_uniform(seed, i)));
  return components;
}

/// Whether a sweep's fall may be under a thousandth of what is left: that share is the least eigenvalue of the
/// components' cosines.
bool are_nearly_dependent(MatrixView<const double> gram) {
  constexpr double least = 1e-3;
  algebra::Matrix cosines = cosines_of(gram, 1 - least);
  return !algebra::cholesky(cosines);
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

/// Measures a fit by the totals of its W.
Factors measure(const Level& level, const Problem& problem, Passes& passes, Components components, const Sums& sums) {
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
    const Buffer<double> w{level, passes.factors()};
    factors.squared_error =
        detail::measure_residuals(level, problem.rows, w.view(), factors.h, {}).value_or(factors.squared_error);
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
  factors.w = passes.factors();
  for (Index first = 0; first < std::ssize(factors.w); first += k) {
    for (Index j = 0; j < k; ++j) factors.w[first + j] *= scales[j];
  }
  return factors;
}

/// One fit as a series of loops, each in a stage of the checkpoint: sweeps, more of them after each move of a spare
/// component, and exact rounds if they may have stopped short.
class Stages {
 public:
  Stages(const Level& level, const Problem& problem, Passes& passes, Index restart, const LoopOptions& loop,
         Checkpoint& checkpoint, const detail::WantsScore& wants_score)
      : level_(level),
        problem_(problem),
        passes_(passes),
        restart_(restart),
        series_(loop),
        checkpoint_(checkpoint),
        wants_score_(wants_score) {}

  Factors run(std::uint64_t seed) {
    const Index d = std::visit([](const auto& rows) { return rows.x.columns(); }, problem_.rows);
    const double cells = problem_.data.weight * static_cast<double>(d);
    usual_ = std::sqrt(problem_.data.sum / cells / static_cast<double>(problem_.k));  // W·H then has the data's mean
    passes_.draw_factors(random_bits(seed, 0), usual_);
    std::optional<Components> next = draw_components(random_bits(seed, 1), problem_.k, d, usual_);
    while ((next = sweep_from(std::move(*next)))) checkpoint_.stage(detail::later_stage(restart_, ++stages_));
    if (goes_on() && is_short_) {
      checkpoint_.stage(detail::later_stage(restart_, stages_ + 1));
      solve_exactly();
    }
    factors_.report = series_.report();
    if (cut_by_ != StopReason::none) factors_.report.reason = cut_by_;
    return std::move(factors_);
  }

 private:
  bool goes_on() const { return series_.report().converged() && cut_by_ == StopReason::none; }

  /// Returns whether the fit is to be measured. Otherwise it ends with the best so far, or these components.
  bool add_loop(const Report& report, const Components& components) {
    series_.add(report);
    has_advanced_ = report.rounds > report.resumed_rounds;
    if (wants_score_(report)) return true;
    if (!factors_.h.empty()) return false;
    factors_ = {.h = components.h};
    const Index d = std::ssize(components.h) / problem_.k;
    for (Index i = 0; i < problem_.k * d; ++i) factors_.h[i] /= components.scales[i / d];
    return false;
  }

  /// For what follows a loop. One that was only restored gets all the time that it needs, or a series of short runs
  /// might never get past it.
  Deadline deadline() const {
    return Deadline{has_advanced_ ? series_.seconds_left() : HUGE_VAL, [this] { return checkpoint_.interrupted(); }};
  }

  /// Returns the start of the next loop of sweeps, if there is to be one.
  std::optional<Components> sweep_from(Components start) {
    if (!add_loop(passes_.sweep_by_turns(start, usual_, series_.next(), checkpoint_), start)) return {};
    const Deadline limit = deadline();
    const Sums sums = passes_.sweep_and_sum(start);
    Factors found = measure(level_, problem_, passes_, start, sums);
    bool has_gained = stages_ == 0 || found.loss() < (1 - least_gain) * factors_.loss();
    broadcast(level_, has_gained);
    std::optional<Components> next;
    if (has_gained) {
      factors_ = std::move(found);
      components_ = std::move(start);
    }
    if (has_gained && goes_on()) {
      is_short_ = may_have_stopped_short(level_, problem_, factors_, sums);
      next = with_spare_moved(level_, problem_, components_, sums, gram_of(level_, components_.h, problem_.k),
                              factors_.squared_error, usual_);
    }
    if (has_advanced_ && goes_on() && (next || is_short_) && must_stop(level_)) next.reset();
    cut_by_ = limit.outcome(level_);
    return goes_on() ? next : std::nullopt;
  }

  void solve_exactly() {
    const Report report = passes_.solve_by_turns(components_, series_.next(), checkpoint_);
    if (!add_loop(report, components_)) return;
    const Deadline limit = deadline();
    // Solving takes as long as a round, and the last one's W is nearly as good.
    const bool is_late = report.reason == StopReason::time_limit || report.reason == StopReason::interrupted;
    if (!is_late || !has_advanced_) passes_.solve_factors(components_);
    factors_ = measure(level_, problem_, passes_, std::move(components_), passes_.sum_factors());
    cut_by_ = limit.outcome(level_);
  }

  const Level& level_;
  const Problem& problem_;
  Passes& passes_;
  Index restart_;
  smooth::LoopSeries series_;
  Checkpoint& checkpoint_;
  const detail::WantsScore& wants_score_;
  double usual_ = 0;
  Components components_;  ///< of `factors_`, as the sweeps see them
  Factors factors_;        ///< the best so far
  std::size_t stages_ = 0;
  bool is_short_ = false;
  bool has_advanced_ = false;  ///< the last loop ran some round
  StopReason cut_by_ = StopReason::none;
};

}  // namespace

Factors factorise(const Level& level, const Problem& problem, Index restart, std::uint64_t seed, LoopOptions loop,
                  Checkpoint& checkpoint, const detail::WantsScore& wants_score) {
  const Stopwatch clock;
  Factors factors;
  with_passes(level, problem, [&](Passes& passes) {
    // The limit leaves room for the pass that measures the fit.
    if (std::isfinite(loop.seconds)) loop.seconds -= std::max(passes.seconds_to_sweep() - Deadline::grace_seconds, 0.0);
    loop.seconds -= clock.seconds();
    factors = Stages{level, problem, passes, restart, loop, checkpoint, wants_score}.run(seed);
  });
  return factors;
}

Factors solve_rows(const Level& level, const Problem& problem, const std::vector<double>& h) {
  Factors factors;
  with_passes(level, problem, [&](Passes& passes) {
    const Components components{h, std::vector<double>(2 * problem.k, 1)};
    passes.solve_factors(components);
    factors = measure(level, problem, passes, components, passes.sum_factors());
  });
  return factors;
}

}  // namespace metamr::nmf
