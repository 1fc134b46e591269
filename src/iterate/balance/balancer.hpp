#pragma once

#include <deque>
#include <functional>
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
  /// `link_speed` gives bytes a second, and is asked only once a move would pay within a node.
  Balancer(int ranks, double record_bytes, std::function<double()> link_speed = {});

  /// Returns whether records should move now: the ranks have been out of balance for several samples, and that has
  /// cost as much as moving would.
  bool observe(const std::vector<Load>& loads);

  /// The same from one short trial, which only a gross imbalance passes.
  bool observe_trial(const std::vector<Load>& loads);

  /// After either said yes. `room` is how many more records each rank can take.
  std::vector<Move> plan(const std::vector<Index>& room);

 private:
  static constexpr Index least_patience = 3;

  /// Looks out for an imbalance of one size. Jitter that teaches patience with small ones must not hide a gross one.
  struct Detector {
    double imbalance;
    Index patience = least_patience;  ///< samples that a speed is the median of, and the fewest between moves
    Index quiet_samples = 0;          ///< since its own last move
    double lost_seconds = 0;
  };

  struct RankHistory {
    Load unread;
    std::deque<double> speeds;
    int last_role = 0;  ///< -1 gave, 1 took
  };

  struct Forecast {
    double slowest = 0;   ///< seconds for a pass as things are
    double balanced = 0;  ///< and at best
    double bytes = 0;     ///< the most that a rank takes, to get there
  };

  bool take_sample(const std::vector<Load>& loads, bool at_once);
  bool calls_for_move(Detector& detector);
  bool pays(const Forecast& now, double lost_seconds) const;
  std::vector<double> speeds(Index samples) const;
  Forecast forecast(Index samples) const;
  std::vector<double> targets(const std::vector<Index>& room) const;
  void note_roles(const std::vector<Move>& moves);

  double record_bytes_;
  std::function<double()> link_speed_;
  std::vector<RankHistory> ranks_;
  Detector slight_{.imbalance = 1.1};
  Detector gross_{.imbalance = 2};
  bool is_gross_ = false;  ///< which of them has called for a move
  Index samples_since_move_ = 0;
  double sample_seconds_ = 0;
};

}  // namespace metamr::detail
