#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <optional>

#include "jobs/algebra/dense.hpp"
#include "jobs/smooth/converge.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/iterate/deadline.hpp"

namespace metamr::smooth {

/// What surveys find about a point. It is the same on all ranks.
struct Finding {
  double objective = 0;
  NewtonStep newton{};
  Probe probe{};  ///< that found the step
  bool has_no_misses = false;
  std::vector<double> walls{};  ///< the step that told it which settled rows hold back
  bool separable = false;       ///< in some direction the loss only fades, so there is no optimum
  bool separated = false;       ///< and the point classifies every row already
};

/// What the curvature of only some rows may be used for. The gradient is always that of all.
enum class Sample : std::uint8_t {
  none,
  bounds,     ///< It overstates the fall, so where even that is negligible, it proves an optimum.
  estimates,  ///< Raised to stand for all rows, it scales a search. Its fall proves nothing.
};

/// Judges the points that searches end at. All calls are collective. Once a Deadline has passed they take few more
/// surveys, and what they find is of no use.
class Inspector {
 public:
  Inspector(const Level& level, const Solver& solver, double tolerance)
      : level_(level), solver_(solver), tolerance_(tolerance) {}

  /// `objective` is about the point's. The point gets new centres where it needs them, and stays the same model.
  Finding inspect(Point& point, double objective, Sample sample = Sample::none) const {
    const Objective& f = solver_.objective;
    Probe probe{f.loss, detail_for(point, f.loss)};
    if (f.loss == Loss::logistic) {
      // A row whose curvature rules a column offers a fall of about half its loss. So it must count as settled well
      // before that is negligible.
      const double share = negligible(objective) / objective;
      const double most = std::max(1e-3, std::sqrt(share)) / static_cast<double>(point.scores());
      probe.settled_below = objective * std::min(32 * share * static_cast<double>(solver_.rows), most);
    }
    if (std::optional<Finding> found = glance(point, objective, probe, sample)) {
      if (f.loss == Loss::squared || f.l2 > 0 || !(found->has_no_misses || parts_classes(point)))
        return std::move(*found);
    }
    Finding finding = measure(point, probe);
    if (f.loss == Loss::squared || must_stop(level_)) return finding;

    if (f.l2 == 0) {
      finding.separable = finding.separated = finding.has_no_misses && finding.objective < 0.999 * std::numbers::ln2;
      if (finding.separated) return finding;
      const Index most = point.scores() * (point.columns() + (f.intercept ? 1 : 0));
      finding.separable = parts_classes(point) || (finding.newton.rank < most && only_fades(point, probe));
    }

    // So far each settled row has counted by its tangent, which is safe but asks too much where one holds a coefficient
    // back. The step without them tells which do, and the step with those tells which still do.
    constexpr int most_passes = 6;
    const double small = negligible(finding.objective);
    if (finding.newton.fall <= small) return finding;
    Finding relaxed = finding;
    relaxed.probe.relaxes = true;
    for (int pass = 0; pass < most_passes && (pass > 1 || relaxed.newton.fall > small) && !must_stop(level_); ++pass) {
      const double before = relaxed.newton.fall;
      if (pass > 0) relaxed.walls = std::move(relaxed.newton.step);
      relaxed.newton = step_from(f, point, relaxed.probe, solver_.survey(point, relaxed.probe, relaxed.walls));
      if (pass > 0 && std::abs(relaxed.newton.fall - before) <= small + before / 1000) break;
    }
    if (relaxed.newton.fall < finding.newton.fall) finding = std::move(relaxed);
    return finding;
  }

  /// As `inspect`, but for a scaling alone, which takes one survey. All rows count, so the fall proves nothing.
  Finding scale(Point& point, double objective, Sample sample) const {
    const Probe probe{solver_.objective.loss, detail_for(point, solver_.objective.loss)};
    std::optional<Finding> found = glance(point, objective, probe, sample);
    return found ? std::move(*found) : measure(point, probe);
  }

  /// Prepares the point for a search. It goes along the step up to the rows that will hold a coefficient back, which a
  /// search would find only slowly. Then it goes a little further, so that rows that settle no longer rule the
  /// gradient.
  void advance(Point& point, Finding& finding) const {
    const Objective& f = solver_.objective;
    if (f.loss == Loss::squared) return;
    constexpr int most_rows = 8;
    for (int rows = 0; rows < most_rows && !must_stop(level_); ++rows) {
      const double reach = solver_.survey(point, {f.loss}, finding.newton.step).reach;
      if (reach >= 1 || !try_step(point, finding, reach)) break;
      finding = inspect(point, finding.objective);
    }
    try_step(point, finding, 1e-3);
  }

  double tolerance() const { return tolerance_; }

  /// The fall of the objective that is not worth another search.
  double negligible(double objective) const { return allowance(objective, 1); }

  /// The fall that may remain in a converged fit, if no search can get it.
  double acceptable(double objective) const { return allowance(objective, 1e4); }

  /// Adds a share of the step, and returns the objective there.
  double move(Point& point, const std::vector<double>& step, double share) const {
    for (std::size_t i = 0; i < step.size(); ++i) point.values[i] += share * step[i];
    broadcast(level_, point.values);
    return objective_of(point, solver_.survey(point, {solver_.objective.loss}, {}));
  }

  /// Takes this share of the finding's step, unless that is worse.
  bool try_step(Point& point, Finding& finding, double share) const {
    Point moved = point;
    const double objective = move(moved, finding.newton.step, share);
    if (!(objective <= finding.objective * (1 + 1e-13))) return false;
    point = std::move(moved);
    finding.objective = objective;
    return true;
  }

  /// Rank 0 decides for all, as processors may round the algebra differently.
  NewtonStep step_from(const Objective& objective, const Point& point, const Probe& probe, const Survey& sums) const {
    NewtonStep newton;
    level_.together([&] {
      const algebra::BlasThreads threads{1};
      if (level_.rank() == 0) newton = newton_step(objective, point, probe, sums);
    });
    for (auto* values : {&newton.scaling.diagonal, &newton.scaling.means, &newton.scaling.factors, &newton.variances,
                         &newton.step, &newton.descent}) {
      broadcast(level_, *values);
    }
    broadcast(level_, newton.fall);
    broadcast(level_, newton.rank);
    return newton;
  }

 private:
  Finding survey(const Point& point, const Probe& probe) const {
    const Survey sums = solver_.survey(point, probe, {});
    return {objective_of(point, sums), step_from(solver_.objective, point, probe, sums), probe, sums.misses == 0};
  }

  /// A finding from all rows.
  Finding measure(Point& point, const Probe& probe) const {
    constexpr int most_centrings = 4;  // each gains 16 digits
    for (int centrings = 0;; ++centrings) {
      Finding finding = survey(point, probe);
      if (centrings == most_centrings || must_stop(level_) || !recentre(point, finding.newton)) return finding;
    }
  }

  /// A finding from a sample. Nothing if the rows are few, or if the sample leaves some direction without curvature.
  std::optional<Finding> glance(const Point& point, double objective, Probe probe, Sample sample) const {
    constexpr Index rows_per_column = 128;
    constexpr Index least_saving = 4;
    constexpr Index most_saving = 32;  // as a bound is up to so many times too large
    const Objective& f = solver_.objective;
    const Index saving = std::min(solver_.rows / (rows_per_column * (point.columns() + 8)), most_saving);
    if (sample == Sample::none || probe.detail != Detail::sketch || saving < least_saving) return {};
    const double usual_curvature =
        f.loss == Loss::squared ? 1 : std::min(objective / 2 / static_cast<double>(point.scores()), 0.25);
    probe.sampled_below = static_cast<double>(saving) * usual_curvature;
    probe.raises_sample = sample == Sample::estimates;

    Finding finding = survey(point, probe);
    const Index full_rank = blocks_of(f.loss, point.scores()) * (point.columns() + (f.intercept ? 1 : 0));
    const double most_fall = sample == Sample::bounds ? negligible(finding.objective) : finding.objective;
    if (finding.newton.rank < full_rank || !(finding.newton.fall <= most_fall)) return {};
    return finding;
  }

  double allowance(double objective, double factor) const {
    const double unresolved = std::max(std::pow(4 * solver_.objective.rounding, 2), 1e-24) * solver_.at_zero;
    return std::max(10 * tolerance_, factor * 1e-10) * objective + factor * unresolved;
  }

  double objective_of(const Point& point, const Survey& sums) const {
    const auto w = point.values.begin();
    const double l2 = solver_.objective.l2;
    const double penalty = l2 > 0 ? l2 * std::inner_product(w, w + point.scores() * point.columns(), w, 0.0) / 2 : 0;
    double objective = sums.loss / sums.weight() + penalty;
    broadcast(level_, objective);
    return objective;
  }

  /// The scores share a centre, so it serves the one whose rows lie closest together.
  bool recentre(Point& point, const NewtonStep& newton) const {
    constexpr double far = 100;  // standard deviations
    const Index d = point.columns();
    const Index scores = point.scores();
    const auto looseness = [&](Index i) { return newton.variances[i] > 0 ? newton.variances[i] : 1e300; };
    bool has_moved = false;
    for (Index j = 0; solver_.centre_near && j < d; ++j) {
      Index tightest = j;
      for (Index i = j; i < scores * d; i += d) tightest = looseness(i) < looseness(tightest) ? i : tightest;
      const double mean = newton.scaling.means[tightest];
      if (std::abs(mean) <= far * std::sqrt(newton.variances[tightest])) continue;
      const double centre = solver_.centre_near(j, point.centre[j] + mean);
      for (Index t = 0; t < scores; ++t)
        point.values[scores * d + t] += point.values[t * d + j] * (centre - point.centre[j]);
      has_moved = has_moved || centre != point.centre[j];
      point.centre[j] = centre;
    }
    return has_moved;
  }

  /// A gap between the classes' ranges of some score proves that those on its two sides can be separated.
  bool parts_classes(const Point& point) const {
    constexpr Index most_classes = 256;
    const Index k = point.scores();
    if (k == 1 || k > most_classes) return false;
    const std::vector<double> ends = solver_.survey(point, {.detail = Detail::ranges}, {}).ranges;
    for (Index j = 0; j < k; ++j) {
      std::vector<std::pair<double, double>> ranges;
      for (Index own = 0; own < k; ++own) {
        const double low = -ends[(2 * own + 1) * k + j];
        if (const double high = ends[2 * own * k + j]; low <= high) ranges.emplace_back(low, high);
      }
      std::ranges::sort(ranges);
      double reached = ranges.front().second;
      for (const auto& [low, high] : ranges) {
        if (low > reached + 1 && (solver_.objective.intercept || (reached < 0 && low > 0))) return true;
        reached = std::max(reached, high);
      }
    }
    return false;
  }

  /// Where the loss only fades, Newton's step widens the margins by about 1 each time, and does nothing else.
  bool only_fades(const Point& point, const Probe& probe) const {
    const Probe all_rows{probe.loss, probe.detail};
    const NewtonStep newton = step_from(solver_.objective, point, all_rows, solver_.survey(point, all_rows, {}));
    const Survey sums = solver_.survey(point, {probe.loss, Detail::none, probe.settled_below}, newton.step);
    return sums.most_gained > 0.1 && sums.most_lost < sums.most_gained / 100;
  }

  const Level& level_;
  const Solver& solver_;
  double tolerance_;
};

}  // namespace metamr::smooth
