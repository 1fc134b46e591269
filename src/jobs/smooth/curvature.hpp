#pragma once

#include <vector>

#include "jobs/smooth/survey.hpp"

namespace metamr::smooth {

/// A weighted mean loss of a linear model plus (l2/2)·‖w‖².
struct Objective {
  Loss loss;
  double l2;
  bool intercept;
  double rounding;  ///< of the data's type
};

/// The parts of a Preconditioner, in host memory.
struct Scaling {
  std::vector<double> diagonal;
  std::vector<double> means;
  std::vector<double> factors;

  /// Zeros, of the sizes that `newton_step` gives.
  static Scaling for_point(const Point& point, Loss loss);

  /// Local. The preconditioner times a vector that is like a point's values.
  std::vector<double> times(const std::vector<double>& values) const;
};

/// A sketch where its factors cost little.
Detail detail_for(const Point& point, Loss loss);

/// From the quadratic that a survey finds about its point. Directions in which the features vary only within their
/// type's rounding are left out.
struct NewtonStep {
  Scaling scaling;
  std::vector<double> variances{};  ///< about `scaling.means`; infinite for a score without curvature
  std::vector<double> step{};       ///< to the minimum
  std::vector<double> descent{};    ///< the negative gradient
  double fall = 0;                  ///< of the objective, on the way there
  Index rank = 0;                   ///< of all blocks together
};

/// Local.
NewtonStep newton_step(const Objective& objective, const Point& point, const Probe& probe, const Survey& sums);

}  // namespace metamr::smooth
