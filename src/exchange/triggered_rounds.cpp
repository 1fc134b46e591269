#include "exchange/triggered_rounds.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/joiners.hpp"
#include "exchange/grace.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/stopwatch.hpp"
#include "metamr/core/trace.hpp"

namespace metamr::detail {
namespace {

/// Collective.
int agreed_min_ready(const Level& level, const Async& trigger) {
  const int ready = trigger.min_ready.value_or((level.ranks() + 1) / 2);
  if (ready < 1 || ready > level.ranks())
    fail("min_ready must be from 1 to the ", level.ranks(), " ranks, not ", ready);
  if (trigger.max_delay < 0) fail("max_delay must not be negative");
  for (const Index setting : {Index{ready}, trigger.max_delay}) {
    if (all_gather(level, setting).front() != setting) fail("the ranks differ in min_ready or max_delay");
  }
  return ready;
}

}  // namespace

TriggeredRounds::TriggeredRounds(const Level& level, const Async& trigger, Courier& courier, const Joiner& joiner,
                                 Use use)
    : level_(level),
      min_ready_(agreed_min_ready(level, trigger)),
      max_delay_(trigger.max_delay),
      courier_(courier),
      joiner_(joiner),
      use_(use),
      side_(level),
      board_(level.ranks() > 1 ? &exchange_of(side_.level())->status_board() : nullptr),
      latest_{std::vector<std::byte>(joiner.layout().bytes)},
      overdue_(max_delay_ == 0 ? level.ranks() : 0),
      offered_(latest_) {
  if (board_ != nullptr) thread_ = std::thread{[this] { serve(); }};
}

TriggeredRounds::~TriggeredRounds() {
  if (board_ == nullptr) return;
  {
    const std::lock_guard lock{mutex_};
    has_left_ = is_ending_ = true;
  }
  changed_.notify_all();
  board_->wake();
  thread_.join();
  side_.account_bytes();
}

void TriggeredRounds::copy_in(Contribution& to, const std::byte* table, Index records) const {
  if (!to.table.empty()) level_.backend().copy(to.table.data(), table, std::ssize(to.table));
  level_.fence();
  to.records = records;
}

void TriggeredRounds::set_latest(const std::byte* table, Index records) { copy_in(latest_, table, records); }

int TriggeredRounds::open(int stop) {
  stop = level_.meet({.stop = stop}).stop;  // a rank that has failed would never reach the rounds
  if (stop != 0) return stop;
  {
    const std::lock_guard lock{mutex_};
    is_open_ = true;
    has_left_ = false;
  }
  changed_.notify_all();
  return 0;
}

void TriggeredRounds::contribute(const std::byte* table, Index records) {
  if (has_left_) fail("a rank that has left cannot contribute");
  if (awaits_own_) fail("the last contribution has not come back in a round yet");
  copy_in(offered_, table, records);
  {
    const std::lock_guard lock{mutex_};
    awaits_own_ = has_offer_ = true;
  }
  board_ != nullptr ? board_->wake() : void(run_round(RankStatus::ready));
}

void TriggeredRounds::leave() {
  {
    const std::lock_guard lock{mutex_};
    if (std::exchange(has_left_, true)) return;
    is_open_ = is_open_ && board_ != nullptr;
  }
  if (board_ != nullptr) board_->wake();
}

bool TriggeredRounds::has_next() const {
  const std::lock_guard lock{mutex_};
  return !fired_.empty() || !is_open_;
}

const FiredRound* TriggeredRounds::next() {
  if (is_busy() && !has_next()) fail("contribute or leave before waiting for a round, which may need this rank");
  const TraceRange range{"metamr wait"};
  const Stopwatch clock;
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [&] { return !fired_.empty() || !is_open_; });
  if (board_ != nullptr) exchange_of(level_)->account({.wait_seconds = clock.seconds()});
  if (fired_.empty()) {
    side_.account_bytes();
    if (failure_) std::rethrow_exception(failure_);
    return nullptr;
  }
  if (!taken_.table.empty()) spare_tables_.push_back(std::move(taken_.table));
  taken_ = std::move(fired_.front());
  fired_.pop_front();
  if (taken_.turnout.has_own) awaits_own_ = false;
  return &taken_;
}

void TriggeredRounds::serve() {
  std::unique_lock lock{mutex_};
  for (;;) {
    changed_.wait(lock, [&] { return is_open_ || is_ending_; });
    if (!is_open_) return;
    lock.unlock();
    std::exception_ptr failure;
    try {
      while (side_.level().guard([&] { return run_round(await_trigger()); })) {
      }
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    failure_ = failure;
    is_open_ = false;
    changed_.notify_all();
  }
}

RankStatus TriggeredRounds::await_trigger() {
  const Stopwatch clock;
  Grace grace{exchange_seconds_};
  const auto fires = [&](const Notices& notices) {
    const bool may_wait = use_.has_grace && board_->has_one_judge() && notices.ready + notices.left < level_.ranks();
    return suffice(notices) && (!may_wait || grace.is_over(clock.seconds()));
  };
  for (RankStatus own = RankStatus::none;; board_->wait()) {
    if (own == RankStatus::none) {
      const std::lock_guard lock{mutex_};
      own = has_offer_ ? RankStatus::ready : has_left_ ? RankStatus::left : RankStatus::none;
      const int ready = has_offer_ ? 1 : 0;
      if (own != RankStatus::none) board_->post({ready, 1 - ready, missed_ >= max_delay_ ? 1 : 0});
    }
    if (board_->has_fired(fires)) return own;
  }
}

bool TriggeredRounds::suffice(const Notices& notices) const {
  const auto [ready, left, overdue] = notices;
  return overdue == overdue_ && (left == level_.ranks() || (ready > 0 && ready + left >= min_ready_));
}

void TriggeredRounds::count_turnout(RankStatus own, FiredRound& round) {
  const auto count = [](bool holds) { return Index{holds ? 1 : 0}; };
  const Index is_ready = count(own == RankStatus::ready);
  const Index is_in_step = count(own == RankStatus::ready && missed_ == 0);
  missed_ = own == RankStatus::none ? missed_ + 1 : 0;
  std::array sums{latest_.records, is_ready * latest_.records,  is_ready, count(own == RankStatus::left),
                  is_in_step,      count(missed_ >= max_delay_)};
  if (board_ != nullptr) {
    exchange_of(side_.level())
        ->all_reduce({}, reinterpret_cast<std::byte*>(sums.data()), Space::host, ArrayJoiner<Index>{std::ssize(sums)});
    board_->end_round();
  }
  const auto [records, fresh_records, ready, left, in_step, overdue] = sums;
  round.records = records;
  round.fresh_records = fresh_records;
  round.turnout.contributors = static_cast<int>(ready);
  round.turnout.ranks_left = static_cast<int>(left);
  round.is_whole = in_step == level_.ranks();
  overdue_ = overdue;
}

bool TriggeredRounds::run_round(RankStatus own) {
  const Stopwatch clock;
  FiredRound round{.table = {}, .turnout = {.round = rounds_ + 1, .has_own = own == RankStatus::ready}};
  {
    const std::lock_guard lock{mutex_};
    if (own == RankStatus::ready) {
      std::swap(latest_, offered_);
      has_offer_ = false;
    }
    if (!spare_tables_.empty()) {
      round.table = std::move(spare_tables_.back());
      spare_tables_.pop_back();
    }
  }
  count_turnout(own, round);
  const bool is_last = round.turnout.contributors == 0;
  if (is_last && !use_.flushes) return false;
  if (is_last) courier_.set_exact(true);
  ++rounds_;
  missed_rounds_ += own == RankStatus::none ? 1 : 0;
  if (own != RankStatus::ready && !use_.keeps_latest) std::ranges::fill(latest_.table, std::byte{});
  round.table.resize(latest_.table.size());
  const PartJoiner needed{joiner_, {0, use_.whole_round_bytes.value_or(0)}};
  const bool trims = round.is_whole && use_.whole_round_bytes && is_plain(courier_);
  carry(courier_, side_.level(), {}, latest_.table.data(), round.table.data(), Space::host,
        trims ? static_cast<const Joiner&>(needed) : joiner_);
  exchange_seconds_ = clock.seconds();
  {
    const std::lock_guard lock{mutex_};
    is_ending_ ? spare_tables_.push_back(std::move(round.table)) : fired_.push_back(std::move(round));
  }
  changed_.notify_all();
  return !is_last;
}

}  // namespace metamr::detail
