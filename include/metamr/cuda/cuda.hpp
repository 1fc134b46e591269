#pragma once

#include <cuda_runtime_api.h>

#include <optional>
#include <string>

#include "metamr/core/level.hpp"

// Any C++ compiler can include this, which is enough to run the shipped jobs. Your own functors need cuda.cuh.

namespace metamr {

struct CudaOptions {
  /// Unset: under Ranks and without a stream, by node-local rank; otherwise the current device.
  std::optional<int> device{};
  /// The caller's stream, on which all work is queued. Unset: a stream of the level's own,
  /// which waits for the default stream as any blocking stream does.
  std::optional<cudaStream_t> stream{};
  int threads = 0;  ///< host threads, as in CpuOptions
  /// The most bytes of the GPU's memory that this rank's data sets may take. What lies beyond streams from the host.
  /// Unset: what is free, less a reserve for jobs.
  std::optional<Index> memory_budget{};
};

/// The leaf level that runs jobs on one GPU. It touches the GPU only when first used, and throws then if it cannot.
/// It leaves the calling thread's current device as it found it, if the program has opened that one.
class Cuda : public DeviceLevel {
 public:
  explicit Cuda(const CudaOptions& options = {});

  /// 0 without a driver.
  static int device_count();

  /// Empty if this build can run on a visible GPU.
  static std::string why_unavailable();
  static std::string describe(int device);
};

/// Throws Error unless `status` is cudaSuccess.
void check_cuda(cudaError_t status, const char* action);

/// What is needed to queue a kernel or a library call on a GPU level.
struct CudaContext {
  int device = 0;
  cudaStream_t stream = nullptr;
  int multiprocessors = 0;
  int shared_bytes = 0;  ///< the most shared memory that a block can be given
};

/// Makes a GPU level's device current for as long as it lives. Take the stream anew for each piece of work:
/// it differs while rounds are recorded as a graph.
class CudaScope : public CudaContext {
 public:
  explicit CudaScope(const Level& level);
  explicit CudaScope(const CudaContext& context);
  CudaScope(const CudaScope&) = delete;
  CudaScope& operator=(const CudaScope&) = delete;
  ~CudaScope();

 private:
  int previous_device_ = 0;
};

}  // namespace metamr
