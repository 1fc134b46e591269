#pragma once

#include "jobs/kmeans/gpu/least_two.cuh"

// Two ways for a lane to find the least two of its scores for one row, tile after tile. Each takes
// `score(i)` for i below Count, and numbers a centre from the lane's first.

namespace metamr::kmeans::gpu {

/// The centre of a lane's i-th score in a tile.
__device__ constexpr int center_of(int i) { return i / 2 * 8 + i % 2; }

/// Sees the scores as lines of 8, and keeps the least of each line and of each column. The least score is where the
/// least line and column cross. The second is in another line or another column, so it is the lesser of their seconds.
/// That takes few instructions for each score, but many at the end.
class GridRanking {
 public:
  __device__ __forceinline__ GridRanking() {
#pragma unroll
    for (float& column : columns_) column = INFINITY;
  }

  template <int Count, class Score>
  __device__ __forceinline__ void take(const Score& score, int first_center) {
#pragma unroll
    for (int first = 0; first < Count; first += line) {
      float least = score(first);
#pragma unroll
      for (int i = 0; i < line; ++i) {
        if (i > 0) least = fminf(least, score(first + i));
        columns_[i] = fminf(columns_[i], score(first + i));
      }
      lines_.take(least, first_center + center_of(first));
    }
  }

  __device__ __forceinline__ LeastTwo result() const {
    LeastTwo column{.least = columns_[0]};
#pragma unroll
    for (int i = 1; i < line; ++i) column.take(columns_[i], center_of(i));
    return {column.least, fminf(column.second, lines_.second), lines_.index + column.index};
  }

 private:
  static constexpr int line = 8;

  LeastTwo lines_;
  float columns_[line];
};

/// For up to 16 scores in a tile. Each carries its number in its last four bits, which Precision allows for.
class TaggedRanking {
 public:
  template <int Count, class Score>
  __device__ __forceinline__ void take(const Score& score, int first_center) {
    static_assert(Count <= tag_mask + 1);
    const float2 tile = play<0, Count>(score);
    all_.take({tile.x, tile.y, first_center});
  }

  __device__ __forceinline__ LeastTwo result() const {
    return {all_.least, all_.second, all_.index + center_of(__float_as_int(all_.least) & tag_mask)};
  }

 private:
  static constexpr int tag_mask = 15;

  template <int I>
  static __device__ __forceinline__ float tagged(float score) {
    int bits;  // (score & ~tag_mask) | I, for which the compiler would take two instructions
    asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(bits) : "r"(__float_as_int(score)), "r"(~tag_mask), "n"(I));
    return __int_as_float(bits);
  }

  template <int First, int Count, class Score>
  static __device__ __forceinline__ float2 play(const Score& score) {
    if constexpr (Count == 2) {
      const float a = tagged<First>(score(First));
      const float b = tagged<First + 1>(score(First + 1));
      return {fminf(a, b), fmaxf(a, b)};
    } else {
      const float2 a = play<First, Count / 2>(score);
      const float2 b = play<First + Count / 2, Count / 2>(score);
      return {fminf(a.x, b.x), fminf(fmaxf(a.x, b.x), fminf(a.y, b.y))};
    }
  }

  LeastTwo all_;
};

}  // namespace metamr::kmeans::gpu
