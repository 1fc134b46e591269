#include <algorithm>
#include <cmath>

#include "exchange/triggered_rounds.hpp"
#include "iterate/sync/synchroniser.hpp"
#include "iterate/sync/whole_round.hpp"
#include "metamr/core/stopwatch.hpp"

namespace metamr::detail {
namespace {

/// After each round of Bsp comes a phase of triggered rounds, until a rank wants to stop or to save, or the loop needs
/// an exact round. All ranks apply the same ones: those before the first that any has left.
class AsyncSynchroniser final : public Synchroniser {
 public:
  AsyncSynchroniser(LoopContext& loop, const Async& trigger)
      : Synchroniser(loop),
        triggered_(loop.level, trigger, loop.courier, loop.rounds.with_table().joiner(),
                   {.keeps_latest = true,
                    .has_grace = !trigger.min_ready,
                    .whole_round_bytes = loop.rounds.with_table().whole_round_bytes()}) {}

  bool is_at_barrier() const override { return phase_ != Phase::triggered; }
  bool may_lag() const override { return true; }

  Index map() override {
    if (phase_ != Phase::triggered) return Synchroniser::map();
    if (!triggered_.is_busy() || triggered_.has_next()) return 0;
    const Index records = Synchroniser::map();
    triggered_.contribute(loop_.rounds.with_table().table(), records);
    return records;
  }

  Header exchange(Header own) override {
    if (phase_ == Phase::triggered) {
      receive();
      return {};
    }
    if (own.stop == 0 && has_peers()) triggered_.set_latest(loop_.rounds.with_table().table(), own.records);
    loop_.level.meet();  // the wait for a straggler is no part of an exchange's time
    const Stopwatch clock;
    loop_.exactness.prepare_exchange();
    const Header all =
        trims_whole_rounds(loop_) ? exchange_trimmed(loop_, own) : loop_.rounds.exchange(own, loop_.courier);
    info_ = {all.records, loop_.limits.tolerance};
    triggered_.set_exchange_seconds(clock.seconds());
    return all;
  }

  void update() override {
    if (phase_ != Phase::drained) loop_.update(info_, has_peers());
    if (phase_ != Phase::triggered) loop_.follow_first_rank();
  }

  StopReason after_decision(StopReason request) override {
    const Checkpointer& checkpointer = loop_.checkpointer;
    applies_ =
        loop_.verdict() == StopReason::none && !loop_.exactness.wants_exact_round() && !checkpointer.is_due_by_count();
    if (phase_ == Phase::triggered) {
      const bool stops = std::max(request, checkpointer.request()) != StopReason::none;
      if (!applies_ || stops || checkpointer.is_due()) triggered_.leave();
    } else if (phase_ == Phase::drained) {
      phase_ = Phase::synchronous;
    } else if (applies_ && has_peers()) {
      loop_.exactness.prepare_exchange();
      request = static_cast<StopReason>(triggered_.open(static_cast<int>(request)));
      if (request == StopReason::none) phase_ = Phase::triggered;
    }
    return request;
  }

  // Others may be in a collective call, so they must hear of the failure before this rank waits for them to leave.
  void after_failure() override {
    if (phase_ != Phase::triggered) return;
    triggered_.leave();
    loop_.level.guard([] { throw; });
  }

  RankReport counts() const override { return {.missed_rounds = triggered_.missed_rounds()}; }

 private:
  enum class Phase : std::uint8_t { synchronous, triggered, drained };

  bool has_peers() const { return loop_.level.ranks() > 1; }

  /// Takes the next round's totals, or if it is not to be applied, passes over the rest of the phase.
  void receive() {
    const FiredRound* fired = triggered_.next();
    if (fired == nullptr || !applies_ || fired->turnout.ranks_left > 0) {
      for (; fired != nullptr; fired = triggered_.next()) triggered_.leave();
      phase_ = Phase::drained;
      return;
    }
    loop_.rounds.with_table().receive(fired->table, fired->records);
    const double fresh = static_cast<double>(fired->fresh_records) / std::max(static_cast<double>(fired->records), 1.0);
    info_ = {fired->records, loop_.limits.tolerance, fired->is_whole ? 1 : std::min(fresh, std::nextafter(1.0, 0.0)),
             fired->is_whole};
  }

  TriggeredRounds triggered_;
  Phase phase_ = Phase::synchronous;
  bool applies_ = false;  ///< by what all ranks know, the next round need not wait for them all
};

}  // namespace

std::unique_ptr<Synchroniser> async_synchroniser(LoopContext& loop, const Async& trigger) {
  if (!loop.rounds.with_table().joiner().layout().additive) fail("Async needs a reduce that is a sum");
  if (loop.options.migration != Migration::off) fail("rows migrate under Bsp and Fsp, but not under Async");
  return std::make_unique<AsyncSynchroniser>(loop, trigger);
}

}  // namespace metamr::detail
