#pragma once

#include <functional>
#include <utility>

#include "jobs/smooth/inspector.hpp"

namespace metamr::smooth {

/// Looks for what a search cannot see, and gets it by Newton's method in double precision: directions that a diagonal
/// scaling hides, and those that f32 arithmetic does not resolve.
class Finisher {
 public:
  /// `wish` is this rank's reason to stop, if it has one.
  Finisher(const Level& level, const Solver& solver, const Inspector& inspector, std::function<StopReason()> wish)
      : level_(level), solver_(solver), inspector_(inspector), wish_(std::move(wish)) {}

  /// Collective. Converged or stalled, unless a rank's wish comes first.
  StopReason finish(Point& point, Finding& finding);

 private:
  void widen_to_exact_values(const Point& point, Finding& finding);
  void couple_columns(const Point& point, Finding& finding);
  std::vector<double> hessian_times(const Point& point, const Finding& finding, const std::vector<double>& direction);
  bool is_real(const Point& point, const Finding& finding, const std::vector<double>& step, double fall,
               Index directions);
  void search_line(Point& point, Finding& finding) const;
  bool must_stop();

  const Level& level_;
  const Solver& solver_;
  const Inspector& inspector_;
  std::function<StopReason()> wish_;
  StopReason stop_ = StopReason::none;
  bool takes_values_as_exact_ = false;
  Index products_left_ = 1000;
};

}  // namespace metamr::smooth
