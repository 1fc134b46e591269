#pragma once

namespace metamr {

/// A named span of time, for a TraceRecorder. In a build with CUDA it is an NVTX range too, which profilers show.
class TraceRange {
 public:
  explicit TraceRange(const char* name);
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
  ~TraceRange();
};

}  // namespace metamr
