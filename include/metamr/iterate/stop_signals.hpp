#pragma once

#include <atomic>

namespace metamr {

/// While it lives, SIGINT and SIGTERM set a flag instead of ending the process. The earlier handlers come back after.
/// A process can have one at a time. All calls are local.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  /// For CheckpointOptions::interrupt.
  const std::atomic<bool>* flag() const;

  /// The number of the first signal that came, or 0.
  int received() const;
};

}  // namespace metamr
