#include "iterate/context.hpp"

#include <cmath>
#include <cstring>

#include "metamr/core/collectives.hpp"

namespace metamr::detail {
namespace {

/// Fsp keeps running totals, and a lossy exchange sends increments, only if the map gives totals.
LoopOptions suited_to(Rounds& rounds, LoopOptions options) {
  const bool is_async = std::holds_alternative<Async>(options.sync);
  if (options.steal && (!std::holds_alternative<Bsp>(options.sync) || options.migration != Migration::off)) {
    fail("ranks steal blocks under Bsp, without migration");
  }
  if (rounds.in_steps() != nullptr) {
    if (options.steal) fail("the rows of mini-batches cannot be stolen");
    if (options.migration != Migration::off) fail("the rows of mini-batches cannot migrate");
    if (is_async) fail("the steps of an epoch wait for all ranks: use Fsp, not Async");
  }
  const Gives gives = rounds.in_steps() != nullptr ? Gives::changes : rounds.gives();
  ExchangeOptions& exchange = options.exchange;
  if (gives == Gives::changes) {
    if (is_async) fail("Async keeps each rank's last table, so its map must give totals");
    if (exchange.increments && exchange.route == Route::dense) exchange.route = Route::sparse;
  }
  if (gives != Gives::unstated) {
    exchange.increments = gives == Gives::totals && exchange.is_lossy();
    if (Fsp* const fsp = std::get_if<Fsp>(&options.sync)) fsp->keeps_totals = gives == Gives::totals;
  }
  return options;
}

/// Under Async, a busy rank's increment is zero, and a sparse exchange leaves that out.
ExchangeOptions exchange_options_of(const LoopOptions& options) {
  ExchangeOptions exchange = options.exchange;
  if (std::holds_alternative<Async>(options.sync) && exchange.route == Route::sparse) exchange.increments = true;
  return exchange;
}

}  // namespace

LoopContext::LoopContext(const Level& on, Rounds& job, const LoopOptions& given, LoopCheckpoint* checkpoint)
    : level(on),
      rounds(job),
      options(suited_to(job, given)),
      limits(options.limits()),
      status_on_level(level, 1, Allocation::scratch),
      checkpointer(level, checkpoint, status),
      brake(level, options.slowdown),
      courier(exchange_options_of(options)),
      exactness(level.ranks() > 1 ? &courier : nullptr) {
  if (limits.rounds < 0) fail("a loop cannot run ", limits.rounds, " rounds");
  if (std::isnan(limits.tolerance) || std::isnan(options.seconds)) {
    fail("a loop's tolerance and time limit must be numbers");
  }
}

void LoopContext::update(const RoundInfo& info, bool is_async) {
  const bool on_host = rounds.updates_on_host();
  share = info.share;
  rounds.update(on_host ? &status : status_on_level.data(), exactness.qualify(info, is_async));
  if (!on_host) status = fetch_status(level, status_on_level.data());
  exactness.review(status.progress);
}

void LoopContext::follow_first_rank() {
  if (level.is_uniform()) return;
  mirror.share(level, rounds.state());
  broadcast(level, status);
  store_status(level, status_on_level.data(), status);
  exactness.follow_first_rank(level);
}

StopReason LoopContext::verdict() const {
  if (status.halted != 0) return status.progress.stalled ? StopReason::stalled : StopReason::converged;
  return status.rounds >= limits.rounds ? StopReason::round_limit : StopReason::none;
}

LoopStatus fetch_status(const Level& level, const LoopStatus* status) {
  if (level.space() == Space::host) return *status;
  // The staging buffer is free to reuse: copies queued earlier read it before this one writes it.
  Runtime& backend = runtime_of(level);
  std::byte* const pinned = backend.staging(sizeof(LoopStatus));
  backend.copy(pinned, status, sizeof(LoopStatus));
  backend.fence();
  LoopStatus copy;
  std::memcpy(&copy, pinned, sizeof copy);
  return copy;
}

void store_status(const Level& level, LoopStatus* status, const LoopStatus& value) {
  level.backend().copy(status, &value, sizeof value);
  level.fence();
}

}  // namespace metamr::detail
