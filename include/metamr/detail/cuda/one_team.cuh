#pragma once

#include <cstddef>

#include "metamr/core/buffer.hpp"
#include "metamr/core/team.hpp"
#include "metamr/detail/cuda/lanes.cuh"

// The kernel of `as_team`, and so of every team update. Its team is one block, or for long rows a cooperative grid.

namespace metamr::detail {

/// Where the blocks of a grid meet, in device memory. It starts as zeros.
struct GridMeeting {
  unsigned long long arrivals;
  uint4 results[2][cuda_tuning::most_team_blocks];
};

/// Waits for all threads of the grid, and for what they wrote.
inline __device__ __noinline__ void sync_grid(GridMeeting* meeting) {
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    const unsigned long long all = (atomicAdd(&meeting->arrivals, 1ULL) / gridDim.x + 1) * gridDim.x;
    const volatile unsigned long long* const arrivals = &meeting->arrivals;
    while (*arrivals < all) {
    }
    __threadfence();
  }
  __syncthreads();
}

/// All threads of a kernel, or one of its warps. That is told at run time, so that an update is compiled once.
class KernelGroup {
  static constexpr int warp = cuda_tuning::warp;

 public:
  /// `meeting` is null unless the group has several blocks.
  __device__ KernelGroup(int lanes, GridMeeting* meeting)
      : block_(meeting != nullptr ? static_cast<int>(blockDim.x) : lanes), lanes_(lanes), meeting_(meeting) {}

  __device__ __forceinline__ int lanes() const { return lanes_; }

  __device__ __forceinline__ int lane() const {
    return static_cast<int>(lanes_ == warp ? threadIdx.x % warp : blockIdx.x * blockDim.x + threadIdx.x);
  }

  __device__ __forceinline__ void sync() const {
    if (meeting_ != nullptr) return sync_grid(meeting_);
    lanes_ == warp ? __syncwarp() : __syncthreads();
  }

  /// The blocks' results take turns in two buffers, so one barrier is enough.
  template <class Op, class T>
  __device__ __forceinline__ T all_reduce(const Op& op, T value) {
    value = block_.all_reduce(op, value);
    if (meeting_ == nullptr) return value;
    turn_ = 1 - turn_;
    return across_blocks(op, value, meeting_, turn_);
  }

 private:
  template <class Op, class T>
  static __device__ __noinline__ T across_blocks(Op op, T value, GridMeeting* meeting, int turn) {
    uint4* const results = meeting->results[turn];
    if (threadIdx.x == 0) *reinterpret_cast<T*>(results + blockIdx.x) = value;
    sync_grid(meeting);
    value = op.identity();
#pragma unroll 1
    for (unsigned block = threadIdx.x % warp; block < gridDim.x; block += warp) {
      value = op(value, *reinterpret_cast<const T*>(results + block));
    }
    return join_down_warp(op, value, 1);
  }

  BlockGroup<false> block_;
  int lanes_;
  GridMeeting* meeting_;
  int turn_ = 0;
};

/// Lanes that `reduce_rows` can split into warps.
class KernelLanes : public StridingLanes<KernelGroup> {
 public:
  __device__ explicit KernelLanes(const KernelGroup& group) : StridingLanes<KernelGroup>(group) {}

  /// This lane's warp, if warps get through such rows sooner apart than together. Otherwise all lanes.
  __device__ __forceinline__ KernelLanes part_for(Shape rows) const {
    constexpr int warp = cuda_tuning::warp;
    const Index apart = (rows.keys * warp / lanes() + 1) * (rows.width / warp + 1);
    const Index together = rows.keys * (rows.width / lanes() + 1 + cuda_tuning::steps_per_barrier);
    return apart <= together ? KernelLanes{KernelGroup{warp, nullptr}} : *this;
  }

  /// One value from each lane.
  template <class Op, class T>
  __device__ __forceinline__ T join(const Op& op, T value) {
    return group_.all_reduce(op, value);
  }
};

template <class Function>
struct OneTeamArguments {
  Function function;
  GridMeeting* meeting;
  int* fault;
};

// Without the 1, the compiler may halve the registers for a second block, which never comes.
template <class Function>
__global__ void __launch_bounds__(cuda_tuning::streaming_threads, 1)
    one_team_kernel(const __grid_constant__ OneTeamArguments<Function> work) {
  await_earlier_kernel();
  Team<KernelLanes> team{KernelLanes{KernelGroup{static_cast<int>(gridDim.x * blockDim.x), work.meeting}}};
  work.function(team);
  if (TeamAccess::fault(team) != Fault::none) *work.fault = static_cast<int>(TeamAccess::fault(team));
}

template <class Function>
void run_one_team(const DeviceLevel& level, Index length, const Function& function) {
  constexpr int threads = cuda_tuning::streaming_threads;
  const CudaScope cuda{level};
  const Index lanes = round_up(length / 2 + 1, cuda_tuning::warp);
  OneTeamArguments<Function> work{function, nullptr, kernel_flags(level).fault};
  if (length < cuda_tuning::least_grid_team_length) {
    return launch_early(cuda, one_team_kernel<Function>, {.threads = static_cast<int>(lesser<Index>(lanes, threads))},
                        work);
  }
  Buffer<GridMeeting> meeting{level, 1, Allocation::scratch};
  level.backend().zero(meeting.data(), meeting.bytes());
  work.meeting = meeting.data();
  const Index blocks = lesser<Index>(lanes / threads, lesser<int>(cuda.multiprocessors, cuda_tuning::most_team_blocks));
  launch(cuda, one_team_kernel<Function>, {.blocks = static_cast<int>(blocks), .threads = threads, .cooperative = true},
         work);
}

}  // namespace metamr::detail
