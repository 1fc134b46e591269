#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "metamr/core/config.hpp"
#include "metamr/iterate/policy.hpp"

namespace metamr {

/// Stands for the objective of an update that has none.
inline constexpr double no_objective = std::numeric_limits<double>::quiet_NaN();

/// The change of a round that cannot tell yet, such as a first one: above any tolerance.
inline constexpr double unsettled = std::numeric_limits<double>::max();

/// What an update is told.
struct Round {
  Index number = 0;                 ///< counts from 1
  Index records = 0;                ///< that the totals stand for, over all ranks
  double objective = no_objective;  ///< what the previous round's update returned
  /// 1 if this round mapped every record with the present state. Under Fsp and Async it may be less: one over the mean
  /// number of rounds between a record's visits. An update that takes steps should take that share of one.
  double share = 1;
  bool exact = true;  ///< the share is 1, and the exchange has held nothing back
};

/// What an update answers.
struct Progress {
  /// The loop has converged once this is at most the tolerance. If it is not finite, the loop throws.
  double change = unsettled;
  double objective = no_objective;
  bool stalled = false;  ///< ends the loop unconverged: more rounds would not help
  /// The update gave up part-way, on all ranks. The loop ends as interrupted, and this round does not count: a resumed
  /// loop maps it again, and the update goes on from whatever place it has kept in the checkpoint.
  bool unfinished = false;
  bool needs_whole_pass = false;  ///< makes the next round exact
};

/// What the per-round callback is told. Setting `stop` on any rank ends the loop on all, after this round.
struct RoundEnd {
  Index number = 0;
  double objective = no_objective;
  double change = 0;
  double seconds = 0;   ///< since the loop began
  double share = 1;     ///< as in Round
  double interval = 0;  ///< under Fsp, the seconds that the round could map for; 0 if it had to map every record
  bool stop = false;
};

/// What a loop goes by where its options name no rounds or tolerance. Each shipped job has its own.
struct LoopLimits {
  Index rounds = 1000;
  double tolerance = 0;
};

struct LoopOptions {
  std::optional<Index> rounds{};
  /// 0 runs until nothing changes; a negative one never converges. Under Fsp it bounds the sum of the changes since
  /// every record was last mapped. Under Async, or with a lossy exchange, two exact rounds in a row must meet it.
  std::optional<double> tolerance{};
  double seconds = std::numeric_limits<double>::infinity();
  /// Runs on each rank that has one, with the round's update finished. It rules out replaying rounds as a graph.
  std::function<void(RoundEnd&)> on_round{};
  Sync sync{};
  ExchangeOptions exchange{};
  Migration migration = Migration::off;
  /// The most bytes of other ranks' rows that this one takes in. It never takes more than it has free.
  Index migration_bytes = std::numeric_limits<Index>::max();
  /// Under Bsp without migration: a rank that has finished its map takes blocks from the others on its node.
  /// It needs CPU ranks, rows that `load` or `copy_of` made, and a reduce that Fsp takes.
  bool steal = false;
  Slowdown slowdown{};
  std::function<double()> clock{};  ///< the seconds that Fsp and migration go by, in place of the wall's

  /// The rounds and tolerance, or where they are unset, those of `otherwise`. Under Fsp and Async a round maps only
  /// some of the records, so the loop then gets 20 times as many.
  LoopLimits limits(const LoopLimits& otherwise = {}) const;

  /// Whether the loop maps its records block by block, as under Fsp, or with migration or stealing.
  bool in_blocks() const { return std::holds_alternative<Fsp>(sync) || migration != Migration::off || steal; }

  /// Whether every round is exact: see Round.
  bool is_exact() const { return std::holds_alternative<Bsp>(sync) && !exchange.is_lossy(); }
};

/// Where ranks give different reasons in one round, the last in this list counts.
enum class StopReason : std::uint8_t { none, time_limit, interrupted, round_limit, callback, stalled, converged };

std::string_view to_string(StopReason reason);

struct RankReport {
  Index records = 0;       ///< mapped, over all rounds
  double map_seconds = 0;  ///< this rank's own work: map, local reduce and update
  double exchange_seconds = 0;
  double wait_seconds = 0;  ///< waiting for slower ranks
  Index bytes_sent = 0;
  Index moves = 0;  ///< migrations that it had a part in
  Index records_given = 0;
  Index records_taken = 0;
  Index missed_rounds = 0;   ///< under Async, those that fired while it was busy
  Index records_stolen = 0;  ///< those of `records` that it took from other ranks within a round
};

/// The same on every rank.
struct Report {
  StopReason reason = StopReason::none;
  Index rounds = 0;
  Index resumed_rounds = 0;  ///< those of `rounds` that a checkpoint held
  double objective = no_objective;
  double change = 0;
  double seconds = 0;  ///< on the slowest rank
  std::vector<RankReport> ranks{};
  std::vector<double> intervals{};  ///< under Fsp, RoundEnd::interval for each round that was not resumed

  bool converged() const { return reason == StopReason::converged; }

  /// Over all ranks.
  Index bytes_sent() const;
};

}  // namespace metamr
