#pragma once

#include <deque>
#include <vector>

#include "metamr/core/config.hpp"

namespace metamr::detail {

/// One rank's part in a round.
struct Load {
  Index held = 0;
  Index mapped = 0;
  double seconds = 0;
};

struct Move {
  int from = 0;
  int to = 0;
  Index records = 0;
};

/// Decides when records should move, and where. It reads no clock, so ranks that show it the same loads agree.
class Balancer {
 public:
  Balancer(int ranks, double record_bytes);

  /// Returns whether records should move now: the ranks have been out of balance for several readings, and that has
  /// cost as much as moving would.
  bool observe(const std::vector<Load>& loads);

  /// The same from one short trial, which only a gross imbalance passes.
  bool observe_trial(const std::vector<Load>& loads);

  /// After either said yes. `room` is how many more records each rank can take.
  std::vector<Move> plan(const std::vector<Index>& room);

 private:
  struct RankHistory {
    Load unread;
    std::deque<double> speeds;
    int last_role = 0;  ///< -1 gave, 1 took
  };

  struct Outlook {
    double slowest = 0;   ///< seconds for a pass as things are
    double balanced = 0;  ///< and at best
    double cost = 0;      ///< of moving there
  };

  bool take_reading(const std::vector<Load>& loads, bool at_once);
  std::vector<double> speeds() const;
  Outlook outlook() const;
  std::vector<double> targets(const std::vector<Index>& room) const;
  void note_roles(const std::vector<Move>& moves);

  static constexpr Index least_patience = 3;

  double record_bytes_;
  std::vector<RankHistory> ranks_;
  Index patience_ = least_patience;  ///< readings that a speed is the median of, and the fewest between moves
  Index readings_since_move_ = 0;
  double reading_seconds_ = 0;
  double lost_seconds_ = 0;
};

}  // namespace metamr::detail
