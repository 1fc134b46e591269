#pragma once

#include <cstddef>

#include "metamr/detail/cuda/tiles/warp.cuh"

// Copies from device to shared memory that bypass the registers. Before sm_80 they are plain ones.

namespace metamr::detail::tiles {

/// The block's dynamic shared memory, aligned as the tiles of half_product.cuh must be.
__device__ __forceinline__ std::byte* shared_memory() {
  extern __shared__ __align__(1024) uint4 shared_packets[];
  return reinterpret_cast<std::byte*>(shared_packets);
}

__device__ __forceinline__ void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/// A whole warp asks the L2 cache for a run of whole packets of 16 bytes. Before Hopper it does nothing.
__device__ __forceinline__ void prefetch([[maybe_unused]] const void* first, [[maybe_unused]] int bytes) {
#if __CUDA_ARCH__ >= 900
  asm volatile(
      "{ .reg .pred p; elect.sync _|p, 0xffffffff; @p cp.async.bulk.prefetch.L2.global [%0], %1; }" ::"l"(first),
      "r"(bytes));
#endif
}

__device__ __forceinline__ unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// Stores an aligned run in shared memory. In a large kernel the compiler would cut an assignment into its elements.
template <class T, int Length>
__device__ __forceinline__ void store_together(T* to, const T (&run)[Length]) {
  const unsigned address = shared_address(to);
  if constexpr (Length == 1) {
    *to = run[0];
  } else if constexpr (sizeof(T) == sizeof(double)) {
#pragma unroll
    for (int i = 0; i < Length; i += 2)
      asm volatile("st.shared.v2.f64 [%0], {%1, %2};" ::"r"(address + 8 * i), "d"(run[i]), "d"(run[i + 1]) : "memory");
  } else if constexpr (Length == 2) {
    asm volatile("st.shared.v2.f32 [%0], {%1, %2};" ::"r"(address), "f"(run[0]), "f"(run[1]) : "memory");
  } else {
    asm volatile("st.shared.v4.f32 [%0], {%1, %2, %3, %4};" ::"r"(address), "f"(run[0]), "f"(run[1]), "f"(run[2]),
                 "f"(run[3])
                 : "memory");
  }
}

/// Writes zeros unless `present`.
template <int Bytes>
__device__ __forceinline__ void start_copy(void* to, const void* from, bool present = true) {
#if __CUDA_ARCH__ >= 800
  const int size = present ? Bytes : 0;
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from), "r"(size)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared_address(to)), "l"(from), "n"(Bytes),
                 "r"(size)
                 : "memory");
  }
#else
  struct alignas(Bytes) Piece {
    unsigned words[Bytes / 4];
  };
  *static_cast<Piece*>(to) = present ? *static_cast<const Piece*>(from) : Piece{};
#endif
}

/// Leaves `to` as it is unless the copy `is_wanted`. An `if` around `start_copy` would cost a branch.
template <int Bytes>
__device__ __forceinline__ void start_copy_if(bool is_wanted, unsigned to, const void* from) {
#if __CUDA_ARCH__ >= 800
  if constexpr (Bytes == 16) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p cp.async.cg.shared.global [%0], [%1], 16; }" ::"r"(to),
                 "l"(from), "r"(int{is_wanted})
                 : "memory");
  } else {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p cp.async.ca.shared.global [%0], [%1], %3; }" ::"r"(to),
                 "l"(from), "r"(int{is_wanted}), "n"(Bytes)
                 : "memory");
  }
#else
  if (is_wanted) start_copy<Bytes>(__cvta_shared_to_generic(to), from);
#endif
}

__device__ __forceinline__ void close_copy_group() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits for this thread's copies, but for its last `Pending` groups.
template <int Pending>
__device__ __forceinline__ void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}

}  // namespace metamr::detail::tiles
