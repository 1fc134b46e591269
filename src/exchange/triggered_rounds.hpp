#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "exchange/side_level.hpp"
#include "exchange/status_board.hpp"
#include "metamr/core/courier.hpp"
#include "metamr/core/triggered_allreduce.hpp"

namespace metamr::detail {

/// What a rank has to say about the next round.
enum class RankStatus : std::uint8_t { none, ready, left };

struct FiredRound {
  std::vector<std::byte> table;
  Turnout turnout{};
  Index records = 0;        ///< that the table stands for
  Index fresh_records = 0;  ///< of this round's contributions
  bool is_whole = false;    ///< every rank contributed, and none had missed the round before
};

/// The thread that joins every round of a triggered allreduce for its rank. Rounds come in phases: from `open` until
/// all ranks have left. Only making it and `open` are collective. The courier is the thread's during a phase.
class TriggeredRounds {
 public:
  struct Use {
    bool keeps_latest = false;                 ///< a busy rank's part is its last contribution, not zeros
    bool flushes = false;                      ///< a phase ends with an exact round, which has no contributors
    bool has_grace = false;                    ///< between nodes, a round waits a little for late ranks
    std::optional<Index> whole_round_bytes{};  ///< all that is read of a whole round's table
  };

  TriggeredRounds(const Level& level, const Async& trigger, Courier& courier, const Joiner& joiner, Use use);
  TriggeredRounds(const TriggeredRounds&) = delete;
  TriggeredRounds& operator=(const TriggeredRounds&) = delete;

  /// Leaves, and waits for the phase's end.
  ~TriggeredRounds();

  /// Between phases: takes this as the last contribution. Tables are in host memory or the level's.
  void set_latest(const std::byte* table, Index records);

  /// Between phases: what the first round's grace goes by.
  void set_exchange_seconds(double seconds) { exchange_seconds_ = seconds; }

  /// Begins a phase, unless a rank gives a `stop`. Returns the largest.
  int open(int stop = 0);

  void contribute(const std::byte* table, Index records);
  void leave();

  /// Whether it has neither left, nor a contribution that `next` has yet to return.
  bool is_busy() const { return !has_left_ && !awaits_own_; }
  bool has_next() const;

  /// Null once the phase has ended. The round lasts until the next call.
  const FiredRound* next();

  /// Between phases.
  Index missed_rounds() const { return missed_rounds_; }

 private:
  struct Contribution {
    std::vector<std::byte> table;
    Index records = 0;
  };

  void copy_in(Contribution& to, const std::byte* table, Index records) const;
  void serve();
  RankStatus await_trigger();
  bool suffice(const Notices& notices) const;

  /// Returns whether the phase goes on.
  bool run_round(RankStatus own);
  void count_turnout(RankStatus own, FiredRound& round);

  Level level_;
  int min_ready_;
  Index max_delay_;
  Courier& courier_;
  const Joiner& joiner_;
  Use use_;
  SideLevel side_;
  StatusBoard* board_;  ///< null for a single rank, whose rounds need no thread

  // The caller's.
  bool awaits_own_ = false;
  FiredRound taken_;

  // The thread's.
  Contribution latest_;
  Index missed_ = 0;  ///< in a row
  Index overdue_;     ///< the ranks that may miss no more
  Index rounds_ = 0;
  Index missed_rounds_ = 0;
  double exchange_seconds_ = 0;  ///< of the last round

  // Shared.
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Contribution offered_;
  bool has_offer_ = false;
  bool has_left_ = true;
  bool is_open_ = false;
  bool is_ending_ = false;
  std::deque<FiredRound> fired_;
  std::vector<std::vector<std::byte>> spare_tables_;
  std::exception_ptr failure_;

  std::thread thread_;
};

}  // namespace metamr::detail
