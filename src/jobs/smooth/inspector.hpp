#pragma once

#include "jobs/smooth/converge.hpp"

namespace metamr::smooth {

/// What surveys find about a point. It is the same on all ranks.
struct Finding {
  double objective = 0;
  NewtonStep newton{};
  Probe probe{};                ///< that found the step
  std::vector<double> walls{};  ///< the step that told it which settled rows hold back
  bool separable = false;       ///< in some direction the loss only fades, so there is no optimum
  bool separated = false;       ///< and the point classifies every row already
};

/// Judges the points that searches end at. All calls are collective.
class Inspector {
 public:
  Inspector(const Level& level, const Solver& solver, double tolerance)
      : level_(level), solver_(solver), tolerance_(tolerance) {}

  /// `objective` is about the point's. The point gets new centres where it needs them, and stays the same model.
  Finding inspect(Point& point, double objective) const;

  /// Prepares the point for a search. It goes along the step up to the rows that will hold a coefficient back, which a
  /// search would find only slowly. Then it goes a little further, so that rows that settle no longer rule the
  /// gradient.
  void advance(Point& point, Finding& finding) const;

  double tolerance() const { return tolerance_; }

  /// The fall of the objective that is not worth another search.
  double negligible(double objective) const { return allowance(objective, 1); }

  /// The fall that may remain in a converged fit, if no search can get it.
  double acceptable(double objective) const { return allowance(objective, 1e4); }

  /// Adds a share of the step, and returns the objective there.
  double move(Point& point, const std::vector<double>& step, double share) const;

  /// Takes this share of the finding's step, unless that is worse.
  bool try_step(Point& point, Finding& finding, double share) const;

  NewtonStep step_from(const Objective& objective, const Point& point, const Probe& probe, const Survey& sums) const;

 private:
  double allowance(double objective, double factor) const;
  double objective_of(const Point& point, const Survey& sums) const;
  bool recentre(Point& point, const NewtonStep& newton) const;
  bool parts_classes(const Point& point) const;
  bool only_fades(const Point& point, const Probe& probe) const;

  const Level& level_;
  const Solver& solver_;
  double tolerance_;
};

}  // namespace metamr::smooth
