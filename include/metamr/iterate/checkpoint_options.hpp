#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "metamr/core/config.hpp"

namespace metamr {

/// Where and when a loop is saved. It is always saved when it ends, unless by an exception.
/// All ranks give a path or none does, but only rank 0's is opened.
struct CheckpointOptions {
  std::string path{};   ///< empty for no checkpoint
  Index every = 0;      ///< saves before the first round, and after each multiple of this many; 0 goes by `seconds`
  double seconds = 60;  ///< between saves, without `every`
  /// Goes on from the file if there is one, and otherwise starts afresh. Without this, an existing file is an error.
  bool resume = false;
  /// Once it is set on any rank, the loop saves and ends with StopReason::interrupted. See StopSignals.
  const std::atomic<bool>* interrupt = nullptr;
  /// If the file cannot be written as a loop ends, other than by an interrupt, rank 0 tells this the reason and the
  /// loop keeps its result. Without it, that is an error like any failed save.
  std::function<void(const std::string&)> on_unsaved_end{};
  /// If it is false on all ranks, a shipped job returns as soon as an interrupt has ended its loop, without the pass
  /// that scores its model. Only the fit's model and its report's reason then count.
  bool scores_when_interrupted = true;
};

}  // namespace metamr
