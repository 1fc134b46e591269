#pragma once

#include <cstdint>

#include "parts/tile.cuh"

// Hopper's products by four warps at once: 64 rows of the left operand in registers, laid out as for `multiply_add`,
// and the right operand in shared memory, which is read once for all four.

namespace matrix_map::warpgroup {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
inline constexpr bool available = true;
#else
inline constexpr bool available = false;
#endif

/// A right operand made of 8 × 8 matrices of 8 adjacent pieces. The steps between them are counted in pieces, and
/// adding n to the result moves it n pieces on.
__device__ __forceinline__ std::uint64_t describe(const Piece* corner, unsigned inner_step, unsigned outer_step) {
  return std::uint64_t{outer_step} << 32U | inner_step << 16U | (shared_address(corner) & 0x3ffffU) / 16;
}

// `start` begins `sums = left × right`, plus `sums` if `add`. A `Transposed` right operand has a term to a piece.
// clang-format off
#define SUMS(i) "+f"(sums[i][0]), "+f"(sums[i][1]), "+f"(sums[i][2]), "+f"(sums[i][3])
#define SUMS_32 SUMS(0), SUMS(1), SUMS(2), SUMS(3)
#define SUMS_56 SUMS_32, SUMS(4), SUMS(5), SUMS(6)
#define OPERANDS "r"(left.words[0]), "r"(left.words[1]), "r"(left.words[2]), "r"(left.words[3]), "l"(right), \
                 "r"(int{add}), "n"(int{Transposed})
#define FIRST_16 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define FIRST_28 FIRST_16 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27"

template <bool Transposed>
__device__ __forceinline__ void start(float (&sums)[4][4], const Fragment& left, std::uint64_t right, bool add) {
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %21, 0; wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 "
               "{" FIRST_16 "}, {%16, %17, %18, %19}, %20, add, 1, 1, %22; }" : SUMS_32 : OPERANDS);
}

template <bool Transposed>
__device__ __forceinline__ void start(float (&sums)[7][4], const Fragment& left, std::uint64_t right, bool add) {
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %33, 0; wgmma.mma_async.sync.aligned.m64n56k16.f32.f16.f16 "
               "{" FIRST_28 "}, {%28, %29, %30, %31}, %32, add, 1, 1, %34; }" : SUMS_56 : OPERANDS);
}

template <bool Transposed>
__device__ __forceinline__ void start(float (&sums)[8][4], const Fragment& left, std::uint64_t right, bool add) {
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %37, 0; wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 "
               "{" FIRST_28 ", %28, %29, %30, %31}, {%32, %33, %34, %35}, %36, add, 1, 1, %38; }"
               : SUMS_56, SUMS(7) : OPERANDS);
}

#undef SUMS
#undef SUMS_32
#undef SUMS_56
#undef OPERANDS
#undef FIRST_16
#undef FIRST_28
// clang-format on

/// Comes between writing a left operand or the sums and starting a product on them.
__device__ __forceinline__ void fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

/// Waits for the products that this warp has started, after which `sums` may be read.
template <int Groups>
__device__ __forceinline__ void await(float (&sums)[Groups][4]) {
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
#pragma unroll
  for (int i = 0; i < 4 * Groups; ++i) asm volatile("" : "+f"(sums[i / 4][i % 4])::"memory");
}

}  // namespace matrix_map::warpgroup
