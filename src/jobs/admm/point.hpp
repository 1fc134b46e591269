#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "jobs/admm/check.hpp"
#include "metamr/iterate/deadline.hpp"

namespace metamr::admm {

inline constexpr double epsilon = std::numeric_limits<double>::epsilon();
inline constexpr double mismatch = 100;  // between two curvatures, that ADMM is slowed by

inline double squared(double value) { return value * value; }
inline double dot(const Vector& a, const Vector& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

/// A change of the centred coefficients, and what it would gain if the objective were quadratic.
struct Step {
  Vector change;
  double gain = 0;
};

struct Descent {
  double promised;  ///< by a Newton step
  double gained;
};

/// A model, with the objective's shape around it, and the steps downhill from it. Its calls are collective.
class Point {
 public:
  Point(Objective& objective, Vector w, const CheckOptions& options)
      : objective_(objective), options_(options), w_(std::move(w)), value_(objective.move_to(w_)) {}

  const Vector& model() const { return w_; }
  const Value& value() const { return value_; }
  double mean_curvature() const { return at_.mean_curvature(); }
  bool is_separable() const { return objective_.problem().terms.can_separate && value_.loss.misses == 0; }

  /// Must come before the calls below, and again after a move.
  void differentiate() {
    at_ = objective_.derivatives(value_);
    penalty_ = objective_.prox(w_, {});
    const Step active = coordinate_steps(at_.active_gradient, [&](std::size_t j) { return at_.active_curvature[j]; });
    is_released_.assign(size(), false);
    for (std::size_t j = 0; j + 1 < size(); ++j)
      is_released_[j] = is_mostly_saturated(j) && !is_flat(j) && active.change[j] * at_.saturated_side[j] < 0;
  }

  /// The most that the objective may be above its least value.
  double allowed(const Scales& scales) const {
    double spread = 0;  // of the scores
    double terms = std::abs(w_.back());
    for (std::size_t j = 0; j + 1 < size(); ++j) {
      spread += squared(w_[j]) * at_.curvature(j) / mean_curvature();
      terms += std::abs(w_[j]) * std::sqrt(at_.mean_square(j));
    }
    // The second leaves out what rows add that are far out on a straight piece of the loss.
    const double scale =
        std::min(std::abs(value_.total()), squared(at_.typical.slope) / mean_curvature() + std::abs(value_.penalty));
    const double absolute = 10 * options_.absolute_tolerance * std::min(scales.target_scale, std::sqrt(spread));
    const double rounding = 4 * epsilon * terms;
    return std::max(options_.tolerance, 1e-12) * scale + at_.typical.slope * rounding +
           mean_curvature() * squared(absolute + rounding);
  }

  /// The gain from moving each coefficient alone.
  double coordinate_gain() const {
    return coordinate_steps(at_.gradient, [&](std::size_t j) { return curvature_ahead(j); }).gain;
  }

  /// The same as it looks to ADMM.
  double coordinate_gain(const Scales& scales) const {
    const auto assumed = [&](std::size_t j) {
      return std::max(mean_curvature(), options_.rho) * mean_square_in(scales, j);
    };
    return coordinate_steps(at_.gradient, assumed).gain;
  }

  /// Goes downhill, unless that promises less than `least`.
  Descent descend(double least) {
    const Step release =
        coordinate_steps(at_.gradient, [&](std::size_t j) { return is_released_[j] ? at_.active_curvature[j] : 0; });
    const double noise = epsilon * std::abs(value_.total());
    const Step newton = newton_step(least);
    if (must_stop(objective_.problem().level)) return {0, 0};
    const double gain = release.gain > least ? search_line(release, noise) : 0;
    return {newton.gain, gain > 0 ? gain : search_line(newton, std::max(least, noise))};
  }

  /// For a loss with kinks, a step of the method of multipliers. Returns whether it has moved by a fair part of that.
  bool follow_slopes(double least) {
    constexpr int most_trials = 12;
    const Step step = newton_step(least);
    if (must_stop(objective_.problem().level)) return false;
    const Vector change = uncentred(step.change, at_.centre);
    const Vector start = w_;
    bool has_moved = step.gain == 0;
    double length = 1;
    for (int trial = 0; trial < most_trials && !has_moved; ++trial, length /= 2) {
      for (std::size_t j = 0; j < size(); ++j) w_[j] = start[j] + length * change[j];
      objective_.move_to(w_);
      double slope = dot(objective_.gradient(at_.centre), step.change);
      const std::vector<detail::ProxTrial> penalty = objective_.prox(w_, {});
      for (std::size_t j = 0; j < size(); ++j) slope += penalty[j].slope * step.change[j];
      has_moved = slope <= step.gain;
    }
    if (has_moved) {
      objective_.problem().shard.settle();
    } else {
      w_ = start;
    }
    value_ = objective_.move_to(w_);
    return has_moved && (step.gain > least || value_.loss.moved > least);
  }

  /// For the columns whose scale is far from their curvature. One that saturated rows hold in place stays stiff.
  std::vector<ColumnScale> better_scales(const Scales& scales) const {
    std::vector<ColumnScale> better;
    for (std::size_t j = 0; j + 1 < size(); ++j) {
      const Index column = objective_.columns()[j];
      const double actual = curvature_ahead(j) / mean_curvature();
      const double assumed = mean_square_in(scales, j);
      const bool is_held = is_mostly_saturated(j) && !is_released_[j];
      const bool is_too_stiff = assumed > mismatch * actual && !is_held && !is_flat(j);
      if (std::isnormal(actual) && (is_too_stiff || actual > mismatch * assumed))
        better.push_back({static_cast<double>(column), at_.centre[j], actual});
    }
    return better;
  }

 private:
  std::size_t size() const { return w_.size(); }
  bool is_mostly_saturated(std::size_t j) const { return at_.saturated_curvature[j] > at_.active_curvature[j]; }

  /// Among the active rows.
  bool is_flat(std::size_t j) const {
    return at_.active_curvature[j] <= squared(1e-13 * at_.centre[j]) * mean_curvature();
  }

  double curvature_ahead(std::size_t j) const { return is_released_[j] ? at_.active_curvature[j] : at_.curvature(j); }

  double mean_square_in(const Scales& scales, std::size_t j) const {
    const double unscale = scales.unscale[objective_.columns()[j]];
    return unscale > 0 ? 1 / squared(unscale) : 0;
  }

  /// A proximal Newton step for each coefficient alone; none where its curvature is 0.
  template <class Curvature>
  Step coordinate_steps(const Vector& gradient, const Curvature& curvature_of) const {
    Vector lengths(size());
    Step step{w_};
    for (std::size_t j = 0; j < size(); ++j) {
      const bool may_move =
          std::isnormal(curvature_of(j)) && (j + 1 < size() || objective_.problem().scaling.intercept);
      lengths[j] = may_move ? 1 / curvature_of(j) : 0;
      step.change[j] -= lengths[j] * gradient[j];
    }
    const std::vector<detail::ProxTrial> ends = objective_.prox(step.change, lengths);
    for (std::size_t j = 0; j < size(); ++j) {
      step.change[j] = lengths[j] > 0 ? ends[j].w - w_[j] : 0;
      step.gain += squared(step.change[j]) * (curvature_of(j) + ends[j].curvature) / 2;
    }
    return step;
  }

  /// By conjugate gradients, for the coefficients that the penalty leaves free.
  Step newton_step(double least) {
    std::vector<bool> is_free(size());
    Vector residual(size());
    Vector ridge(size());
    Vector inverse(size());
    double noise = 0;  // of the residual's size. Beyond it, rounding would steer the step where columns are alike
    for (std::size_t j = 0; j < size(); ++j) {
      is_free[j] = penalty_[j].is_free && std::isnormal(at_.curvature(j));
      if (!is_free[j]) continue;
      residual[j] = -at_.gradient[j] - penalty_[j].slope;
      ridge[j] = penalty_[j].curvature + 1e-24 * mean_curvature() * at_.mean_square(j);
      inverse[j] = 1 / (at_.curvature(j) + ridge[j]);
      noise += squared(1e-14 * at_.typical.slope) * at_.mean_square(j) * inverse[j];
    }
    const Index free = std::max<Index>(std::ranges::count(is_free, true), 1);
    const Index most_rounds = std::min({Index{200}, 50 + options_.rounds, 1 + 100'000 / free});
    const std::size_t tied = size() - (objective_.problem().scaling.centres ? 1 : 0);

    Step step{Vector(size())};
    Vector direction(size());
    double last_size = 1;
    for (Index round = 0; round < most_rounds; ++round) {
      double residual_size = 0;
      double most_left = 0;  // to gain. The centring parts the intercept from the rest
      for (std::size_t j = 0; j < size(); ++j) {
        residual_size += inverse[j] * squared(residual[j]);
        if (is_free[j]) most_left += squared(residual[j]) * (j < tied ? 1 / ridge[j] : inverse[j]);
      }
      if (residual_size <= noise || most_left <= least) break;
      if (must_stop(objective_.problem().level)) break;
      for (std::size_t j = 0; j < size(); ++j)
        direction[j] = inverse[j] * residual[j] + residual_size / last_size * direction[j];
      Vector product = objective_.hessian_times(at_, direction, is_free);
      for (std::size_t j = 0; j < size(); ++j) product[j] += ridge[j] * direction[j];
      const double length = residual_size / dot(direction, product);
      if (!(length > 0 && std::isfinite(length))) break;
      for (std::size_t j = 0; j < size(); ++j) {
        step.change[j] += length * direction[j];
        residual[j] -= length * product[j];
      }
      step.gain += length * residual_size / 2;
      last_size = residual_size;
    }
    return step;
  }

  /// Shortens the step while that helps, and while it could gain `least`. Returns the true gain.
  double search_line(const Step& step, double least) {
    constexpr int most_trials = 40;
    const Vector change = uncentred(step.change, at_.centre);
    const Vector start = w_;
    const double before = value_.total();
    int trials = 0;
    for (; trials < most_trials && std::ldexp(step.gain, -2 * trials) > least; ++trials) {
      const double length = std::ldexp(1.0, -2 * trials);
      Vector w = start;
      for (std::size_t j = 0; j < size(); ++j) w[j] += length * change[j];
      const Value value = objective_.move_to(w);
      if (value.total() < value_.total()) {
        w_ = std::move(w);
        value_ = value;
        if (before - value.total() >= length * step.gain / 2) return before - value.total();
      } else if (value_.total() < before) {
        break;
      }
    }
    if (trials > 0) objective_.move_to(w_);
    return before - value_.total();
  }

  Objective& objective_;
  const CheckOptions& options_;
  Vector w_;
  Value value_;
  Derivatives at_;
  std::vector<detail::ProxTrial> penalty_;
  std::vector<bool> is_released_;  ///< saturated rows have most of its curvature, and the others pull it away from them
};

}  // namespace metamr::admm
