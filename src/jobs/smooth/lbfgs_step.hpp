#pragma once

#include <cmath>

#include "jobs/smooth/preconditioner.hpp"
#include "metamr/core/expression.hpp"
#include "metamr/core/operations.hpp"
#include "metamr/iterate/loop.hpp"

namespace metamr::smooth {

inline constexpr int most_pairs = 10;

/// A search's scalars. The counts are doubles like the state around them, which a checkpoint saves.
struct Memory {
  double objective;  ///< at the anchor
  double has_anchor;
  double anchor_is_rough;  ///< it comes from a round that was not exact
  double expected_fall;
  double pairs;  ///< stored since the last restart; the latest `most_pairs` are kept
  double rejections;
  double small_steps;
  double setbacks;      ///< rough rounds that misled, less a tenth for each that did not
  double whole_rounds;  ///< still owed for them
  detail::Pack<double, most_pairs> curvatures;
};

template <class T>
struct SearchView {
  View<T> trial;  ///< where the map takes the next gradient
  View<double> point;
  View<double> gradient;
  View<double> anchor;  ///< the best point so far
  View<double> anchor_gradient;
  MatrixView<double> steps;
  MatrixView<double> bends;  ///< how the gradient changed along each step
  Memory* memory;
};

/// What a search knows of its objective beforehand.
struct Scales {
  Preconditioner preconditioner;
  double at_zero;   ///< about the objective's size there
  double rounding;  ///< of the map, relatively
};

/// One round of L-BFGS with a backtracking line search. `objective(team, sums, point, gradient, round)` writes the
/// gradient and returns the value. The totals are the map's sums, and then under Fsp or Async the sum of the points at
/// which the records were last mapped: the total gradient is, to first order, that at their mean. Where that misleads,
/// and to confirm convergence, it asks for whole passes.
template <class Objective>
struct LbfgsStep {
  Objective objective;
  Scales scales;
  double tolerance;

  template <class AnyTeam, class AnyTotals, class T>
  METAMR_HD Progress operator()(AnyTeam& team, const AnyTotals& totals, const SearchView<T>& s,
                                const Round& round) const {
    Memory m = *s.memory;
    const View<const double> sums = totals.value();
    const bool is_rough = !round.exact;
    if (round.share < 1) {
      team.assign(s.point,
                  sums.slice({sums.size() - s.point.size(), s.point.size()}) / static_cast<double>(round.records));
    } else {
      team.assign(s.point, s.trial);
    }
    const double value = objective(team, sums, s.point, s.gradient, round);
    const double slope = team.sum(s.anchor_gradient * (s.point - s.anchor));
    const double end_slope = team.sum(s.gradient * (s.point - s.anchor));
    const bool is_exact = !is_rough && m.anchor_is_rough == 0;

    Progress progress;
    if (m.has_anchor == 0 || has_fallen(value - m.objective, slope, end_slope, is_exact)) {
      if (m.has_anchor != 0 && end_slope > slope) remember(team, s, m, end_slope - slope);
      team.assign(s.anchor, s.point);
      team.assign(s.anchor_gradient, s.gradient);
      m.objective = value;
      m.has_anchor = 1;
      m.anchor_is_rough = is_rough ? 1 : 0;
      m.rejections = 0;
      if (is_rough) m.setbacks = std::fmax(m.setbacks - 0.1, 0.0);
      progress = step_from_anchor(team, s, m);
    } else {
      if (!is_exact) m.whole_rounds = std::exp2(m.setbacks++);
      progress = retreat(team, s, m, slope / (slope - end_slope));
    }
    progress.objective = m.objective;
    progress.needs_whole_pass = m.whole_rounds > 0 || m.small_steps > 0 || m.rejections > 0 || m.has_anchor == 0;
    m.whole_rounds = std::fmax(m.whole_rounds - 1, 0.0);
    team.once([&] { *s.memory = m; });
    return progress;
  }

 private:
  static constexpr int patience = 3;  // small steps in a row; one alone proves nothing
  static constexpr int most_rejections = 16;

  METAMR_INLINE double noise() const { return 16 * scales.rounding * scales.at_zero; }

  /// Where the values cannot show a fall, the slopes at both ends do.
  METAMR_INLINE bool has_fallen(double rise, double slope, double end_slope, bool is_exact) const {
    const double enough = std::fmin(1e-4 * slope, 0.0);
    if (!detail::is_finite(rise) || !detail::is_finite(end_slope)) return false;
    if (is_exact && rise <= enough) return true;
    return rise <= (is_exact ? noise() : scales.at_zero / 20) && (slope + end_slope) / 2 <= enough;
  }

  template <class AnyTeam, class T>
  METAMR_INLINE void remember(AnyTeam& team, const SearchView<T>& s, Memory& m, double curvature) const {
    const Index slot = static_cast<Index>(m.pairs++) % most_pairs;
    team.assign(s.steps[slot], s.point - s.anchor);
    team.assign(s.bends[slot], s.gradient - s.anchor_gradient);
    m.curvatures[slot] = curvature;
  }

  /// Leaves the inverse Hessian times the anchor's gradient in `s.gradient`, by the two-loop recursion.
  template <class AnyTeam, class T>
  METAMR_INLINE void solve(AnyTeam& team, const SearchView<T>& s, const Memory& m) const {
    const View<double> q = s.gradient;
    const auto last = static_cast<Index>(m.pairs) - 1;
    const auto first = detail::greater<Index>(last + 1 - most_pairs, 0);
    detail::Pack<double, most_pairs> alphas;
    double scale = 1;
    team.assign(q, s.anchor_gradient);
    for (Index pair = last; pair >= first; --pair) {
      const Index i = pair % most_pairs;
      if (pair == last) scale = m.curvatures[i] / scales.preconditioner.squared_length(team, s.bends[i]);
      alphas[i] = team.sum(s.steps[i] * q) / m.curvatures[i];
      team.assign(q, q - alphas[i] * s.bends[i]);
    }
    scales.preconditioner.multiply(team, scale, q);
    for (Index pair = first; pair <= last; ++pair) {
      const Index i = pair % most_pairs;
      team.assign(q, q + (alphas[i] - team.sum(s.bends[i] * q) / m.curvatures[i]) * s.steps[i]);
    }
  }

  template <class AnyTeam, class T>
  METAMR_HD Progress step_from_anchor(AnyTeam& team, const SearchView<T>& s, Memory& m) const {
    for (bool is_done = false; !is_done; m.pairs = is_done ? m.pairs : 0) {
      solve(team, s, m);
      m.expected_fall = team.sum(s.anchor_gradient * s.gradient) / 2;
      is_done = m.pairs == 0 || (m.expected_fall >= 0 && detail::is_finite(m.expected_fall));
    }
    team.assign(s.trial, s.anchor - s.gradient);
    const bool moves = team.sum(abs(cast<double>(s.trial) - s.anchor)) != 0;
    const double change = moves ? m.expected_fall / std::fmax(m.objective, scales.rounding * scales.at_zero) : 0;
    const bool is_small = change <= tolerance;
    m.small_steps = !is_small ? 0 : m.anchor_is_rough != 0 ? 1 : m.small_steps + 1;
    return {.change = is_small && m.small_steps < patience ? unsettled : change};
  }

  /// `lowest` is where the slope is 0 on the way to the rejected point, if it changes evenly.
  template <class AnyTeam, class T>
  METAMR_INLINE Progress retreat(AnyTeam& team, const SearchView<T>& s, Memory& m, double lowest) const {
    if (m.anchor_is_rough != 0) {
      team.assign(s.trial, s.anchor);
      m.has_anchor = 0;
      return {};
    }
    const double share = lowest > 0.5 ? 0.5 : lowest > 0.05 ? lowest : 0.05;
    team.assign(s.trial, s.anchor + share * (s.point - s.anchor));
    if (++m.rejections < most_rejections && team.sum(abs(cast<double>(s.trial) - s.anchor)) != 0) return {};
    if (m.expected_fall <= noise()) return {.change = 0};
    if (m.pairs == 0) return {.stalled = true};
    m.pairs = m.rejections = 0;
    return step_from_anchor(team, s, m);
  }
};

}  // namespace metamr::smooth
