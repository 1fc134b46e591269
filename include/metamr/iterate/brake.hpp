#pragma once

#include "metamr/core/level.hpp"
#include "metamr/core/stopwatch.hpp"
#include "metamr/iterate/policy.hpp"

namespace metamr {

/// Applies a Slowdown. A loop does so for its map; an OnHost update that maps records itself uses one too.
class Brake {
 public:
  Brake(Level level, Slowdown slowdown);

  /// Local. Runs `work`. If this rank is slow in the round, waits for what that queued, and then as long again as the
  /// factor asks.
  template <class Work>
  void run(Index round, const Work& work) {
    const double factor = factor_in(round);
    if (factor == 1) return work();
    level_.fence();
    const Stopwatch clock;
    work();
    level_.fence();
    idle((factor - 1) * clock.seconds());
  }

 private:
  double factor_in(Index round) const;
  void idle(double seconds);

  Level level_;
  Slowdown slowdown_;
  double overslept_ = 0;
};

}  // namespace metamr
