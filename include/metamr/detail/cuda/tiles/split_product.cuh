#pragma once

#include <cstddef>

#include "metamr/detail/cuda/tiles/half_product.cuh"

// A product of floats from three of f16: high × high, and the two crosses of high and low. It needs sm_80.
// Four warps, a group, have 16 rows of the left operand each. A lane's sums are laid out as in half_product.cuh.

namespace metamr::detail::tiles {

inline constexpr int group_rows = 4 * rows_per_warp;

/// An operand in shared memory is made of strips of 32 columns: a tile of high halves, and then one of low halves.
using Strip = TileShape<0, 32, group_threads, 1>;

METAMR_HD constexpr int strip_bytes(int rows) { return 2 * rows * Strip::row_bytes; }

/// A strip's low halves are this much larger than they should be, which keeps them clear of f16's subnormal numbers.
inline constexpr float low_lift = 0x1p11F;

/// From the first of these to below the second, such halves keep 21 bits of a value.
inline constexpr float least_split = 0x1p-15F;
inline constexpr float beyond_split = 65520;

__device__ __forceinline__ unsigned round_pair(float first, float second) {
  unsigned pair = 0;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
#endif
  return pair;
}

__device__ __forceinline__ float2 widen_pair(unsigned pair) {
  float2 wide;
  asm("{ .reg .f16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b; }"
      : "=f"(wide.x), "=f"(wide.y)
      : "r"(pair));
  return wide;
}

/// a × b + c on pairs of halves.
__device__ __forceinline__ unsigned multiply_add_pairs(unsigned a, unsigned b, unsigned c) {
  asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  return c;
}

struct SplitPair {
  unsigned high;
  unsigned low;
};

__device__ __forceinline__ SplitPair split_pair(float first, float second, float lift) {
  const unsigned high = round_pair(first, second);
  const float2 rounded = widen_pair(high);
  return {high, round_pair((first - rounded.x) * lift, (second - rounded.y) * lift)};
}

/// 16 × 16 values of a left operand in a warp's registers. A lane has the pair of columns 2 × quad_lane() of the rows
/// quad() and 8 on, and then the same 8 columns on.
struct SplitFragment {
  unsigned high[4];
  unsigned low[4];
  unsigned sunk[4];  ///< high ÷ low_lift

  __device__ __forceinline__ void set(int i, float first, float second) {
    const SplitPair pair = split_pair(first, second, 1);
    high[i] = pair.high;
    low[i] = pair.low;
    sunk[i] = multiply_add_pairs(pair.high, 0x10001000U, 0);
  }
};

enum class Terms : std::uint8_t { highs, crosses, all };

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/// Of the tile that starts at this piece of shared memory.
__device__ __forceinline__ std::uint64_t describe_strip(unsigned piece) { return tile_layout<Strip> | piece; }

// clang-format off
#define METAMR_4_SUMS(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define METAMR_16_SUMS(i) METAMR_4_SUMS(i), METAMR_4_SUMS(i + 4), METAMR_4_SUMS(i + 8), METAMR_4_SUMS(i + 12)
#define METAMR_TO_16 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define METAMR_WGMMA(columns, sums, operands, adds, layout) \
  "{ .reg .pred adds; setp.ne.b32 adds, " adds ", 0; wgmma.mma_async.sync.aligned.m64n" columns "k16.f32.f16.f16 {" \
  sums "}, " operands ", adds, 1, 1, " layout "; }"

__device__ __forceinline__ void start_step(float (&sums)[16], unsigned left, unsigned right, bool adds) {
  asm volatile(METAMR_WGMMA("32", METAMR_TO_16, "%16, %17", "%18", "0, 0")
               : METAMR_16_SUMS(0) : "l"(describe_strip(left)), "l"(describe_strip(right)), "r"(int{adds}));
}

__device__ __forceinline__ void start_step(float (&sums)[64], unsigned left, unsigned right, bool adds) {
  asm volatile(METAMR_WGMMA("128", METAMR_TO_16 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, "
                            "%29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, "
                            "%47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63",
                            "%64, %65", "%66", "0, 0")
               : METAMR_16_SUMS(0), METAMR_16_SUMS(16), METAMR_16_SUMS(32), METAMR_16_SUMS(48)
               : "l"(describe_strip(left)), "l"(describe_strip(right)), "r"(int{adds}));
}

/// Sums down the rows of the right operand.
__device__ __forceinline__ void start_step(float (&sums)[16], const unsigned (&left)[4], unsigned right, bool adds) {
  asm volatile(METAMR_WGMMA("32", METAMR_TO_16, "{%16, %17, %18, %19}, %20", "%21", "1")
               : METAMR_16_SUMS(0) : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(describe_strip(right)), "r"(int{adds}));
}
// clang-format on

#undef METAMR_4_SUMS
#undef METAMR_16_SUMS
#undef METAMR_TO_16
#undef METAMR_WGMMA

/// Starts the products of a strip of 64 rows with the transpose of one of 2 × `Count`. Each kind of term replaces its
/// sums unless it `adds`.
template <Terms Which, int Count>
__device__ __forceinline__ void start_strips(float (&highs)[Count], bool adds_highs, float (&crosses)[Count],
                                             bool adds_crosses, const std::byte* left, const std::byte* right) {
  const unsigned left_high = shared_address(left) % (1U << 18U) / piece_bytes;
  const unsigned right_high = shared_address(right) % (1U << 18U) / piece_bytes;
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (int piece = 0; piece < Strip::pieces; piece += 2) {
    if constexpr (Which != Terms::crosses)
      start_step(highs, left_high + piece, right_high + piece, adds_highs || piece > 0);
    if constexpr (Which != Terms::highs) {
      start_step(crosses, left_high + group_rows * Strip::pieces + piece, right_high + piece,
                 adds_crosses || piece > 0);
      start_step(crosses, left_high + piece, right_high + 2 * Count * Strip::pieces + piece, true);
    }
  }
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// The product of 32 columns in registers and a strip of 32 rows. Tensor cores truncate each term to the last place
/// of their sum, so the small ones come first.
__device__ __forceinline__ void multiply_strip(float (&sums)[16], const SplitFragment (&left)[2],
                                               const std::byte* right) {
  constexpr int step_pieces = 16 * Strip::pieces;
  const unsigned high = shared_address(right) % (1U << 18U) / piece_bytes;
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (int step = 0; step < 2; ++step) {
    start_step(sums, left[step].low, high + step * step_pieces, step > 0);
    start_step(sums, left[step].sunk, high + (2 + step) * step_pieces, true);
  }
#pragma unroll
  for (int step = 0; step < 2; ++step) start_step(sums, left[step].high, high + step * step_pieces, true);
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  await_products<0>();
  pin(sums);
}

#else

/// 32 terms for 8 columns.
__device__ __forceinline__ void add_two_steps([[maybe_unused]] float* sums, const uint4 (&left)[2], uint4 right) {
#pragma unroll
  for (int step = 0; step < 2; ++step) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(left[step].x), "r"(left[step].y), "r"(left[step].z), "r"(left[step].w),
          "r"(step == 0 ? right.x : right.z), "r"(step == 0 ? right.y : right.w));
#endif
  }
}

template <Terms Which, int Count>
__device__ __forceinline__ void start_strips(float (&highs)[Count], bool adds_highs, float (&crosses)[Count],
                                             bool adds_crosses, const std::byte* left, const std::byte* right) {
  const int lane = lane_index();
  const int row = static_cast<int>(threadIdx.x % group_threads) / warp_size * rows_per_warp + lane % 16;
  uint4 left_high[2];
  uint4 left_low[2];
#pragma unroll
  for (int step = 0; step < 2; ++step) {
    const std::byte* const own = left + Strip::offset(row, 2 * step + lane / 16);
    left_high[step] = load_matrices(own);
    if constexpr (Which != Terms::highs) left_low[step] = load_matrices(own + group_rows * Strip::row_bytes);
  }
  right += Strip::offset(lane % 8, lane / 8);
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    if (Which != Terms::crosses && !adds_highs) highs[i] = 0;
    if (Which != Terms::highs && !adds_crosses) crosses[i] = 0;
  }
#pragma unroll
  for (int i = 0; i < Count; i += 4) {
    const uint4 right_high = load_matrices(right + 2 * i * Strip::row_bytes);
    if constexpr (Which != Terms::crosses) add_two_steps(highs + i, left_high, right_high);
    if constexpr (Which != Terms::highs) {
      add_two_steps(crosses + i, left_low, right_high);
      add_two_steps(crosses + i, left_high, load_matrices(right + 2 * (Count + i) * Strip::row_bytes));
    }
  }
}

__device__ __forceinline__ void multiply_strip(float (&sums)[16], const SplitFragment (&left)[2],
                                               const std::byte* right) {
  const auto words = [](const unsigned(&own)[4]) { return uint4{own[0], own[1], own[2], own[3]}; };
#pragma unroll
  for (float& sum : sums) sum = 0;
#pragma unroll
  for (int piece = 0; piece < Strip::pieces; ++piece) {
    const std::byte* const own = right + Strip::offset(lane_index(), piece);
    const uint4 high = load_matrices<true>(own);
    const uint4 low = load_matrices<true>(own + warp_size * Strip::row_bytes);
    add_two_steps(sums + 4 * piece, {words(left[0].low), words(left[1].low)}, high);
    add_two_steps(sums + 4 * piece, {words(left[0].sunk), words(left[1].sunk)}, low);
    add_two_steps(sums + 4 * piece, {words(left[0].high), words(left[1].high)}, high);
  }
}

#endif

}  // namespace metamr::detail::tiles
