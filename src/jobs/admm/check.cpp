#include "jobs/admm/check.hpp"

#include <algorithm>
#include <cmath>

#include "jobs/admm/point.hpp"

namespace metamr::admm {
namespace {

/// Newton steps down to rounding, and then up to `multiplier_steps` past kinks. Returns whether it took any of those.
bool descend_fully(Point& point, double allowed, Index multiplier_steps) {
  constexpr int most_newton_steps = 60;
  constexpr Index most_multiplier_steps = 300;
  point.survey();
  for (int steps = 0; steps < most_newton_steps && !point.is_separable() && point.mean_curvature() > 0; ++steps) {
    if (point.descend(epsilon * std::abs(point.value().total())).gained == 0) break;
    point.survey();
  }
  Index steps = 0;
  for (; steps < std::min(multiplier_steps, most_multiplier_steps) && point.follow_slopes(1e-8 * allowed); ++steps)
    point.survey();
  return steps > 0;
}

}  // namespace

Verdict check_optimum(Objective& objective, const Scales& scales, Vector model, const CheckOptions& options) {
  Vector w;
  for (const Index column : objective.columns()) w.push_back(model[column]);
  // A flat column's coefficient is as good as a part of the intercept.
  double flat_part = 0;
  for (std::size_t j = 0; j + 1 < model.size(); ++j)
    flat_part += scales.unscale[j] > 0 ? 0 : scales.centre[j] * model[j];
  w.back() += flat_part;
  Point point{objective, std::move(w), options};
  const Value first = point.value();
  Verdict verdict{.is_separable = point.is_separable(), .objective = first.total()};
  if (verdict.is_separable || options.occasion == Occasion::none) return verdict;

  point.survey();
  if (!(point.mean_curvature() > 0)) {
    // No row has a slope, so the loss has nothing to hide.
    verdict.is_optimal = true;
    return verdict;
  }
  verdict.allowed = point.allowed(scales);
  const double seen = point.coordinate_gain(scales);
  const double by_coordinates = point.coordinate_gain();
  const Descent descent = point.descend(verdict.allowed / 4);
  const bool has_kinks = objective.problem().terms.has_kinks;
  const bool is_settled = options.occasion == Occasion::settled;
  verdict.gap = std::max(by_coordinates, descent.gained);
  const bool is_unseen =
      std::max(verdict.gap, has_kinks ? descent.promised : 0) > std::max(mismatch * seen, verdict.allowed);
  if (has_kinks) {
    // Kinks can block a step that leads the right way, so its promise counts. Slopes that move are no subgradients yet.
    const double slopes_moving = std::sqrt(first.loss.moved) / first.loss.total_slope;
    verdict.gap = std::max({verdict.gap, descent.promised, std::abs(first.total()) * slopes_moving / 100});
  }
  verdict.is_optimal = verdict.gap <= verdict.allowed;
  // A slow loop is left to what it can see, but Newton steps end its creeping along a smooth loss's tail.
  const bool is_hidden = is_settled ? !verdict.is_optimal : is_unseen;
  const bool creeps = verdict.is_optimal && !is_settled && !has_kinks;
  verdict.may_rest = has_kinks && !is_hidden && !verdict.is_optimal;
  if (!is_hidden && !creeps) return verdict;

  const bool has_settled = descend_fully(point, verdict.allowed, has_kinks && is_unseen ? 100 + options.rounds / 4 : 0);
  verdict.objective = point.value().total();
  verdict.is_separable = point.is_separable();
  if (is_hidden && !verdict.is_separable) verdict.scales = point.better_scales(scales);
  verdict.mends = !verdict.scales.empty() || has_settled || verdict.objective < first.total();
  verdict.curvature = point.mean_curvature();
  verdict.penalty_change = point.value().penalty - first.penalty;
  for (std::size_t j = 0; j < objective.columns().size(); ++j) model[objective.columns()[j]] = point.model()[j];
  model.back() -= flat_part;
  verdict.model = std::move(model);
  return verdict;
}

}  // namespace metamr::admm
