#pragma once

#include <cstddef>
#include <cstdint>

#include "metamr/core/config.hpp"
#include "metamr/detail/cuda/tiles/async_copy.cuh"

// Products of f16 tiles in shared memory, summed in f32: by warp groups on Hopper, and by single warps elsewhere.

namespace metamr::detail::tiles {

inline constexpr int rows_per_warp = 16;
inline constexpr int group_threads = 4 * warp_size;
inline constexpr int piece_values = 8;
inline constexpr int piece_bytes = 16;

/// A block multiplies `rows` rows by `Centers` centres, `Depth` columns at a time.
template <int Centers, int Depth, int Threads, int BlocksPerMultiprocessor>
struct TileShape {
  static constexpr int blocks_per_multiprocessor = BlocksPerMultiprocessor;
  static constexpr int centers = Centers;
  static constexpr int depth = Depth;
  static constexpr int threads = Threads;
  static constexpr int rows = Threads / warp_size * rows_per_warp;
  static constexpr int pieces = Depth / piece_values;
  static constexpr int row_bytes = pieces * piece_bytes;

  /// A lane's sums. In each run of 8 centres it has the pair 2 × (lane % 4) for row lane / 4, then for 8 rows on.
  using Sums = float[Centers / 2];

  /// The hardware's swizzle, which spreads a column of pieces over all banks. A tile is aligned to 1 KiB.
  static __device__ __forceinline__ int offset(int row, int piece) {
    return row * row_bytes + (piece ^ (row * row_bytes / 128 % pieces)) * piece_bytes;
  }
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/// A descriptor's upper half: the swizzle, and the pieces from one eight rows to the next.
template <class Shape>
inline constexpr std::uint64_t tile_layout =
    std::uint64_t{Shape::row_bytes == 128 ? 1 : 2} << 62U | std::uint64_t{8 * Shape::pieces} << 32U;

template <class Shape>
__device__ __forceinline__ std::uint64_t describe_tile(const std::byte* tile) {
  return tile_layout<Shape> | 1U << 16U | (shared_address(tile) & 0x3ffffU) / piece_bytes;
}

// clang-format off
#define METAMR_8_SUMS(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3]), \
                         "+f"(sums[i + 4]), "+f"(sums[i + 5]), "+f"(sums[i + 6]), "+f"(sums[i + 7])
#define METAMR_32_SUMS(i) METAMR_8_SUMS(i), METAMR_8_SUMS(i + 8), METAMR_8_SUMS(i + 16), METAMR_8_SUMS(i + 24)
#define METAMR_TO_32 \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, " \
  "%22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define METAMR_TO_64 \
  METAMR_TO_32 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, " \
  "%52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define METAMR_TO_128 \
  METAMR_TO_64 ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82, %83, " \
  "%84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98, %99, %100, %101, %102, " \
  "%103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114, %115, %116, %117, %118, " \
  "%119, %120, %121, %122, %123, %124, %125, %126, %127"
#define METAMR_WGMMA(centers, sums, tiles) \
  "wgmma.mma_async.sync.aligned.m64n" centers "k16.f32.f16.f16 {" sums "}, " tiles ", 1, 1, 1, 0, 0;"

__device__ __forceinline__ void add_16_columns(float (&sums)[32], std::uint64_t rows, std::uint64_t centers) {
  asm volatile(METAMR_WGMMA("64", METAMR_TO_32, "%32, %33") : METAMR_32_SUMS(0) : "l"(rows), "l"(centers));
}

__device__ __forceinline__ void add_16_columns(float (&sums)[64], std::uint64_t rows, std::uint64_t centers) {
  asm volatile(METAMR_WGMMA("128", METAMR_TO_64, "%64, %65")
               : METAMR_32_SUMS(0), METAMR_32_SUMS(32) : "l"(rows), "l"(centers));
}

__device__ __forceinline__ void add_16_columns(float (&sums)[128], std::uint64_t rows, std::uint64_t centers) {
  asm volatile(METAMR_WGMMA("256", METAMR_TO_128, "%128, %129")
               : METAMR_32_SUMS(0), METAMR_32_SUMS(32), METAMR_32_SUMS(64), METAMR_32_SUMS(96)
               : "l"(rows), "l"(centers));
}
// clang-format on

#undef METAMR_8_SUMS
#undef METAMR_32_SUMS
#undef METAMR_TO_32
#undef METAMR_TO_64
#undef METAMR_TO_128
#undef METAMR_WGMMA

/// Keeps the compiler from moving a use of the sums across this point.
template <int Count>
__device__ __forceinline__ void pin(float (&sums)[Count]) {
#pragma unroll
  for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
}

/// Each thread calls it between writing a tile and the barrier.
__device__ __forceinline__ void publish_tiles() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

template <class Shape>
__device__ __forceinline__ void start_product(typename Shape::Sums& sums, const std::byte* rows,
                                              const std::byte* centers) {
  const unsigned group = __shfl_sync(all_lanes, threadIdx.x / group_threads, 0);
  const std::uint64_t own_rows = describe_tile<Shape>(rows + group * 4 * rows_per_warp * Shape::row_bytes);
  const std::uint64_t all_centers = describe_tile<Shape>(centers);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (int piece = 0; piece < Shape::pieces; piece += 2) add_16_columns(sums, own_rows + piece, all_centers + piece);
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Waits for this warp's products, but for the last `Pending`.
template <int Pending>
__device__ __forceinline__ void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

#else

template <int Count>
__device__ __forceinline__ void pin(float (&/*sums*/)[Count]) {}

__device__ __forceinline__ void publish_tiles() {}

/// Four 8 × 8 matrices, each of whose rows one lane names.
template <bool Transposes = false>
__device__ __forceinline__ uint4 load_matrices(const std::byte* own_row) {
  uint4 pairs;
#define METAMR_LDMATRIX(order)                                                             \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" order ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(pairs.x), "=r"(pairs.y), "=r"(pairs.z), "=r"(pairs.w)                \
               : "r"(shared_address(own_row))                                              \
               : "memory")
  if constexpr (Transposes) {
    METAMR_LDMATRIX(".trans");
  } else {
    METAMR_LDMATRIX("");
  }
#undef METAMR_LDMATRIX
  return pairs;
}

__device__ __forceinline__ void add_8_columns(float* sums, unsigned upper_rows, unsigned lower_rows, unsigned centers) {
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
               : "r"(upper_rows), "r"(lower_rows), "r"(centers));
}

template <class Shape>
__device__ __forceinline__ void start_product(typename Shape::Sums& sums, const std::byte* rows,
                                              const std::byte* centers) {
  const int lane = static_cast<int>(threadIdx.x % warp_size);
  const int first_row = static_cast<int>(threadIdx.x / warp_size) * rows_per_warp;
#pragma unroll
  for (int piece = 0; piece < Shape::pieces; piece += 2) {
    const uint4 x = load_matrices(rows + Shape::offset(first_row + lane % 16, piece + lane / 16));
#pragma unroll
    for (int j = 0; j < Shape::centers; j += 16) {
      const uint4 c = load_matrices(centers + Shape::offset(j + lane % 16, piece + lane / 16));
      add_8_columns(sums + j / 2, x.x, x.y, c.x);
      add_8_columns(sums + j / 2 + 4, x.x, x.y, c.y);
      add_8_columns(sums + j / 2, x.z, x.w, c.z);
      add_8_columns(sums + j / 2 + 4, x.z, x.w, c.w);
    }
  }
}

template <int Pending>
__device__ __forceinline__ void await_products() {}

#endif

}  // namespace metamr::detail::tiles
