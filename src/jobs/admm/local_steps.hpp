#pragma once

#include <cmath>

#include "metamr/core/expression.hpp"
#include "metamr/core/tuple.hpp"
#include "metamr/iterate/loop.hpp"

// The algebra of a shard's problem: to minimise its loss + dual·(x - anchor) + (rho/2)·Σ metric × (x - anchor)².
// Each step runs as one team.

namespace metamr::admm {

/// Of the gradient's length in a round. That starts in proportion to the last round's change, so errors die out.
inline constexpr double reduction = 0.1;
inline constexpr Index most_inner_rounds = 60;

/// What a round on the Gram matrix finds.
struct GramOutcome {
  bool is_solved = false;
  double loss = 0;  ///< at the anchor
  double rise = 0;  ///< from the new x to there
  Index steps = 0;
};

/// The distances and sizes are squared.
struct Scalars {
  double offset = 0;  ///< that scores have, for the vector that they are next taken of
  double drift = 0;   ///< from the last anchor to the new one
  double lag = 0;     ///< from the last x to that
  double gap = 0;     ///< and from the new x
  double dual_size = 0;
  double linear_rise = 0;  ///< what the loss would rise by from the new x to the anchor, if it were linear
  double gradient_size = 0;
  double residual_size = 0;       ///< in the search for a step
  double slope = 0;               ///< along the step
  double proximal_slope = 0;      ///< the part of that which is not the loss's
  double proximal_curvature = 0;  ///< and its curvature
  GramOutcome by_gram{};
};

/// Vectors have an entry for each of the shard's columns, and then one for the intercept.
struct Local {
  View<const Index> columns;
  View<const double> centre;
  View<const double> metric;
  View<const double> inverse;  ///< of the metric, or 0
  View<double> x;
  View<double> sent;  ///< the last contribution to the consensus
  View<double> anchor;
  double* sent_under;  ///< the rho of `sent`; 0 if there is none
  View<double> dual;   ///< unscaled, so that it outlasts a change of rho
  View<double> gradient;
  View<double> step;
  View<double> residual;
  View<double> direction;
  View<double> product;
  Scalars* scalars;
  double rho = 0;

  METAMR_INLINE Extent features() const { return {0, x.size() - 1}; }

  METAMR_HD void aim_at(auto& team, View<double> vector) const {
    const double offset = -team.sum(centre * vector);
    team.once([&] { scalars->offset = offset; });
  }

  /// Sets `to` to `rest` plus the rows' sums from the Product job, as if their features had been centred.
  METAMR_HD void add_sums(auto& team, View<double> to, const auto& totals, const auto& rest) const {
    team.assign(to, rest - totals[Part<1>{}] * centre);
    team.assign(to.slice(features()), to.slice(features()) + totals[Part<0>{}]);
  }

  /// Starts conjugate gradients from the gradient, and returns its size.
  METAMR_HD double begin_search(auto& team) const {
    team.assign(step, 0.0);
    team.assign(residual, -gradient);
    team.assign(direction, inverse * residual);
    return team.sum(residual * direction);
  }

  /// Takes the residual's size, and returns its next one: -1 if the product shows no curvature along the direction.
  METAMR_HD double conjugate_step(auto& team, double before) const {
    const double curvature = team.sum(direction * product);
    if (curvature <= 0) return -1;
    team.assign(step, step + before / curvature * direction);
    team.assign(residual, residual - before / curvature * product);
    const double size = team.sum(inverse * square(residual));
    team.assign(direction, inverse * residual + size / before * direction);
    return size;
  }
};

/// Takes the shard's part of the consensus z, and moves the dual by how far that is from what the shard asked for.
struct Anchor {
  Local local;
  const double* z;

  METAMR_HD void operator()(auto& team) const {
    const Local& l = local;
    const double last_rho = *l.sent_under;
    team.assign(l.step, each([all = z](Index column) { return all[column]; }, l.columns));
    const double drift = last_rho > 0 ? team.sum(l.metric * square(l.step - l.anchor)) : 0;
    team.assign(l.anchor, l.step);
    if (last_rho > 0) {
      team.assign(l.dual, l.sent - last_rho * l.metric * l.anchor);
    } else {
      team.assign(l.dual, 0.0);
      team.assign(l.x, l.anchor);
    }
    const double lag = team.sum(l.metric * square(l.x - l.anchor));
    const double dual_size = team.sum(l.inverse * square(l.dual));
    team.once([&] { *l.scalars = {.drift = drift, .lag = lag, .dual_size = dual_size}; });
    l.aim_at(team, l.anchor);
  }
};

/// Moves x by some of the step.
struct Advance {
  Local local;
  double length;

  METAMR_HD void operator()(auto& team) const {
    if (length != 0) team.assign(local.x, local.x + length * local.step);
    local.aim_at(team, local.x);
  }
};

/// From the sums of the rows' slopes.
template <class AnyTotals>
struct BeginSearch {
  Local local;
  AnyTotals totals;

  METAMR_HD void operator()(auto& team) const {
    const Local& l = local;
    l.add_sums(team, l.gradient, totals, l.dual + l.rho * l.metric * (l.x - l.anchor));
    const double size = l.begin_search(team);
    team.once([&] { l.scalars->gradient_size = l.scalars->residual_size = size; });
    l.aim_at(team, l.direction);
  }
};

/// The update of the search for a Newton step, by conjugate gradients. Its change is the share of the gradient's length
/// that is left.
struct ConjugateUpdate {
  METAMR_HD Progress operator()(auto& team, const auto& totals, const Local& l, const Round& /*round*/) const {
    const double before = l.scalars->residual_size;
    l.add_sums(team, l.product, totals, l.rho * l.metric * l.direction);
    const double size = l.conjugate_step(team, before);
    if (size < 0) return {.stalled = true};
    team.once([&] { l.scalars->residual_size = size; });
    l.aim_at(team, l.direction);
    return {.change = std::sqrt(size / l.scalars->gradient_size)};
  }
};

struct MeasureStep {
  Local local;

  METAMR_HD void operator()(auto& team) const {
    const Local& l = local;
    const double slope = team.sum(l.gradient * l.step);
    const double proximal_slope = team.sum((l.dual + l.rho * l.metric * (l.x - l.anchor)) * l.step);
    const double proximal_curvature = l.rho * team.sum(l.metric * square(l.step));
    team.once([&] {
      l.scalars->slope = slope;
      l.scalars->proximal_slope = proximal_slope;
      l.scalars->proximal_curvature = proximal_curvature;
    });
    l.aim_at(team, l.step);
  }
};

struct FinishRound {
  Local local;
  double relaxation;

  METAMR_HD void operator()(auto& team) const {
    const Local& l = local;
    team.assign(l.sent, l.dual + l.rho * l.metric * (l.anchor + relaxation * (l.x - l.anchor)));
    const double gap = team.sum(l.metric * square(l.x - l.anchor));
    const double linear_rise = team.sum(l.dual * (l.x - l.anchor)) + l.rho * gap;
    team.once([&] {
      l.scalars->linear_rise = linear_rise;
      l.scalars->gap = gap;
      *l.sent_under = l.rho;
    });
  }
};

}  // namespace metamr::admm
