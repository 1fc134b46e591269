#pragma once

#include <memory>

#include "iterate/context.hpp"

namespace metamr::detail {

/// How the ranks get through a round together. As it stands it is Bsp, and the other policies override what differs.
/// The loop makes the calls in this order.
class Synchroniser {
 public:
  explicit Synchroniser(LoopContext& loop) : loop_(loop) {}
  Synchroniser(const Synchroniser&) = delete;
  Synchroniser& operator=(const Synchroniser&) = delete;
  virtual ~Synchroniser() = default;

  /// Whether all ranks stand between the same two rounds, so that they can meet.
  virtual bool is_at_barrier() const { return true; }

  /// Whether a saved state may come from totals that were not all of one round.
  virtual bool may_lag() const { return false; }

  /// Collective, before a save and at the end. Brings per-record state back to its shard.
  virtual void fetch_state() {}

  /// Returns how many records it took. A rank that asks to stop leaves it out.
  virtual Index map() {
    const Index round = loop_.status.rounds + 1;
    Index records = 0;
    loop_.brake.run(round, [&] { records = loop_.rounds.map(round, nullptr); });
    return records;
  }

  /// Collective. Returns the ranks' joined header. If that has a `stop`, the loop ends without the update.
  virtual Header exchange(Header own) {
    loop_.exactness.prepare_exchange();
    const Header all = loop_.rounds.exchange(own, loop_.courier);
    info_ = {all.records, loop_.limits.tolerance};
    return all;
  }

  /// Collective. The round has ended if this advances the status.
  virtual void update() {
    loop_.update(info_);
    loop_.follow_first_rank();
  }

  /// Takes this rank's request to stop, if any, and returns the one for the next exchange.
  virtual StopReason after_decision(StopReason request) { return request; }

  /// In place of the rest, within the handler of an exception.
  virtual void after_failure() {}

  /// Collective, after the time limit. Ends a round that that has cut short, and returns whether there was one.
  virtual bool end_short_round() { return false; }

  /// This rank's moves and missed rounds.
  virtual RankReport counts() const { return {}; }

  /// Under Fsp, one for each round.
  const std::vector<double>& intervals() const { return intervals_; }

 protected:
  LoopContext& loop_;
  RoundInfo info_;  ///< what `exchange` leaves for `update`
  std::vector<double> intervals_;
};

// These are collective, and throw if the job or the options do not suit.
std::unique_ptr<Synchroniser> async_synchroniser(LoopContext& loop, const Async& trigger);
std::unique_ptr<Synchroniser> block_synchroniser(LoopContext& loop);
std::unique_ptr<Synchroniser> stealing_synchroniser(LoopContext& loop);
std::unique_ptr<Synchroniser> step_synchroniser(LoopContext& loop, Steps& steps);

}  // namespace metamr::detail
