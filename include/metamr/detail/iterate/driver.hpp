#pragma once

#include <memory>

#include "metamr/core/buffer.hpp"
#include "metamr/core/courier.hpp"
#include "metamr/core/map.hpp"
#include "metamr/core/operations.hpp"
#include "metamr/detail/iterate/cell_type.hpp"
#include "metamr/detail/job/state.hpp"
#include "metamr/iterate/checkpoint_options.hpp"
#include "metamr/iterate/loop.hpp"

namespace metamr {
class Checkpoint;
}

namespace metamr::detail {

class BlockJob;
class Steps;
class TableRounds;

/// What the exchange has found out about a round, and the change at which it converges.
struct RoundInfo {
  Index records = 0;
  double tolerance = 0;
  double share = 1;
  bool exact = true;
};

/// Lives in the level's memory, so that queued rounds can end the loop without the host.
struct LoopStatus {
  int halted = 0;  ///< converged, stalled, diverged or unfinished
  Index rounds = 0;
  Progress progress;

  METAMR_HD Round next_round(const RoundInfo& info) const {
    return {rounds + 1, info.records, progress.objective, info.share, info.exact};
  }

  METAMR_HD void advance(const Progress& latest, double tolerance) {
    if (latest.unfinished) {
      progress.unfinished = true;
      halted = 1;
      return;
    }
    ++rounds;
    progress = latest;
    halted = latest.change <= tolerance || latest.stalled || diverged() ? 1 : 0;
  }

  METAMR_HD bool diverged() const {
    const bool has_objective = !is_nan(progress.objective);
    return !is_finite(progress.change) || (has_objective && !is_finite(progress.objective));
  }
};

/// One array of a loop's state, in the level's memory.
struct StatePart {
  View<std::byte> bytes;
  CellType (*cell)();
  std::vector<Index> shape{};  ///< of a matrix of numbers
};

template <class State>
std::vector<StatePart> list_parts(State& state) {
  std::vector<StatePart> parts;
  for_each_array(state, [&](auto& array) {
    using Cell = std::remove_pointer_t<decltype(array.storage().data())>;
    parts.push_back(
        {{reinterpret_cast<std::byte*>(array.storage().data()), array.storage().bytes()}, cell_type_of<Cell>});
    if constexpr (std::is_same_v<decltype(array), MatrixBuffer<Cell>&> && is_tensor_element<Cell>) {
      parts.back().shape = {array.rows(), array.columns()};
    }
  });
  return parts;
}

/// One job's rounds with the types erased, so that the loop around them is compiled once.
class Rounds {
 public:
  virtual ~Rounds() = default;

  /// Queues the map and local reduce of round `number`, and returns how many records it takes.
  virtual Index map(Index number, const int* skip) = 0;
  virtual Header exchange(Header header, Courier& courier) = 0;

  /// Whether `update` takes its status in host memory, not the level's.
  virtual bool updates_on_host() const = 0;

  /// Queues the update, which advances `status` unless that has halted.
  virtual void update(LoopStatus* status, const RoundInfo& info) = 0;

  /// Valid until the next update.
  virtual std::vector<StatePart> state() = 0;
  virtual Gives gives() const { return Gives::unstated; }

  /// Whether every round queues the same work without the host's help, and is short enough for launches to matter.
  virtual bool suits_replay() const { return false; }

  /// For Fsp, Async, migration and stealing.
  virtual TableRounds& with_table() { fail("a pairs job runs under Bsp, without migration or stealing"); }

  /// Null unless a round is an epoch of several steps.
  virtual Steps* in_steps() { return nullptr; }
};

/// Those of a job that reduces into a table.
class TableRounds : public Rounds {
 public:
  TableRounds& with_table() final { return *this; }

  /// What `map` leaves, ranks exchange and the update reads, in the level's memory.
  virtual std::byte* table() = 0;
  virtual void reset_table() = 0;
  virtual const Joiner& joiner() const = 0;

  /// In place of `exchange`: the totals, in host memory.
  virtual void receive(std::span<const std::byte> totals, Index records) = 0;

  /// The same job for Fsp, migration and stealing. Throws if they cannot take it.
  virtual std::unique_ptr<BlockJob> in_blocks() = 0;

  /// How much of the table the update reads in a round whose share is 1. The rest need not travel then.
  virtual Index whole_round_bytes() const { return joiner().layout().bytes; }
};

/// A Checkpoint as a loop sees it.
class LoopCheckpoint {
 public:
  virtual ~LoopCheckpoint() = default;

  virtual const CheckpointOptions& options() const = 0;

  /// Before `restore`: saves the count of steps too.
  virtual void keep_steps(Index& steps) = 0;

  /// Collective. Restores the loop's state and status, if they were saved, and returns whether they were.
  virtual bool restore(LoopStatus& status, double tolerance) = 0;

  /// Collective. `ends` says that the loop has its result.
  virtual void save(const LoopStatus& status, bool ends) = 0;

  /// Whether the ranks hold a copy in memory, against the loss of one.
  virtual bool is_held() const = 0;

  /// Collective. Like `save`, but it renews only that copy.
  virtual void hold(const LoopStatus& status) = 0;
};

/// Runs rounds until all ranks agree to stop.
Report drive(const Level& level, Rounds& rounds, const LoopOptions& options, LoopCheckpoint* checkpoint = nullptr);

/// The same through a checkpoint, which keeps the state of `rounds`. Only this one needs the library metamr::data.
Report drive(const Level& level, Rounds& rounds, const LoopOptions& options, Checkpoint& checkpoint);

/// A host copy of a status in the level's memory.
LoopStatus fetch_status(const Level& level, const LoopStatus* status);
void store_status(const Level& level, LoopStatus* status, const LoopStatus& value);

}  // namespace metamr::detail
