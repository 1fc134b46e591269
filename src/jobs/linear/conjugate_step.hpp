#pragma once

#include "jobs/linear/search.hpp"
#include "metamr/iterate/loop.hpp"

namespace metamr::linear {

/// The update of gd. On a quadratic, the gradient at one trial point gives the exact step along the way there,
/// and the momentum that makes the next direction conjugate. Trial points lie as far out as the answer is long,
/// so that the difference of gradients stands well above their rounding.
struct ConjugateStep {
  Quadratic f;
  double tolerance;

  template <class AnyTeam, class T>
  METAMR_HD Progress operator()(AnyTeam& team, MatrixView<const T> sums, const SearchView<T>& s,
                                const Round& round) const {
    History history = *s.history;
    const bool fresh = round.number == 1 || history.restarting != 0;
    const Outcome outcome = reduce_rows(team, f.shape(), JoinOutcomes{}, [&](AnyTeam& part, Index t) {
      const auto observed = f.gradient(part, t, sums[t], cast<double>(s.trial[t]));
      if (fresh) {
        part.assign(s.w[t], s.trial[t]);
        part.assign(s.gradient[t], observed);
      }
      Outcome own;
      const double momentum = fresh ? 0 : step(part, t, observed, s, own);
      const auto direction = momentum * s.step[t] - f.preconditioner * s.gradient[t];
      const double length = f.length(part, direction);
      own.diverged = !std::isfinite(length);
      part.assign(s.trial[t], s.w[t] + (length > 0 ? trial_distance(part, t, s) / length : 0) * direction);
      return own;
    });
    if (outcome.diverged) return {.change = HUGE_VAL};
    const Progress progress = test_convergence(outcome, fresh, round, history);
    if (history.restarting != 0) team.assign(all_of(s.trial), all_of(s.w));
    team.once([&] { *s.history = history; });
    return progress;
  }

 private:
  static constexpr int patience = 3;  // small steps in a row; one alone proves nothing
  static constexpr int most_restarts = 8;

  struct Outcome {
    double fall = 0;
    bool moved = false;
    bool blocked = false;  ///< the objective slopes where T cannot resolve its curvature
    bool adrift = false;   ///< the direction follows the gradient's rounding
    bool diverged = false;
  };

  struct JoinOutcomes {
    using value_type = Outcome;
    static constexpr Traits traits{.commutes = true};

    METAMR_INLINE Outcome identity() const { return {}; }

    METAMR_INLINE Outcome operator()(const Outcome& a, const Outcome& b) const {
      return {a.fall + b.fall, a.moved || b.moved, a.blocked || b.blocked, a.adrift || b.adrift,
              a.diverged || b.diverged};
    }
  };

  /// The gradient is carried from step to step and drifts. So when the steps become small the search restarts
  /// from a fresh gradient, and has converged only if that gains nothing more.
  METAMR_INLINE Progress test_convergence(const Outcome& outcome, bool fresh, const Round& round,
                                          History& history) const {
    const double objective = round.number == 1 ? f.at_zero : std::fmax(round.objective - outcome.fall, 0.0);
    const double change = fresh ? unsettled : (outcome.moved ? f.relative(outcome.fall, objective) : 0);
    const bool small = change <= tolerance;
    history.fall = fresh ? 0 : history.fall + outcome.fall;
    history.small_steps = small ? history.small_steps + 1 : 0;
    const bool is_spent = outcome.adrift && outcome.fall <= f.rounding * f.at_zero;  // other targets may still gain
    history.restarting = outcome.blocked || is_spent || history.small_steps == patience ? 1 : 0;
    if (history.restarting == 0) return {.change = small ? unsettled : change, .objective = objective};

    const bool gained = history.fall > std::fmax(2 * patience * tolerance * objective, f.rounding * f.at_zero);
    if (!gained && !outcome.blocked) return {.change = is_spent ? 0 : change, .objective = objective};
    return {.objective = objective, .stalled = ++history.restarts > most_restarts};
  }

  template <class AnyTeam, class T>
  METAMR_INLINE double trial_distance(AnyTeam& team, Index t, const SearchView<T>& s) const {
    return std::fmax(f.y_scale[t], f.length(team, s.w[t]));
  }

  /// Where columns depend on each other, the gradient's rounding slopes along directions without curvature, and
  /// conjugate steps follow it ever faster. So a slope that may be all rounding must not carry w far.
  template <class AnyTeam, class T>
  METAMR_INLINE bool is_drift(AnyTeam& team, Index t, const SearchView<T>& s, double slope, double move) const {
    const double distance = trial_distance(team, t, s);
    const double errors = distance + std::fabs(team.sum(f.x_offset * s.w[t]));
    return slope <= 8 * f.rounding * std::sqrt(f.row_length) * errors && move > std::sqrt(f.rounding) * distance;
  }

  /// Moves w to the lowest point on the line to the trial point, and returns the momentum.
  template <class AnyTeam, class Gradient, class T>
  METAMR_INLINE double step(AnyTeam& team, Index t, const Gradient& observed, const SearchView<T>& s,
                            Outcome& outcome) const {
    team.assign(s.step[t], cast<double>(s.trial[t]) - s.w[t]);
    team.assign(s.gradient_change[t], observed - s.gradient[t]);
    const double curvature = team.sum(s.step[t] * s.gradient_change[t]);
    const double slope = team.sum(s.step[t] * s.gradient[t]);
    const double length = f.length(team, s.step[t]);
    const double noise = 4 * f.rounding * length * length;
    if (!std::isfinite(curvature)) return curvature;
    if (curvature <= noise) {
      outcome.blocked = std::fabs(slope) > 16 * f.rounding * length * trial_distance(team, t, s);
      outcome.adrift = !outcome.blocked && length > 0;
      return 0;
    }
    const double rate = -slope / curvature;
    outcome.adrift = is_drift(team, t, s, std::fabs(slope) / length, std::fabs(rate) * length);
    if (outcome.adrift) return 0;
    team.assign(s.w[t], s.w[t] + rate * s.step[t]);
    team.assign(s.gradient[t], s.gradient[t] + rate * s.gradient_change[t]);
    outcome.fall = -rate * slope / 2;
    outcome.moved = std::fabs(rate) * length > f.rounding * f.length(team, s.w[t]);
    return team.sum(f.preconditioner * s.gradient[t] * s.gradient_change[t]) / curvature;
  }
};

}  // namespace metamr::linear
