#pragma once

#include <functional>

#include "metamr/core/level.hpp"
#include "metamr/core/stopwatch.hpp"
#include "metamr/iterate/loop.hpp"

namespace metamr {

/// Cuts short a phase that is no round, such as a job's start. While it lives, `must_stop` tells this thread when to
/// give up, and each loop of this thread then ends after its present round, as at its time limit.
/// All ranks make one or none does, each with limits of its own. One that is made within another heeds that too.
class Deadline {
 public:
  /// What a phase gets after its time is up or it is interrupted. A short one thus always ends as it would without.
  static constexpr double grace_seconds = 0.25;

  /// Local. `seconds` count from now.
  explicit Deadline(double seconds, std::function<bool()> is_interrupted = {});
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
  ~Deadline();

  /// Collective. `time_limit` or `interrupted` if it has told any rank to stop, and otherwise `none`.
  StopReason outcome(const Level& level) const;

  /// Local. Whether this thread has one that has run out. One that would run out within `ahead` seconds does so now:
  /// for a step of that length, which cannot be cut short.
  static bool has_passed(double ahead = 0);

 private:
  StopReason poll(double ahead);

  Deadline* outer_;
  double seconds_;
  std::function<bool()> is_interrupted_;
  Stopwatch clock_;
  double last_calm_ = 0;  ///< when it was last seen not to be interrupted
  StopReason reason_ = StopReason::none;
};

/// Collective. Whether any rank's Deadline has run out. It then stays true. Without one it is false, and sends nothing.
bool must_stop(const Level& level);

}  // namespace metamr
