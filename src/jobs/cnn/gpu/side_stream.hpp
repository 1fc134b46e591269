#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "metamr/cuda/cuda.hpp"

namespace metamr::cnn {

/// A second stream on a leaf's GPU, for work that the rest of a pass does not wait for. While the leaf is recorded as a
/// graph, such work becomes a branch of it.
class SideStream {
 public:
  /// The leaf's one. The first call cannot be recorded.
  static SideStream& of(const Level& leaf) {
    SideStream& side = leaf.backend().kept<SideStream>();
    if (!side.level_) side.open(leaf);
    return side;
  }

  const DeviceLevel& level() const { return level_.value(); }

  /// What is queued on the result runs after all that the leaf has queued so far.
  const DeviceLevel& follow(const Level& leaf) {
    const CudaScope cuda{leaf};
    order(cuda.stream, stream_.get());
    is_busy_ = true;
    return level();
  }

  /// What the leaf queues next runs after all that was queued here.
  void join(const Level& leaf) {
    const CudaScope cuda{leaf};
    if (std::exchange(is_busy_, false)) order(stream_.get(), cuda.stream);
  }

 private:
  void open(const Level& leaf) {
    const CudaScope cuda{leaf};
    cudaStream_t stream = nullptr;
    check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "making a stream");
    stream_ = {stream, cudaStreamDestroy};
    cudaEvent_t event = nullptr;
    check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "making an event");
    event_ = {event, cudaEventDestroy};
    const Cuda level{{.device = cuda.device, .stream = stream, .threads = 1}};
    level.fence();  // which opens it
    level_.emplace(level);
  }

  void order(cudaStream_t earlier, cudaStream_t later) const {
    check_cuda(cudaEventRecord(event_.get(), earlier), "ordering work");
    check_cuda(cudaStreamWaitEvent(later, event_.get()), "ordering work");
  }

  std::shared_ptr<CUstream_st> stream_;
  std::shared_ptr<CUevent_st> event_;
  std::optional<Cuda> level_;
  bool is_busy_ = false;
};

}  // namespace metamr::cnn
