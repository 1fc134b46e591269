#pragma once

#include "jobs/linear/search.hpp"
#include "metamr/iterate/loop.hpp"

namespace metamr::linear {

/// The update of gd. On a quadratic, the gradient at one trial point gives the exact step along the way there,
/// and the momentum that makes the next direction conjugate. Trial points lie as far out as the answer is long,
/// so that the difference of gradients stands well above their rounding.
struct ConjugateStep {
  Quadratic f;

  template <class AnyTeam, class AnyTotals, class T>
  METAMR_HD Progress operator()(AnyTeam& team, const AnyTotals& totals, const SearchView<T>& s,
                                const Round& round) const {
    double fall = 0;
    bool moved = round.number == 1;
    for (Index t = 0; t < s.w.rows(); ++t) {
      const auto trial = cast<double>(s.trial[t]);
      const auto observed = f.gradient(team, t, totals.matrix()[t], trial);
      double momentum = 0;
      if (round.number == 1) {
        team.assign(s.gradient[t], observed);
      } else {
        team.assign(s.step[t], trial - s.w[t]);
        team.assign(s.bend[t], observed - s.gradient[t]);
        const double curvature = team.sum(s.step[t] * s.bend[t]);
        const double length = f.length(team, s.step[t]);
        if (!std::isfinite(curvature)) return {.change = curvature};
        if (curvature <= 4 * f.rounding * length * length) continue;  // flat, as far as T can tell
        const double slope = team.sum(s.step[t] * s.gradient[t]);
        const double rate = -slope / curvature;
        team.assign(s.w[t], s.w[t] + rate * s.step[t]);
        team.assign(s.gradient[t], s.gradient[t] + rate * s.bend[t]);
        momentum = team.sum(f.preconditioner * s.gradient[t] * s.bend[t]) / curvature;
        fall -= rate * slope / 2;
        moved = moved || std::fabs(rate) * length > f.rounding * f.length(team, s.w[t]);
      }
      const auto direction = momentum * s.step[t] - f.preconditioner * s.gradient[t];
      const double reach = std::fmax(f.y_scale[t], f.length(team, s.w[t]));
      const double length = f.length(team, direction);
      if (!std::isfinite(length)) return {.change = length};
      team.assign(s.trial[t], s.w[t] + (length > 0 ? reach / length : 0) * direction);
    }
    if (round.number == 1) return {.change = unsettled, .objective = f.at_zero};
    const double objective = std::fmax(round.objective - fall, 0.0);
    return {.change = moved ? f.relative(fall, objective) : 0, .objective = objective};
  }
};

}  // namespace metamr::linear
