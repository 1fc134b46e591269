#include "metamr/detail/iterate/driver.hpp"

#include <algorithm>
#include <vector>

#include "iterate/replay.hpp"
#include "iterate/sync/synchroniser.hpp"
#include "metamr/core/trace.hpp"
#include "metamr/iterate/deadline.hpp"
#include "metamr/iterate/meter.hpp"

namespace metamr::detail {
namespace {

std::unique_ptr<Synchroniser> synchroniser_of(LoopContext& loop) {
  if (Steps* const steps = loop.rounds.in_steps()) return step_synchroniser(loop, *steps);
  if (const Async* const async = std::get_if<Async>(&loop.options.sync)) return async_synchroniser(loop, *async);
  if (loop.options.steal) return stealing_synchroniser(loop);
  return loop.options.in_blocks() ? block_synchroniser(loop) : std::make_unique<Synchroniser>(loop);
}

class Driver {
 public:
  explicit Driver(LoopContext& loop) : loop_(loop), meter_(loop.level), sync_(synchroniser_of(loop)), replay_(loop) {}

  Report run() {
    begin();
    try {
      return finish(run_rounds());
    } catch (...) {
      sync_->after_failure();
      throw;
    }
  }

 private:
  // A rank that wants to stop says so in the next exchange. The others lose that round's map, and apply no update.
  StopReason run_rounds() {
    for (StopReason request = loop_.verdict();;) {
      if (sync_->is_at_barrier()) {
        const StopReason agreed = loop_.checkpointer.before_round(request);
        if (agreed != StopReason::none) return agreed;
      }
      const TraceRange range{"metamr round"};
      if (request != StopReason::none || !replay_.run_rounds()) {
        const Index records = request == StopReason::none ? sync_->map() : 0;
        const Header all = sync_->exchange({.records = records, .stop = static_cast<int>(request)});
        if (all.stop != 0) return static_cast<StopReason>(all.stop);
        sync_->update();
        loop_.records += records;
      }
      request = sync_->after_decision(std::max(request, decide()));
    }
  }

  /// This rank's reason to stop, if it has one.
  StopReason decide() {
    LoopStatus& status = loop_.status;
    if (status.progress.unfinished) {
      status.progress.unfinished = false;
      status.halted = 0;
      return StopReason::interrupted;
    }
    if (status.diverged()) {
      fail("the loop diverged in round ", status.rounds, ": its update is not finite. ",
           "The step may be too large, or the data too large for its type");
    }
    const StopReason asked = status.rounds > reported_rounds_ ? report_round() : StopReason::none;
    const bool is_late = meter_.seconds() >= loop_.options.seconds || Deadline::has_passed();
    return std::max({loop_.verdict(), asked, is_late ? StopReason::time_limit : StopReason::none});
  }

  StopReason report_round() {
    reported_rounds_ = loop_.status.rounds;
    if (!loop_.options.on_round) return StopReason::none;
    const Progress& progress = loop_.status.progress;
    RoundEnd end{reported_rounds_, progress.objective, progress.change, meter_.seconds(), loop_.share};
    if (!sync_->intervals().empty()) end.interval = sync_->intervals().back();
    const Stopwatch clock;
    loop_.options.on_round(end);
    callback_seconds_ += clock.seconds();
    return end.stop ? StopReason::callback : StopReason::none;
  }

  void begin() {
    loop_.checkpointer.restore(loop_.limits.tolerance, [this] {
      replay_.discard();
      sync_->fetch_state();
    });
    check_same_start(loop_.level, loop_.rounds.state());
    store_status(loop_.level, loop_.status_on_level.data(), loop_.status);
    reported_rounds_ = loop_.resumed_rounds = loop_.status.rounds;
    const bool may_lag = sync_->may_lag() || loop_.options.exchange.is_lossy();
    if (loop_.resumed_rounds > 0 && loop_.level.ranks() > 1 && may_lag) loop_.exactness.doubt();
  }

  Report finish(StopReason reason) {
    loop_.checkpointer.after_loop(reason);
    if (reason == StopReason::time_limit && sync_->end_short_round()) decide();
    sync_->fetch_state();
    RankReport own = sync_->counts();
    own.records = loop_.records;
    Report report{.reason = reason,
                  .rounds = loop_.status.rounds,
                  .resumed_rounds = loop_.resumed_rounds,
                  .objective = loop_.status.progress.objective,
                  .change = loop_.status.progress.change,
                  .ranks = std::vector(loop_.level.ranks(), own),
                  .intervals = sync_->intervals()};
    meter_.cover(report, callback_seconds_);
    return report;
  }

  LoopContext& loop_;
  Meter meter_;
  std::unique_ptr<Synchroniser> sync_;
  Replay replay_;
  Index reported_rounds_ = 0;
  double callback_seconds_ = 0;
};

}  // namespace

Report drive(const Level& level, Rounds& rounds, const LoopOptions& options, LoopCheckpoint* checkpoint) {
  LoopContext loop{level, rounds, options, checkpoint};
  return Driver{loop}.run();
}

}  // namespace metamr::detail
