#pragma once

#include <algorithm>
#include <limits>

namespace metamr::detail {

/// How long a triggered round that has enough ranks waits for the rest. Going without a rank that is only a little late
/// saves next to nothing, and costs a whole exchange to take its contribution in. It reads no clock.
class Grace {
 public:
  explicit Grace(double exchange_seconds) : exchange_seconds_(exchange_seconds) {}

  /// For each look that finds enough ranks, with the seconds since the last exchange.
  bool is_over(double now) {
    constexpr double jitter = 1.0 / 8;  // of the maps' time
    end_ = std::min(end_, now + jitter * now + exchange_seconds_);
    return now >= end_;
  }

 private:
  double exchange_seconds_;
  double end_ = std::numeric_limits<double>::max();
};

}  // namespace metamr::detail
