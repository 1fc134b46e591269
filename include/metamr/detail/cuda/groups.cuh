#pragma once

#include "metamr/detail/cuda/cluster_gather.cuh"
#include "metamr/detail/cuda/join.cuh"

// The threads that make up a team. Each group gives lane(), lanes(), sync() and all_reduce(op, value),
// which leaves the same bits on every lane. A map's kernel first calls open(), which is also a sync().

namespace metamr::detail {

/// A power-of-two run of lanes within a warp. Its size is a run-time value, so one kernel serves all narrow rows.
class SubWarp {
 public:
  __device__ explicit SubWarp(int lanes)
      : lanes_(lanes),
        lane_(static_cast<int>(threadIdx.x) & (lanes - 1)),
        mask_((tiles::all_lanes >> (cuda_tuning::warp - lanes)) << (threadIdx.x % cuda_tuning::warp - lane_)) {}

  __device__ __forceinline__ int lane() const { return lane_; }
  __device__ __forceinline__ int lanes() const { return lanes_; }
  __device__ __forceinline__ void open() const { sync(); }
  __device__ __forceinline__ void sync() const { __syncwarp(mask_); }

  template <class Op, class T>
  __device__ __forceinline__ T all_reduce(const Op& op, T value) const {
    // A shuffle under a team's own mask costs several times more, and is needed only where teams have parted ways.
    if (__builtin_expect(__activemask() != tiles::all_lanes, 0)) {
#pragma unroll 1
      for (int distance = 1; distance < lanes_; distance *= 2) value = op(value, shuffle_xor(mask_, value, distance));
      return value;
    }
    // Each branch costs as much as a step.
    const auto join = [&](int distance) { value = op(value, shuffle_xor(tiles::all_lanes, value, distance)); };
    if (lanes_ >= 4) {
      join(1), join(2);
      if (lanes_ >= 16) {
        join(4), join(8);
        if (lanes_ == 32) join(16);
      } else if (lanes_ == 8) {
        join(4);
      }
    } else if (lanes_ == 2) {
      join(1);
    }
    return value;
  }

 private:
  int lanes_;
  int lane_;
  unsigned mask_;
};

/// A whole block, or with `MayCluster` all blocks of its cluster.
template <bool MayCluster>
class BlockGroup {
  static constexpr int most_warps = MayCluster ? cuda_tuning::most_cluster_blocks * cuda_tuning::wide_threads / 32 : 32;
  static constexpr int slot_bytes = 16;

 public:
  __device__ explicit BlockGroup(int lanes) : lanes_(lanes) {}

  __device__ __forceinline__ int lane() const { return static_cast<int>(block() * blockDim.x + threadIdx.x); }
  __device__ __forceinline__ int lanes() const { return lanes_; }

  __device__ __forceinline__ void open() const {
#if __CUDA_ARCH__ >= 900
    if (clustered() && threadIdx.x < 2) ClusterGather::open(static_cast<int>(threadIdx.x));
#endif
    sync();
  }

  __device__ __forceinline__ void sync() const {
#if __CUDA_ARCH__ >= 900
    if (clustered()) {
      __cluster_barrier_arrive();
      return __cluster_barrier_wait();
    }
#endif
    __syncthreads();
  }

  /// Warps write their results to every block's shared memory. It is double-buffered, so one barrier is enough.
  template <class Op, class T>
  __device__ __forceinline__ T all_reduce(const Op& op, T value) {
    static_assert(sizeof(T) <= slot_bytes, "team.reduce takes values of at most 16 bytes");
    constexpr int warp = cuda_tuning::warp;
    value = across_warp(op, value);
    if (lanes_ == warp) return value;
    const int position = static_cast<int>(threadIdx.x) % warp;
    uint4* const slots = buffer(phase_ % 2);
    if (!clustered()) {
      if (position == 0) *reinterpret_cast<T*>(slots + lane() / warp) = value;
      __syncthreads();
    }
#if __CUDA_ARCH__ >= 900
    if (clustered()) ClusterGather::exchange(phase_, slots + lane() / warp, value, lanes_ / warp);
#endif
    phase_ = (phase_ + 1) % 4;
    value = op.identity();
#pragma unroll 1
    for (int from = position; from < lanes_ / warp; from += warp) {
      value = op(value, *reinterpret_cast<const T*>(slots + from));
    }
    return across_warp(op, value);
  }

 private:
  __device__ __forceinline__ bool clustered() const { return MayCluster && lanes_ > static_cast<int>(blockDim.x); }

  __device__ __forceinline__ unsigned block() const {
#if __CUDA_ARCH__ >= 900
    if (MayCluster) return __clusterRelativeBlockRank();
#endif
    return 0;
  }

  static __device__ __forceinline__ uint4* buffer(int which) {
    __shared__ uint4 buffers[2][most_warps];
    return buffers[which];
  }

  template <class Op, class T>
  static __device__ __forceinline__ T across_warp(const Op& op, T value) {
#pragma unroll
    for (int distance = 1; distance < cuda_tuning::warp; distance *= 2) {
      value = op(value, shuffle_xor(tiles::all_lanes, value, distance));
    }
    return value;
  }

  int lanes_;
  int phase_ = 0;
};

}  // namespace metamr::detail
