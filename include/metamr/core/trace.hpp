#pragma once

namespace metamr {

/// An NVTX range for as long as it lives, which profilers such as Nsight Systems show. Nothing in a build without CUDA.
class TraceRange {
 public:
  explicit TraceRange(const char* name);
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
  ~TraceRange();
};

}  // namespace metamr
