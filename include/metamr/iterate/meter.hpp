#pragma once

#include "metamr/core/level.hpp"
#include "metamr/core/stopwatch.hpp"
#include "metamr/iterate/loop.hpp"

namespace metamr {

/// Measures a level's time and traffic from when it is made: for a job that is more than one loop.
class Meter {
 public:
  explicit Meter(const Level& level) : level_(level), before_(level.traffic()) {}

  double seconds() const { return clock_.seconds(); }

  /// Collective. Sets a report's times and bytes to the meter's, and keeps each rank's counts of records and moves.
  /// `other_seconds` are left out of the map time.
  void cover(Report& report, double other_seconds = 0) const;

 private:
  Level level_;
  Traffic before_;
  Stopwatch clock_;
};

}  // namespace metamr
