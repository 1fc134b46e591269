#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "jobs/smooth/inspector.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/jobs/column_moments.hpp"

namespace metamr::smooth {

/// Looks for what a search cannot see, and gets it by Newton's method in double precision: directions that a diagonal
/// scaling hides, and those that f32 arithmetic does not resolve.
class Finisher {
 public:
  /// `wish` is this rank's reason to stop, if it has one.
  Finisher(const Level& level, const Solver& solver, const Inspector& inspector, std::function<StopReason()> wish)
      : level_(level), solver_(solver), inspector_(inspector), wish_(std::move(wish)) {}

  /// Collective. Converged or stalled, unless a rank's wish comes first.
  StopReason finish(Point& point, Finding& finding) {
    const StopReason reason = take_newton_steps(point, finding);
    return reason != StopReason::converged || remove_common_part(point, finding) ? reason : StopReason::stalled;
  }

 private:
  StopReason take_newton_steps(Point& point, Finding& finding) {
    constexpr int most_steps = 60;
    const bool is_wide = finding.probe.detail == Detail::diagonal;
    for (int steps = 0;; ++steps) {
      const double acceptable = inspector_.acceptable(finding.objective);
      if (finding.objective <= acceptable) return StopReason::converged;  // no loss is below 0
      is_wide ? couple_columns(point, finding) : widen_to_exact_values(point, finding);
      if (stop_ != StopReason::none) return stop_;

      const double fall = finding.newton.fall;
      const StopReason verdict = fall <= acceptable ? StopReason::converged : StopReason::stalled;
      if (fall <= inspector_.negligible(finding.objective) || steps == most_steps) return verdict;
      const double before = finding.objective;
      search_line(point, finding);
      const bool has_gained = before - finding.objective > inspector_.negligible(before) / 16;
      if (!has_gained || (is_wide && (fall <= acceptable || products_left_ <= 0))) return verdict;
      if (must_stop()) return stop_;
      finding = inspector_.inspect(point, finding.objective);
      if (finding.separated) return StopReason::stalled;
    }
  }

  /// What a softmax's scores have in common only adds to the penalty, by an amount that blocks of the Hessian do not
  /// show. Returns whether it is gone: the digits that a huge cell needs may forbid that.
  bool remove_common_part(Point& point, Finding& finding) const {
    const Objective& f = solver_.objective;
    if (f.loss == Loss::squared || point.scores() == 1) return true;
    const ColumnMeans means{{point.values.data(), point.scores(), point.columns()}};
    std::vector<double>& step = finding.newton.step = std::vector<double>(point.values.size());
    for (Index i = 0; i < point.scores() * point.columns(); ++i)
      step[i] = i < means.size() ? -means[i] : step[i - means.size()];
    double fall = f.l2 > 0 ? f.l2 * dot(step, step) / 2 : 0;
    broadcast(level_, fall);
    if (fall <= inspector_.negligible(finding.objective)) return true;
    const double least = finding.objective - fall;
    inspector_.try_step(point, finding, 1);
    return finding.objective - least <= inspector_.acceptable(least);
  }

  static double dot(const std::vector<double>& a, const std::vector<double>& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  }

  static void add_scaled(std::vector<double>& to, double factor, const std::vector<double>& from) {
    for (std::size_t i = 0; i < to.size(); ++i) to[i] += factor * from[i];
  }

  /// The inverse of the least curvature that a fit allows for: the penalty's, or this share of each column's own.
  static Scaling flattest(Scaling scaling, double l2, double share) {
    for (std::size_t i = 0; i < scaling.means.size(); ++i) {
      double& inverse = scaling.diagonal[i];
      inverse = l2 > 0 ? std::min(inverse / share, 1 / l2) : inverse / share;
    }
    return scaling;
  }

  void widen_to_exact_values(const Point& point, Finding& finding) {
    Objective exact = solver_.objective;
    exact.rounding = rounding_of<double>;
    const Index blocks = blocks_of(exact.loss, point.scores());
    const bool has_full_rank = finding.newton.rank == blocks * (point.columns() + (exact.intercept ? 1 : 0));
    if (has_full_rank || exact.rounding == solver_.objective.rounding) return;
    NewtonStep newton =
        inspector_.step_from(exact, point, finding.probe, solver_.survey(point, finding.probe, finding.walls));
    const Index directions = (newton.rank - finding.newton.rank) * point.scores() / blocks;
    if (is_real(point, finding, newton.step, newton.fall - finding.newton.fall, directions))
      finding.newton = std::move(newton);
  }

  /// Conjugate gradients, until the residual could hide no gain even along the flattest direction. Rank 0's numbers
  /// count.
  void couple_columns(const Point& point, Finding& finding) {
    NewtonStep& newton = finding.newton;
    const double acceptable = inspector_.acceptable(finding.objective);
    const double least_share = std::clamp(1e8 * std::pow(inspector_.tolerance(), 2), 1e-16, 1.0);
    const Scaling bound = flattest(newton.scaling, solver_.objective.l2, least_share);
    const double unresolved = std::pow(8 * solver_.objective.rounding, 2);

    std::vector<double> residual = newton.descent;
    std::vector<double> direction = newton.scaling.times(residual);
    std::vector<double> step(direction.size());
    double squares = dot(residual, direction);
    double length = squares;  // of the direction, squared and scaled
    double fall = 0;
    double unresolved_fall = 0;
    NewtonStep clear;  // as far as the curvature stands well above that of the values' rounding
    bool is_clear = true;
    for (double gain = 0;;) {
      const bool is_enough = fall > acceptable && gain < 1e-4 * fall;
      bool ends = is_enough || products_left_ <= 0 || dot(residual, bound.times(residual)) / 2 <= acceptable;
      broadcast(level_, ends);
      if (ends || must_stop()) break;
      broadcast(level_, direction);
      const std::vector<double> product = hessian_times(point, finding, direction);
      const double curvature = dot(direction, product);
      ends = !(curvature > 1e-26 * length);
      broadcast(level_, ends);
      if (ends) break;
      const double rate = squares / curvature;
      gain = rate * squares / 2;
      fall += gain;
      unresolved_fall += curvature > unresolved * length ? 0 : gain;
      add_scaled(step, rate, direction);
      is_clear = is_clear && curvature > solver_.objective.rounding * length;
      if (is_clear) {
        clear.step = step;
        clear.fall = fall;
      }
      add_scaled(residual, -rate, product);
      std::vector<double> next = newton.scaling.times(residual);
      const double momentum = dot(residual, next) / squares;
      squares *= momentum;
      length = squares + momentum * momentum * length;
      add_scaled(next, momentum, direction);
      direction = std::move(next);
    }
    broadcast(level_, fall);
    broadcast(level_, unresolved_fall);
    broadcast(level_, clear.fall);
    broadcast(level_, step);
    // Any number of the columns may hold only rounding, and a few steps gather the gains of all.
    const Index directions = point.columns() * point.scores();
    const double doubtful = fall - clear.fall;
    if (unresolved_fall > doubtful / 2 && !is_real(point, finding, step, doubtful, directions)) {
      broadcast(level_, step = std::move(clear.step));
      fall = clear.fall;
    }
    if (fall == 0) return;
    newton.step = std::move(step);
    newton.fall = fall;
  }

  std::vector<double> hessian_times(const Point& point, const Finding& finding, const std::vector<double>& direction) {
    --products_left_;
    Probe probe = finding.probe;
    probe.detail = Detail::product;
    std::vector<double> both = finding.walls;
    both.insert(both.end(), direction.begin(), direction.end());
    Survey sums = solver_.survey(point, probe, both);
    std::vector<double> product = std::move(sums.gradient);
    const std::size_t coefficients = product.size() - point.scores();
    for (std::size_t i = 0; i < product.size(); ++i)
      product[i] = product[i] / sums.weight() + (i < coefficients ? solver_.objective.l2 * direction[i] : 0);
    return product;
  }

  /// Columns that depend on each other but for their rounding offer each direction a gain by chance, which is no fit.
  /// Theirs is a real difference if it gains more than that, or shows in rows whose own values are small.
  bool is_real(const Point& point, const Finding& finding, const std::vector<double>& step, double fall,
               Index directions) {
    const Objective& f = solver_.objective;
    const double variance = f.loss == Loss::squared ? 2 * finding.objective / static_cast<double>(point.scores()) : 1;
    const double by_chance = (8 + static_cast<double>(directions)) * variance / static_cast<double>(solver_.rows);
    if (fall <= inspector_.acceptable(finding.objective)) return takes_values_as_exact_;
    const Probe probe{.loss = f.loss, .rounding = f.rounding};
    takes_values_as_exact_ =
        takes_values_as_exact_ || fall > by_chance || solver_.survey(point, probe, step).resolved_share > 0.5;
    return takes_values_as_exact_;
  }

  /// Each score's block leaves out how the classes move together, so a whole step can go twice as far as it should.
  void search_line(Point& point, Finding& finding) const {
    constexpr int most_halvings = 20;
    Point end = point;
    const double fall = finding.newton.fall;
    const double bend = inspector_.move(end, finding.newton.step, 1) - finding.objective + 2 * fall;
    double share = bend > 0 ? std::clamp(fall / bend, 0.1, 2.0) : 1;
    for (int n = 0; n < most_halvings && !inspector_.try_step(point, finding, share); ++n) share /= 2;
  }

  bool must_stop() {
    stop_ = std::max(stop_, std::ranges::max(all_gather(level_, wish_())));
    return stop_ != StopReason::none;
  }

  const Level& level_;
  const Solver& solver_;
  const Inspector& inspector_;
  std::function<StopReason()> wish_;
  StopReason stop_ = StopReason::none;
  bool takes_values_as_exact_ = false;
  Index products_left_ = 1000;
};

}  // namespace metamr::smooth
