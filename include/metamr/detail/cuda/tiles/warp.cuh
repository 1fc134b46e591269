#pragma once

#include "metamr/detail/cuda/tuning.hpp"

// The parts that kernels on tensor cores are built from: matrix maps, k-means and the Gram matrix.
// In a product, each four neighbouring lanes, a quad, share a row of the left operand.

namespace metamr::detail::tiles {

inline constexpr int warp_size = cuda_tuning::warp;
inline constexpr unsigned all_lanes = 0xffffffffU;

__device__ __forceinline__ int lane_index() { return static_cast<int>(threadIdx.x % warp_size); }
__device__ __forceinline__ int quad() { return lane_index() / 4; }
__device__ __forceinline__ int quad_lane() { return lane_index() % 4; }

/// The shuffle tells the compiler that all lanes agree.
__device__ __forceinline__ int warp_index() {
  return __shfl_sync(all_lanes, static_cast<int>(threadIdx.x / warp_size), 0);
}

template <class T>
__device__ __forceinline__ T quad_sum(T value) {
  value += __shfl_xor_sync(all_lanes, value, 1);
  return value + __shfl_xor_sync(all_lanes, value, 2);
}

__device__ __forceinline__ int warp_sum(int value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(all_lanes, value);
#else
  for (int gap = 1; gap < warp_size; gap *= 2) value += __shfl_xor_sync(all_lanes, value, gap);
  return value;
#endif
}

__device__ __forceinline__ float quad_max(float value) {
  value = fmaxf(value, __shfl_xor_sync(all_lanes, value, 1));
  return fmaxf(value, __shfl_xor_sync(all_lanes, value, 2));
}

/// Whole warps wait for `threads` threads that name the same barrier, from 1 to 15.
__device__ __forceinline__ void barrier(int name, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

/// The same, and tells whether any of them gave true.
__device__ __forceinline__ bool barrier_any(int name, int threads, bool own) {
  int any = 0;
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %3, 0; bar.red.or.pred p, %1, %2, p; selp.b32 %0, 1, 0, p; }"
               : "=r"(any)
               : "r"(name), "r"(threads), "r"(int{own})
               : "memory");
  return any != 0;
}

}  // namespace metamr::detail::tiles
