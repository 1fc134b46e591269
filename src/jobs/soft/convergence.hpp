#pragma once

#include <cmath>

#include "metamr/core/operations.hpp"
#include "metamr/core/view.hpp"
#include "metamr/iterate/loop.hpp"

// When a soft clustering has converged. A step is the farthest that a round moves any cluster, in its own spreads.

namespace metamr::soft {

/// `least` bounds what the change is relative to.
METAMR_INLINE Progress progress_to(double objective, const Round& round, double least) {
  const double gap = std::fabs(objective - round.objective);
  const double change = round.number == 1 ? unsettled : gap == 0 ? 0 : gap / std::fmax(std::fabs(objective), least);
  return {.change = std::isfinite(objective) ? Min<double>{}(change, unsettled) : objective, .objective = objective};
}

/// A cluster with less of the whole weight keeps its place: its running totals are mere rounding.
inline constexpr double least_share = 1e-12;

/// A centre's last bits may flip for ever, so a move within this share of its value is none.
inline constexpr double center_rounding = 1e-15;

/// The least relative change of an objective that rounds in floats can tell from their rounding.
inline constexpr double float_change = 1e-6;

/// What the update of each cluster tells the round's end. A strain says how badly the rounds' arithmetic suits it.
struct Moves {
  View<double> steps;
  View<double> strains;
};

/// The objective is flat on a plateau or saddle too, and blind to a small cluster beside a wide one. So a change within
/// the tolerance counts only if an exact round's step is small, and shrinks fast enough that all later ones sum to
/// little.
struct StepCheck {
  double tolerance;

  /// `last_step` is the previous round's `step_to_keep`.
  METAMR_INLINE Progress operator()(Progress progress, double step, double last_step, const Round& round) const {
    if (!(progress.change <= tolerance)) return progress;
    const double unit = std::sqrt(std::fmax(tolerance, 1e-12));  // near an optimum, a change is a squared step
    const double shrinkage = last_step * (1 + 1e-6) - step;      // equal steps pass if they are mere rounding
    const bool is_small = step <= 5 * unit * round.share;
    if (round.exact && is_small && step * step <= 500 * unit * shrinkage) return progress;
    progress.needs_whole_pass = is_small && progress.change <= tolerance * round.share;
    progress.change = unsettled;
    return progress;
  }

  static METAMR_INLINE double step_to_keep(double step, const Round& round) { return round.exact ? step : 0; }

  /// The same for a team that has each cluster's step.
  METAMR_INLINE Progress judge(auto& team, Progress progress, View<const double> steps, double& last_step,
                               const Round& round) const {
    const double step = Max<double>{}(team.max(steps), 0);
    progress = (*this)(progress, step, last_step, round);
    team.once([&] { last_step = step_to_keep(step, round); });
    return progress;
  }

  /// For rounds that may not converge: they stall once they are strained, or have met the tolerance or the `finest`
  /// change that they can tell. A negative tolerance asks for nothing finer.
  METAMR_INLINE Progress hand_over(Progress progress, double finest, bool is_strained, const Round& round) const {
    progress.stalled = is_strained || (tolerance >= 0 && progress.change <= std::fmax(tolerance, finest) * round.share);
    if (progress.change <= tolerance) progress.change = unsettled;
    return progress;
  }
};

}  // namespace metamr::soft
