#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>

#include "metamr/core/stopwatch.hpp"
#include "metamr/iterate/loop.hpp"

namespace metamr::smooth {

/// Several loops that share one set of limits, and that a callback and a report see as one.
class LoopSeries {
 public:
  explicit LoopSeries(LoopOptions options) : options_(std::move(options)) {}

  Index rounds_left() const { return std::max<Index>(options_.limits().rounds - report_.rounds, 0); }

  double seconds_left() const { return options_.seconds - clock_.seconds(); }

  /// Whether this rank's callback has asked to stop.
  bool is_called_off() const { return is_called_off_; }

  /// For the next loop, which gets at most so many rounds. They refer to this object.
  LoopOptions next(Index most_rounds = std::numeric_limits<Index>::max()) {
    LoopOptions options = options_;
    const Index before = report_.rounds;
    options.rounds = std::min(before > 0 ? rounds_left() : options_.limits().rounds, most_rounds);
    options.seconds -= clock_.seconds();
    if (options_.slowdown)
      options.slowdown = [this, before](int rank, Index round) { return options_.slowdown(rank, before + round); };
    if (options_.clock) options.clock = std::ref(options_.clock);
    if (!options_.on_round) return options;
    options.on_round = [this, before](RoundEnd& end) {
      end.number += before;
      end.seconds = clock_.seconds();
      options_.on_round(end);
      end.stop = is_called_off_ = is_called_off_ || end.stop;
    };
    return options;
  }

  void add(Report latest) {
    for (std::size_t rank = 0; rank < report_.ranks.size(); ++rank) {
      for (const auto count : {&RankReport::records, &RankReport::moves, &RankReport::records_given,
                               &RankReport::records_taken, &RankReport::missed_rounds, &RankReport::records_stolen}) {
        latest.ranks[rank].*count += report_.ranks[rank].*count;
      }
    }
    latest.rounds += report_.rounds;
    latest.resumed_rounds += report_.resumed_rounds;
    latest.intervals.insert(latest.intervals.begin(), report_.intervals.begin(), report_.intervals.end());
    report_ = std::move(latest);
  }

  /// Its times and bytes are the last loop's, for a Meter to replace.
  const Report& report() const { return report_; }

 private:
  LoopOptions options_;
  Stopwatch clock_;
  Report report_;
  bool is_called_off_ = false;  ///< a loop that converges in that very round does not tell
};

}  // namespace metamr::smooth
