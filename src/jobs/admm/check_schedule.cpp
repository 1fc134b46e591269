#include "jobs/admm/check_schedule.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace metamr::admm {

void CheckSchedule::note(double change, double share) {
  has_passed = 0;
  clock += share;
  least_change = std::min(least_change, change);
  if (clock >= window_end && least_change < earlier_change / 10) begin_window(window);
}

Occasion CheckSchedule::occasion(bool is_settled) const {
  if (is_paused()) return Occasion::none;
  if (is_settled) return Occasion::settled;
  return clock >= window_end ? Occasion::slow : Occasion::none;
}

void CheckSchedule::record(Occasion occasion, const Verdict& verdict, double tolerance) {
  if (occasion == Occasion::none) return;
  const double least_gain = std::max(verdict.allowed / 100, std::min(verdict.gap, std::abs(verdict.objective)) / 1e4);
  const bool has_progress = verdict.objective < best_objective - least_gain ||
                            (!verdict.is_optimal && verdict.gap < best_gap / 4) || least_change < best_change / 4;
  failures = has_progress || verdict.may_rest ? 0 : failures + 1;
  // Rounding, or a flat face of the objective, can keep the residuals up at an optimum.
  has_passed = verdict.is_optimal && (occasion == Occasion::settled || (failures >= 2 && tolerance > 0)) ? 1 : 0;
  if (has_passed != 0) return;
  best_objective = std::min(best_objective, verdict.objective);
  best_gap = std::min(best_gap, verdict.gap);
  best_change = std::min(best_change, least_change);
  if (occasion == Occasion::settled) pause_end = clock + clock / 16 + 2 * std::pow(3, failures);
  if (verdict.mends) least_change = unsettled;
  begin_window(verdict.mends ? first_window : occasion == Occasion::slow ? 2 * window : window);
}

bool CheckSchedule::has_stalled() const {
  constexpr double most_failures = 5;
  return has_passed == 0 && failures >= most_failures;
}

void CheckSchedule::begin_window(double length) {
  window = length;
  window_end = clock + length;
  earlier_change = std::exchange(least_change, unsettled);
}

}  // namespace metamr::admm
