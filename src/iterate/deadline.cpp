#include "metamr/iterate/deadline.hpp"

#include <algorithm>
#include <utility>

namespace metamr {
namespace {

thread_local Deadline* innermost_deadline = nullptr;

}  // namespace

Deadline::Deadline(double seconds, std::function<bool()> is_interrupted)
    : outer_(std::exchange(innermost_deadline, this)),
      seconds_(std::max(seconds, 0.0)),
      is_interrupted_(std::move(is_interrupted)) {}

Deadline::~Deadline() { innermost_deadline = outer_; }

StopReason Deadline::outcome(const Level& level) const {
  return static_cast<StopReason>(level.meet({.stop = static_cast<int>(reason_)}).stop);
}

bool Deadline::has_passed(double ahead) {
  for (Deadline* deadline = innermost_deadline; deadline != nullptr; deadline = deadline->outer_) {
    innermost_deadline->reason_ = std::max(innermost_deadline->reason_, deadline->poll(ahead));
  }
  return innermost_deadline != nullptr && innermost_deadline->reason_ != StopReason::none;
}

StopReason Deadline::poll(double ahead) {
  const double now = clock_.seconds();
  if (!is_interrupted_ || !is_interrupted_()) last_calm_ = now;
  if (now + ahead >= seconds_ + grace_seconds) reason_ = std::max(reason_, StopReason::time_limit);
  if (now >= last_calm_ + grace_seconds) reason_ = StopReason::interrupted;
  return reason_;
}

bool must_stop(const Level& level) {
  return innermost_deadline != nullptr && level.meet({.records = Deadline::has_passed() ? 1 : 0}).records > 0;
}

}  // namespace metamr
