#pragma once

#include <cuda.h>

#include <cstdint>

#include "parts/tile.cuh"

// Copies from device to shared memory that bypass the registers: by each lane, or on Hopper by the copy engine (TMA).

namespace matrix_map {

/// Copies 1 or 4 floats, or zeros unless `present`.
template <int Floats>
__device__ __forceinline__ void start_copy(void* to, const void* from, bool present) {
  const int bytes = present ? 4 * Floats : 0;
  if constexpr (Floats == 4) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from), "r"(bytes));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(shared_address(to)), "l"(from), "r"(bytes));
  }
}

__device__ __forceinline__ void close_copy_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits for this warp's copies, but for its last `Pending` groups.
template <int Pending>
__device__ __forceinline__ void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
  __syncwarp();
}

#if __CUDA_ARCH__ >= 900
inline constexpr bool has_copy_engine = true;
#else
inline constexpr bool has_copy_engine = false;
#endif

/// Orders this thread's writes to shared memory before those of the copy engine and the reads of warpgroup products
/// that follow the next barrier.
__device__ __forceinline__ void publish_writes() {
  if constexpr (has_copy_engine) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// In shared memory. One lane starts a copy of a box of X, and any may wait for it.
struct BoxCopy {
  std::uint64_t barrier;

  __device__ void reset() { asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(shared_address(this)) : "memory"); }

  __device__ void start(Piece* to, int bytes, const CUtensorMap& map, int row, int column) {
    if constexpr (has_copy_engine) {
      asm volatile(
          "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%2], [%3, {%4, %5}], [%0];" ::
              "r"(shared_address(this)),
          "r"(bytes), "r"(shared_address(to)), "l"(&map), "r"(column), "r"(row)
          : "memory");
    }
  }

  /// `parity` is 0 for the first copy, and alternates.
  __device__ void await(unsigned parity) {
    if constexpr (has_copy_engine) {
      asm volatile(
          "{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again; }" ::"r"(
              shared_address(this)),
          "r"(parity)
          : "memory");
      __syncwarp();
    }
  }
};

}  // namespace matrix_map
