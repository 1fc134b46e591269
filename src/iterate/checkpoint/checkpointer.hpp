#pragma once

#include <algorithm>
#include <functional>
#include <limits>

#include "metamr/core/stopwatch.hpp"
#include "metamr/detail/iterate/driver.hpp"

namespace metamr::detail {

inline bool is_interrupted(const CheckpointOptions& options) {
  return options.interrupt != nullptr && options.interrupt->load();
}

/// Decides when a loop is saved. Without a checkpoint it does nothing, and sends nothing.
class Checkpointer {
 public:
  Checkpointer(const Level& level, LoopCheckpoint* checkpoint, LoopStatus& status)
      : level_(level), checkpoint_(checkpoint), status_(status) {}

  void keep_steps(Index& steps) {
    if (checkpoint_ != nullptr) checkpoint_->keep_steps(steps);
  }

  /// Collective. `before_save` will run on all ranks.
  void restore(double tolerance, std::function<void()> before_save) {
    before_save_ = std::move(before_save);
    is_saved_ = checkpoint_ != nullptr && checkpoint_->restore(status_, tolerance);
  }

  bool may_be_interrupted() const { return checkpoint_ != nullptr && checkpoint_->options().interrupt != nullptr; }

  /// StopReason::interrupted if this rank's flag is set.
  StopReason request() const {
    return checkpoint_ != nullptr && is_interrupted(checkpoint_->options()) ? StopReason::interrupted
                                                                            : StopReason::none;
  }

  /// The rounds until the next save that goes by their count, which all ranks know.
  Index rounds_to_save() const {
    return every() > 0 ? every() - status_.rounds % every() : std::numeric_limits<Index>::max();
  }

  bool is_due_by_count() const { return every() > 0 && status_.rounds % every() == 0; }

  bool is_due() const {
    if (checkpoint_ == nullptr) return false;
    return every() > 0 ? is_due_by_count() : since_save_.seconds() >= checkpoint_->options().seconds;
  }

  /// Collective. The ranks settle whether to stop or to save before any maps, as a map may change per-record state.
  /// Returns the reason to stop that they agree on.
  StopReason before_round(StopReason own) {
    if (checkpoint_ == nullptr) return StopReason::none;
    const Header all = level_.meet({.records = is_due() ? 1 : 0, .stop = static_cast<int>(std::max(own, request()))});
    if (all.stop != 0) return static_cast<StopReason>(all.stop);
    if (all.records > 0) save(false);
    is_saved_ = false;
    return StopReason::none;
  }

  /// Collective.
  void after_loop(StopReason reason) { save(reason != StopReason::interrupted); }

 private:
  Index every() const { return checkpoint_ != nullptr ? checkpoint_->options().every : 0; }

  void save(bool ends) {
    if (checkpoint_ == nullptr || is_saved_) return;
    before_save_();
    checkpoint_->save(status_, ends);
    since_save_ = {};
  }

  const Level& level_;
  LoopCheckpoint* checkpoint_;
  LoopStatus& status_;
  std::function<void()> before_save_;
  bool is_saved_ = false;  ///< the loop is as it was restored
  Stopwatch since_save_;
};

}  // namespace metamr::detail
