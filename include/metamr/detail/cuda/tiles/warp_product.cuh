#pragma once

#include "metamr/detail/cuda/tiles/warp.cuh"

// One warp's product of small tiles in registers, as accurate as its type: on tensor cores from sm_80 on, and by
// shuffles before. With g for `quad()` and t for `quad_lane()`, a lane holds
//   of the left operand, 16 × 8:   (g, t), (g + 8, t), (g, t + 4), (g + 8, t + 4)
//   of the right one, 8 × 8:       (t, g), (t + 4, g)
//   of the sums, 16 × 8:           (g, 2t), (g, 2t + 1), (g + 8, 2t), (g + 8, 2t + 1)

namespace metamr::detail::tiles {

template <class T>
__device__ __forceinline__ void multiply_add_by_shuffles(T (&sums)[4], const T (&left)[2], T right) {
#pragma unroll
  for (int term = 0; term < 4; ++term) {
#pragma unroll
    for (int cell = 0; cell < 4; ++cell) {
      sums[cell] += __shfl_sync(all_lanes, left[cell / 2], quad() * 4 + term) *
                    __shfl_sync(all_lanes, right, (quad_lane() * 2 + cell % 2) * 4 + term);
    }
  }
}

/// Over four terms: the first half of each operand.
__device__ __forceinline__ void multiply_add(double (&sums)[4], const double (&left)[2], double right) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(left[0]), "d"(left[1]), "d"(right));
#elif __CUDA_ARCH__ >= 800
  for (int half = 0; half < 2; ++half) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(sums[2 * half]), "+d"(sums[2 * half + 1])
        : "d"(left[half]), "d"(right));
  }
#else
  multiply_add_by_shuffles(sums, left, right);
#endif
}

/// Of each operand it reads only tf32's 11 digits.
__device__ __forceinline__ void multiply_add_tf32(float (&sums)[4], const float (&left)[4], const float (&right)[2]) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(__float_as_uint(left[0])), "r"(__float_as_uint(left[1])), "r"(__float_as_uint(left[2])),
        "r"(__float_as_uint(left[3])), "r"(__float_as_uint(right[0])), "r"(__float_as_uint(right[1])));
#else
  multiply_add_by_shuffles(sums, {left[0], left[1]}, right[0]);
  multiply_add_by_shuffles(sums, {left[2], left[3]}, right[1]);
#endif
}

/// A lane's values of an operand.
template <class T, int Count>
struct Operand {
  T values[Count];

  __device__ __forceinline__ void set(int i, T value) { values[i] = value; }
  __device__ __forceinline__ void set_unrounded(int i, T value) { values[i] = value; }
};

/// A float is the sum of two tf32 numbers, which have its range. So unlike f16 halves they need no scaling.
template <int Count>
struct Operand<float, Count> {
  float high[Count];
  float low[Count];

  __device__ __forceinline__ void set(int i, float value) {
    high[i] = __uint_as_float((__float_as_uint(value) + 0x1000U) & ~0x1fffU);
    low[i] = value - high[i];
  }

  /// An instruction less, for twice the error: up to 1e-6 of a term, if the other operand is rounded.
  __device__ __forceinline__ void set_unrounded(int i, float value) {
    high[i] = __uint_as_float(__float_as_uint(value) & ~0x1fffU);
    low[i] = value - high[i];
  }
};

__device__ __forceinline__ void multiply_add(double (&sums)[4], const Operand<double, 4>& left,
                                             const Operand<double, 2>& right) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(left.values[0]), "d"(left.values[1]), "d"(left.values[2]), "d"(left.values[3]), "d"(right.values[0]),
        "d"(right.values[1]));
#else
  multiply_add(sums, {left.values[0], left.values[1]}, right.values[0]);
  multiply_add(sums, {left.values[2], left.values[3]}, right.values[1]);
#endif
}

/// Tensor cores truncate these sums, so add no more than `longest_chain` products to one: see ShortChain.
__device__ __forceinline__ void multiply_add(float (&sums)[4], const Operand<float, 4>& left,
                                             const Operand<float, 2>& right) {
  multiply_add_tf32(sums, left.low, right.high);
  multiply_add_tf32(sums, left.high, right.low);
  multiply_add_tf32(sums, left.high, right.high);
}

inline constexpr int longest_chain = 4;

/// Where a few products go before `add_to` adds them to longer sums by ordinary arithmetic. Doubles are rounded
/// properly, so their chain just goes on.
template <class T, int Count>
struct ShortChain {
  static constexpr bool goes_on = sizeof(T) == sizeof(double);

  T sums[Count][4];

  __device__ __forceinline__ explicit ShortChain(const T (&longer)[Count][4]) {
#pragma unroll
    for (int i = 0; i < 4 * Count; ++i) sums[i / 4][i % 4] = goes_on ? longer[i / 4][i % 4] : T{};
  }

  __device__ __forceinline__ void add_to(T (&longer)[Count][4]) const {
#pragma unroll
    for (int i = 0; i < 4 * Count; ++i) {
      longer[i / 4][i % 4] = goes_on ? sums[i / 4][i % 4] : longer[i / 4][i % 4] + sums[i / 4][i % 4];
    }
  }
};

}  // namespace metamr::detail::tiles
