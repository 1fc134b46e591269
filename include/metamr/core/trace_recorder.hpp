#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

namespace metamr {

/// A TraceRange that has ended.
struct TraceEvent {
  const std::string* name;         ///< lasts as long as its recorder
  int thread;                      ///< numbered in the order of their first events, from 0 for the recorder's own
  std::chrono::nanoseconds start;  ///< since the recorder was made
  std::chrono::nanoseconds length;
};

/// Notes the TraceRanges of all threads of this process while it lives. There is one at a time. All calls are local.
class TraceRecorder {
 public:
  /// Events beyond the first `most` are left out.
  explicit TraceRecorder(std::size_t most = std::size_t{1} << 20U);
  TraceRecorder(const TraceRecorder&) = delete;
  TraceRecorder& operator=(const TraceRecorder&) = delete;
  ~TraceRecorder();

  /// So far, in the order of their ends.
  std::vector<TraceEvent> events() const;
  bool has_left_out() const;

  struct Log;

 private:
  std::unique_ptr<Log> log_;
};

}  // namespace metamr
