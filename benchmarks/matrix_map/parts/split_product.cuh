#pragma once

#include "parts/tile.cuh"
#include "parts/warpgroup.cuh"

// A product at f32's accuracy from three of f16: high·high + low·high + high·low. Tensor cores truncate each term to
// the last place of their sum, so a product starts from zero, and its small terms never join a large sum.

namespace matrix_map {

/// 16 rows times `Groups` groups of 8 columns, over `Steps` steps of 16 terms. Call `add` for each step, then `finish`.
/// The right operand gives `fragment(step, group)`: the high halves of its upper and lower 8 terms, then the low ones.
template <int Groups, int Steps, bool ByWarpgroup>
struct SplitProduct {
  float sums[Groups][4] = {}, small[Groups][4] = {};

  template <class Right>
  __device__ void add(int step, const SplitFragment& left, const Right& right) {
    Fragment halves[Groups];
    auto& lesser = Steps == 1 ? sums : small;
#pragma unroll
    for (int n = 0; n < Groups; ++n) halves[n] = right.fragment(step, n);
#pragma unroll
    for (int n = 0; n < Groups; ++n) multiply_add(lesser[n], left.low, halves[n].words[0], halves[n].words[1]);
#pragma unroll
    for (int n = 0; n < Groups; ++n) multiply_add(lesser[n], left.high, halves[n].words[2], halves[n].words[3]);
#pragma unroll
    for (int n = 0; n < Groups; ++n) multiply_add(sums[n], left.high, halves[n].words[0], halves[n].words[1]);
  }

  template <class Right>
  __device__ void finish(const Right&) {
#pragma unroll
    for (int i = 0; Steps > 1 && i < 4 * Groups; ++i) sums[i / 4][i % 4] += small[i / 4][i % 4];
  }
};

/// The same by a warpgroup. The right operand gives the descriptors `high(step)` and `low(step)`.
template <int Groups, int Steps>
struct SplitProduct<Groups, Steps, true> {
  float sums[Groups][4];
  Fragment high[Steps];

  template <class Right>
  __device__ void add(int step, const SplitFragment& left, const Right& right) {
    high[step] = left.high;
    warpgroup::fence();
    warpgroup::start<Right::transposed>(sums, left.low, right.high(step), step > 0);
    warpgroup::start<Right::transposed>(sums, left.high, right.low(step), true);
  }

  template <class Right>
  __device__ void finish(const Right& right) {
#pragma unroll
    for (int s = 0; s < Steps; ++s) warpgroup::start<Right::transposed>(sums, high[s], right.high(s), true);
    warpgroup::await(sums);
  }
};

/// `Count` vectors in shared memory, laid out as a `SplitModel`'s centres, as a right operand that sums along them.
template <int Count>
struct SplitMatrix {
  static constexpr bool transposed = false;
  const Piece* corner;

  __device__ Fragment fragment(int step, int group) const {
    return load_matrices(corner + (4 * step + lane() / 8 % 2 * 2 + lane() / 16) * Count + 8 * group + lane() % 8);
  }
  __device__ std::uint64_t high(int step) const { return warpgroup::describe(corner, 2 * Count, 8) + 4 * step * Count; }
  __device__ std::uint64_t low(int step) const { return high(step) + Count; }
};

/// The same as a right operand that sums across the vectors.
template <int Count>
struct TransposedMatrix {
  static constexpr bool transposed = true;
  const Piece* corner;
  int first_group;

  __device__ Fragment fragment(int step, int group) const {
    return load_transposed(corner + (2 * (first_group + group) + lane() / 16) * Count + 16 * step + lane() % 16);
  }
  __device__ std::uint64_t high(int step) const {
    return warpgroup::describe(corner, 8, 2 * Count) + 2 * first_group * Count + 16 * step;
  }
  __device__ std::uint64_t low(int step) const { return high(step) + Count; }
};

}  // namespace matrix_map
