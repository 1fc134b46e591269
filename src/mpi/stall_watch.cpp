#include "mpi/stall_watch.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <thread>
#include <utility>

namespace metamr {

std::string Stall::description() const {
  std::string list;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    list += detail::text(first > 0 ? ", " : "", ranks[first], last > first ? detail::text('-', ranks[last]) : "");
  }
  return detail::text(ranks.size() == 1 ? "rank " : "ranks ", list, ranks.size() == 1 ? " has" : " have",
                      " been awaited for ", seconds < 10 ? std::floor(10 * seconds) / 10 : std::floor(seconds), " s");
}

namespace detail {
namespace {

/// A message's first number. A verdict goes on with the awaited ranks.
enum RollMessage : int { roll_call, roll_answer, roll_verdict };

/// A rank that has waited less is not asked, and one that has looks this often.
constexpr double least_wait_seconds = 0.02;
constexpr double look_seconds = 0.005;

/// These outlive any send, which a stalled rank may never take.
const std::vector<int>& lasting_message(RollMessage kind) {
  static const std::vector<int> call{roll_call};
  static const std::vector<int> answer{roll_answer};
  return kind == roll_call ? call : answer;
}

[[noreturn]] void give_up(const Stall& stall) {
  abandon_mpi({stall.ranks.front(), stall.description()});
  fail(fatal_stall()->cause);
}

}  // namespace

StallWatch::StallWatch(std::shared_ptr<Communicator> ranks, std::vector<int> names, StallOptions options)
    : ranks_(std::move(ranks)),
      names_(std::move(names)),
      options_(std::move(options)),
      grace_(std::clamp(std::min(options_.notice_seconds, options_.limit_seconds), 0.5, 2.0)),
      stagger_(grace_ * static_cast<double>(std::bit_width(static_cast<unsigned>(ranks_->rank())))),
      heard_(names_.size(), never) {}

// A rank that was late may not have waited since, and MPI complains of messages that nobody took.
StallWatch::~StallWatch() {
  if (!mpi_is_running() || ranks_->is_revoked()) return;
  try {
    while (ranks_->receive_any(roll_tag)) continue;
  } catch (const std::exception&) {  // MPI has failed, and nobody is left to tell
  }
  for (MPI_Request& request : sends_) {
    if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
  }
}

void StallWatch::look(State& wait) {
  if (const FatalStall* const ended = fatal_stall()) fail(ended->cause);
  const double now = clock_.seconds();
  if (!wait.start) wait.start = now;
  if (now < *wait.start + least_wait_seconds || now < wait.last_look + look_seconds) return;
  const std::lock_guard lock{mutex_};
  wait.last_look = now;
  receive(now);
  if (!wait.first_look) wait.first_look = now;
  follow_calls(wait, now);
}

void StallWatch::receive(double now) {
  if (sends_are_done()) sends_.clear();
  while (const auto message = ranks_->receive_any(roll_tag)) {
    const auto& [from, numbers] = *message;
    heard_[from] = now;
    if (numbers.front() == roll_verdict) give_up({{numbers.begin() + 1, numbers.end()}, options_.limit_seconds, true});
    if (numbers.front() != roll_call) continue;
    send(from, lasting_message(roll_answer));
    any_call_ = now;
    if (from < ranks_->rank()) lower_call_ = now;
  }
}

// A call that the first look finds may be from a wait that is long over.
void StallWatch::follow_calls(State& wait, double now) {
  if (wait.call ? lower_call_ > *wait.call : any_call_ > *wait.first_look) {
    wait.call.reset();
    wait.is_noticed = true;
    wait.quiet_until = any_call_ + 2 * grace_ + stagger_;
  }
  if (wait.call) {
    if (now >= *wait.call + grace_) conclude(wait, now);
    return;
  }
  const double due =
      wait.is_noticed ? options_.limit_seconds : std::min(options_.notice_seconds, options_.limit_seconds);
  if (now < std::max(*wait.start + due + stagger_, wait.quiet_until)) return;
  send_to_others(lasting_message(roll_call));
  wait.call = now;
}

void StallWatch::conclude(State& wait, double now) {
  const double call = *std::exchange(wait.call, std::nullopt);
  Stall stall{{}, call - *wait.start, call - *wait.start >= options_.limit_seconds};
  for (int rank = 0; rank < ranks_->size(); ++rank) {
    if (rank != ranks_->rank() && heard_[rank] < call) stall.ranks.push_back(names_[rank]);
  }
  if (stall.ranks.empty()) {  // a long message is on its way
    wait.quiet_until = now + std::min(options_.notice_seconds, options_.limit_seconds);
    return;
  }
  wait.is_noticed = true;
  if (stall.is_fatal) stall.seconds = options_.limit_seconds;
  try {
    if (options_.report) options_.report(stall);
  } catch (...) {  // it could not unwind past messages that are on their way
    stall.is_fatal = true;
  }
  if (!stall.is_fatal) return;

  static std::vector<int> verdict;  // there is one in a process's life
  verdict.assign(1, roll_verdict);
  verdict.insert(verdict.end(), stall.ranks.begin(), stall.ranks.end());
  send_to_others(verdict);
  for (const Stopwatch clock; !sends_are_done() && clock.seconds() < grace_;) std::this_thread::yield();
  give_up(stall);
}

void StallWatch::send_to_others(const std::vector<int>& message) {
  for (int rank = 0; rank < ranks_->size(); ++rank) {
    if (rank != ranks_->rank()) send(rank, message);
  }
}

void StallWatch::send(int to, const std::vector<int>& message) {
  const auto* const bytes = reinterpret_cast<const std::byte*>(message.data());
  ranks_->start_send(to, {bytes, std::ssize(message) * Index{sizeof(int)}}, roll_tag, sends_);
}

bool StallWatch::sends_are_done() {
  int done = 0;
  check_mpi(MPI_Testall(static_cast<int>(sends_.size()), sends_.data(), &done, MPI_STATUSES_IGNORE), "MPI_Testall");
  return done != 0;
}

}  // namespace detail
}  // namespace metamr
