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

  /// Whether ranks that do not meet in every round should do so now. That costs them more than a copy itself.
  bool is_due() const { return is_save_due() || is_copy_due(1); }

  /// Collective. The ranks settle whether to stop or to save before any maps, as a map may change per-record state.
  /// Returns the reason to stop that they agree on.
  StopReason before_round(StopReason own) {
    if (checkpoint_ == nullptr) return StopReason::none;
    const Index for_save = level_.ranks() + 1;  // outweighs all ranks' votes for a copy
    const Index vote = is_save_due() ? for_save : is_copy_due(0) ? 1 : 0;
    const Header all = level_.meet({.records = vote, .stop = static_cast<int>(std::max(own, request()))});
    if (all.stop != 0) return static_cast<StopReason>(all.stop);
    if (all.records > 0) all.records >= for_save ? save(false) : hold();
    is_saved_ = false;
    return StopReason::none;
  }

  /// Collective.
  void after_loop(StopReason reason) { save(reason != StopReason::interrupted); }

 private:
  static constexpr double share_for_copies = 0.02;  ///< of a loop's time

  Index every() const { return checkpoint_ != nullptr ? checkpoint_->options().every : 0; }

  bool is_save_due() const {
    if (checkpoint_ == nullptr) return false;
    return every() > 0 ? is_due_by_count() : since_save_.seconds() >= checkpoint_->options().seconds;
  }

  bool is_copy_due(double least_seconds) const {
    return checkpoint_ != nullptr && checkpoint_->is_held() &&
           since_copy_.seconds() >= std::max(copy_seconds_ / share_for_copies, least_seconds);
  }

  void hold() {
    if (is_saved_) return;
    const Stopwatch clock;
    before_save_();
    checkpoint_->hold(status_);
    copy_seconds_ = clock.seconds();
    since_copy_ = {};
  }

  void save(bool ends) {
    if (checkpoint_ == nullptr || is_saved_) return;
    before_save_();
    checkpoint_->save(status_, ends);
    since_save_ = since_copy_ = {};
  }

  const Level& level_;
  LoopCheckpoint* checkpoint_;
  LoopStatus& status_;
  std::function<void()> before_save_;
  bool is_saved_ = false;  ///< the loop is as it was restored
  Stopwatch since_save_;
  Stopwatch since_copy_;
  double copy_seconds_ = 0;  ///< that the last one took
};

}  // namespace metamr::detail
