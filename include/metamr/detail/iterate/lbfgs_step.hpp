#pragma once
#ifdef __CUDACC__  // never a system header: see config.hpp
# 4 __FILE__
#endif

#include <cmath>

#include "metamr/core/expression.hpp"
#include "metamr/core/operations.hpp"
#include "metamr/iterate/loop.hpp"

namespace metamr::detail {

inline constexpr int lbfgs_pairs = 10;

/// A search's scalars. All are doubles, as checkpoints hold them.
struct LbfgsScalars {
  double objective;  ///< at the anchor
  double has_anchor;
  double anchor_is_inexact;  ///< it comes from a round that was not exact
  double expected_fall;
  double pairs;  ///< stored since the last restart; the latest `lbfgs_pairs` are kept
  double rejections;
  double small_steps;
  double setbacks;      ///< inexact rounds that misled, less a tenth for each that did not
  double whole_rounds;  ///< still owed for them
  Pack<double, lbfgs_pairs> curvatures;
};

/// Where the map takes the next gradient. One view is empty, so that the step is compiled once for both types.
struct TrialPoint {
  explicit TrialPoint(View<float> values) : floats(values) {}
  explicit TrialPoint(View<double> values) : doubles(values) {}

  View<float> floats;
  View<double> doubles;
};

struct LbfgsView {
  TrialPoint trial;
  View<double> point;
  View<double> gradient;
  View<double> anchor;  ///< the best point so far
  View<double> anchor_gradient;
  MatrixView<double> steps;
  MatrixView<double> gradient_changes;  ///< along each step
  LbfgsScalars* scalars;
  double* measured_scale;  ///< the greatest size of the objective at an anchor
  View<double> fallback;   ///< the last anchor from an exact round, while the present one is inexact
  double* ceiling;         ///< the objective above which the search returns there; 0 for none
};

/// One round of L-BFGS with a backtracking line search, once the gradient at `s.point` is known. Where inexact rounds
/// mislead it, and to confirm convergence, it asks for whole passes.
template <class AnyTeam, class Preconditioner>
struct LbfgsStep {
  AnyTeam& team;
  const LbfgsView& s;
  LbfgsScalars& m;  ///< this lane's copy
  const Preconditioner& preconditioner;
  double scale;
  double rounding;
  double tolerance;
  double horizon;
  double least_fall;

  METAMR_INLINE Progress run(double value, bool is_exact_round) {
    const double slope = team.sum(s.anchor_gradient * (s.point - s.anchor));
    const double end_slope = team.sum(s.gradient * (s.point - s.anchor));
    const bool is_exact = is_exact_round && m.anchor_is_inexact == 0;
    Progress progress;
    bool needs_direction = true;
    if (m.has_anchor == 0 && m.anchor_is_inexact != 0 && *s.ceiling != 0 && !(value <= *s.ceiling)) {
      fall_back(is_exact_round);
      needs_direction = false;
    } else if (m.has_anchor == 0 || has_fallen(value - m.objective, slope, end_slope, is_exact)) {
      if (m.has_anchor != 0 && end_slope > slope) remember(end_slope - slope);
      accept(value, is_exact_round);
    } else {
      if (!is_exact) m.whole_rounds = std::exp2(m.setbacks++);
      needs_direction = backtrack(slope / (slope - end_slope), progress);
    }
    if (needs_direction) {
      progress.change = step_from_anchor();
      progress.stalled = is_exact && is_too_slow(progress.change);
    }
    progress.objective = m.objective;
    progress.needs_whole_pass = m.whole_rounds > 0 || m.small_steps > 0 || m.rejections > 0 || m.has_anchor == 0;
    m.whole_rounds = std::fmax(m.whole_rounds - 1, 0.0);
    return progress;
  }

 private:
  static constexpr int patience = 3;  // small steps in a row; one alone proves nothing
  static constexpr int most_rejections = 16;

  METAMR_INLINE double noise() const { return 16 * rounding * scale; }
  METAMR_INLINE double inexact_noise() const { return scale / 20; }

  /// Where the values cannot show a fall, the slopes at both ends do.
  METAMR_INLINE bool has_fallen(double rise, double slope, double end_slope, bool is_exact) const {
    const double enough = std::fmin(1e-4 * slope, 0.0);
    if (!is_finite(rise) || !is_finite(end_slope)) return false;
    if (is_exact && rise <= enough) return true;
    return rise <= (is_exact ? noise() : inexact_noise()) && (slope + end_slope) / 2 <= enough;
  }

  /// A step's curvature is about twice its fall, so those that are kept give the pace.
  METAMR_INLINE bool is_too_slow(double change) const {
    constexpr int steps = 4;
    if (!(horizon > 0) || m.pairs < steps || m.small_steps > 0 || change <= rounding) return false;
    const double earlier = m.curvatures[(static_cast<Index>(m.pairs) - steps) % lbfgs_pairs] / 2;
    return std::log(m.expected_fall / earlier) * horizon > steps * std::log(std::fmax(tolerance, 1e-16) / change);
  }

  METAMR_INLINE void remember(double curvature) {
    const Index slot = static_cast<Index>(m.pairs++) % lbfgs_pairs;
    team.assign(s.steps[slot], s.point - s.anchor);
    team.assign(s.gradient_changes[slot], s.gradient - s.anchor_gradient);
    m.curvatures[slot] = curvature;
  }

  METAMR_INLINE void accept(double value, bool is_exact_round) {
    if (!is_exact_round && m.anchor_is_inexact == 0) {
      team.assign(s.fallback, s.anchor);
      team.once([&] { *s.ceiling = m.objective + inexact_noise(); });
    }
    team.assign(s.anchor, s.point);
    team.assign(s.anchor_gradient, s.gradient);
    m.objective = value;
    m.has_anchor = 1;
    m.anchor_is_inexact = is_exact_round ? 0 : 1;
    m.rejections = 0;
    if (!is_exact_round) m.setbacks = std::fmax(m.setbacks - 0.1, 0.0);
  }

  /// An inexact round has not seen all rows at its point. One with a huge value may have a loss there from which no
  /// search finds its way down.
  METAMR_INLINE void fall_back(bool is_exact_round) {
    team.assign(s.anchor, s.fallback);
    try_next(s.anchor);
    m.objective = *s.ceiling - inexact_noise();
    m.anchor_is_inexact = is_exact_round ? 0 : 1;
    m.pairs = 0;
    m.setbacks += 3;  // or it might take the same way again and again
    m.whole_rounds = std::exp2(m.setbacks);
  }

  /// Sets the trial point, and returns whether it differs from the anchor once it is rounded.
  template <class Row>
  METAMR_INLINE bool try_next(const Row& point) {
    if (s.trial.floats.empty()) {
      team.assign(s.trial.doubles, point);
      return team.sum(abs(s.trial.doubles - s.anchor)) != 0;
    }
    team.assign(s.trial.floats, point);
    return team.sum(abs(cast<double>(s.trial.floats) - s.anchor)) != 0;
  }

  /// Leaves the inverse Hessian times the anchor's gradient in `s.gradient`, by the two-loop recursion.
  METAMR_INLINE void solve() {
    const View<double> q = s.gradient;
    const auto last = static_cast<Index>(m.pairs) - 1;
    const auto first = greater<Index>(last + 1 - lbfgs_pairs, 0);
    Pack<double, lbfgs_pairs> alphas;
    double factor = 1;
    team.assign(q, s.anchor_gradient);
    for (Index pair = last; pair >= first; --pair) {
      const Index i = pair % lbfgs_pairs;
      if (pair == last) factor = m.curvatures[i] / preconditioner.squared_length(team, s.gradient_changes[i]);
      alphas[i] = team.sum(s.steps[i] * q) / m.curvatures[i];
      team.assign(q, q - alphas[i] * s.gradient_changes[i]);
    }
    preconditioner.multiply(team, factor, q);
    for (Index pair = first; pair <= last; ++pair) {
      const Index i = pair % lbfgs_pairs;
      team.assign(q, q + (alphas[i] - team.sum(s.gradient_changes[i] * q) / m.curvatures[i]) * s.steps[i]);
    }
  }

  /// Returns the round's change.
  METAMR_INLINE double step_from_anchor() {
    for (bool is_done = false; !is_done; m.pairs = is_done ? m.pairs : 0) {
      solve();
      m.expected_fall = team.sum(s.anchor_gradient * s.gradient) / 2;
      is_done = m.pairs == 0 || (m.expected_fall >= 0 && is_finite(m.expected_fall));
    }
    const double size = std::fmax(std::fabs(m.objective), rounding * scale);
    const bool gains = try_next(s.anchor - s.gradient) && !(std::fabs(m.expected_fall) < least_fall);
    const double change = gains ? m.expected_fall / (size > 0 ? size : 1) : 0;
    const bool is_small = change <= tolerance;
    m.small_steps = !is_small ? 0 : m.anchor_is_inexact != 0 ? 1 : m.small_steps + 1;
    return is_small && m.small_steps < patience ? double{unsettled} : change;
  }

  /// `lowest` is where the slope is 0 on the way to the rejected point, if it changes evenly. Returns whether the line
  /// offers nothing, and the search starts afresh from the anchor.
  METAMR_INLINE bool backtrack(double lowest, Progress& progress) {
    if (m.anchor_is_inexact != 0) {
      try_next(s.anchor);
      m.has_anchor = 0;
      return false;
    }
    const double share = lowest > 0.5 ? 0.5 : lowest > 0.05 ? lowest : 0.05;
    const bool moves = try_next(s.anchor + share * (s.point - s.anchor));
    if (++m.rejections < most_rejections && moves) return false;
    if (m.expected_fall <= noise()) {
      progress.change = 0;
      return false;
    }
    progress.stalled = m.pairs == 0;
    if (!progress.stalled) m.pairs = m.rejections = 0;
    return !progress.stalled;
  }
};

}  // namespace metamr::detail
