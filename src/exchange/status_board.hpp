#pragma once

#include "metamr/detail/core/function_ref.hpp"

namespace metamr::detail {

/// Counts the ranks that have posted for the next round.
struct Notices {
  int ready = 0;
  int left = 0;
  int overdue = 0;  ///< of those two kinds, the ones that the round may not go without

  Notices operator+(const Notices& more) const {
    return {ready + more.ready, left + more.left, overdue + more.overdue};
  }
  bool operator==(const Notices&) const = default;
};

/// Where each rank of a triggered allreduce tells of itself, once in a round at most, and learns that the round fires.
/// All calls are local, and all but `wake` are for one thread.
class StatusBoard {
 public:
  virtual ~StatusBoard() = default;

  /// Each count is 0 or 1.
  virtual void post(Notices own) = 0;

  /// Once this is true, it will be for all ranks, and this one must join the round. `suffice` is the same on all, and
  /// stays true as notices are added.
  virtual bool has_fired(FunctionRef<bool(const Notices&)> suffice) = 0;

  /// Whether one rank alone calls `suffice`, again and again, so that it may depend on that rank's clock.
  virtual bool has_one_judge() const { return false; }

  /// Gives up the core, at most until this rank is woken. It may return for no reason.
  virtual void wait() = 0;
  virtual void wake() = 0;

  /// Once all ranks are in the round.
  virtual void end_round() = 0;
};

}  // namespace metamr::detail
