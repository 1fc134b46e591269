#pragma once

#include "iterate/balance/block_queue.hpp"
#include "metamr/detail/iterate/driver.hpp"

namespace metamr::detail {

/// Builds a job's total from its blocks' contributions. If it keeps totals, each block remembers its last one, and
/// ranks exchange new minus old; now and then, or always if the cells cannot be subtracted, they count afresh.
/// All calls are local, and queue their work.
class RunningTotals {
 public:
  /// Without `sends_differences` every round counts afresh.
  RunningTotals(const Level& level, BlockJob& job, TableRounds& rounds, bool keeps, bool sends_differences)
      : level_(level),
        job_(job),
        rounds_(rounds),
        joiner_(rounds.joiner()),
        keeps_(keeps && joiner_.layout().bytes > 0),
        bytes_(joiner_.layout().bytes),
        running_(level, keeps && sends_differences && job.subtracts() ? bytes_ : 0) {}

  bool keeps() const { return keeps_; }
  Index table_bytes() const { return bytes_; }
  void join(std::byte* into, std::byte* from) const { joiner_.join(level_.space(), into, from, false, {0, bytes_}); }

  /// `fresh` is the block's new contribution.
  void take(Block& block, std::byte* fresh) {
    if (!keeps_) return join(rounds_.table(), fresh);
    const bool is_new = block.table.size() == 0;
    if (is_new) block.table = {level_, bytes_, Allocation::uninitialised};
    if (running_.size() > 0) {
      if (!is_new) job_.take_difference(fresh, block.table.data());
      join(rounds_.table(), is_new ? fresh : block.table.data());
    }
    level_.backend().copy(block.table.data(), fresh, bytes_);
  }

  /// Leaves in the job's total what this rank sends. `is_whole` says that the round mapped all records of all ranks.
  void before_exchange(BlockQueue& queue, bool is_whole) {
    if (!keeps_) return;
    if (running_.size() > 0 && !is_whole && ++rounds_since_recount_ < rounds_between_recounts) return;
    rounds_since_recount_ = 0;
    rounds_.reset_table();
    for (Block& block : queue.blocks()) join(rounds_.table(), block.table.data());
  }

  /// Leaves in it what the update sees.
  void after_exchange() {
    if (running_.size() == 0) return;
    if (rounds_since_recount_ > 0) join(rounds_.table(), running_.data());
    level_.backend().copy(running_.data(), rounds_.table(), bytes_);
  }

  /// In place of that, after a whole round whose exchange left some cells out.
  void recount_next() { rounds_since_recount_ = rounds_between_recounts; }

 private:
  static constexpr Index rounds_between_recounts = 16;

  const Level& level_;
  BlockJob& job_;
  TableRounds& rounds_;
  const Joiner& joiner_;
  bool keeps_;
  Index bytes_;
  Buffer<std::byte> running_;  ///< over all ranks; empty if every round counts afresh
  Index rounds_since_recount_ = 0;
};

}  // namespace metamr::detail
