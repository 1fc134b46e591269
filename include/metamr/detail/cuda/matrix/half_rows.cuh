#pragma once

#include <cstddef>

#include "metamr/detail/cuda/matrix/half_terms.hpp"
#include "metamr/detail/cuda/matrix/row_packets.cuh"
#include "metamr/detail/cuda/tiles/split_product.cuh"

// From rows of floats to strips of halves in shared memory.

namespace metamr::detail {

using Four = Aligned<float, 4>;

__device__ __forceinline__ float scale_value(float x, float factor, float addend, bool squares) {
  const float value = fmaf(x, factor, addend);
  return squares ? value * value : value;
}

/// Twice a float's bits less 2, so that zeros are the greatest.
__device__ __forceinline__ unsigned nonzero_size(float value) { return 2 * __float_as_uint(value) - 2; }

__device__ __forceinline__ bool is_misfit(float scaled) {
  return nonzero_size(scaled) < nonzero_size(tiles::least_split) || !(fabsf(scaled) < tiles::beyond_split);
}

/// Eight lanes share a row of a strip.
__device__ __forceinline__ int strip_row(int i) { return 4 * i + tiles::lane_index() / 8; }
__device__ __forceinline__ int strip_column() { return tiles::lane_index() % 8 * 4; }

/// A warp's rows of a strip, between loading and splitting them: 8, 16 or 32, and at most `Count` × 4.
template <int Count>
class StripRows {
 public:
  __device__ __forceinline__ void load_scales(const StripScales& scales) {
    factors_ = four_of(scales.factors);
    addends_ = four_of(scales.addends);
    origins_ = four_of(scales.origins);
  }

  __device__ __forceinline__ void load(const RowSource<float>& x, int first_row, int first_column,
                                       int rows = 4 * Count) {
    const int column = first_column + strip_column();
    // The last columns stand in for those beyond them, whose factors are zeros.
    const auto load_rows = [&](const auto& four_at) {
      for_rows(rows, [&](int i) { values_[i] = four_at(first_row + strip_row(i)); });
    };
    if (x.in_packets) {
      load_rows([&](int row) { return *reinterpret_cast<const Four*>(x.at(row, lesser(column, x.columns - 4))); });
    } else {
      load_rows([&](int row) {
        const float* const first = x.at(row, column);
        Four four;
#pragma unroll
        for (int n = 0; n < 4; ++n) four.values[n] = n < x.columns - column ? first[n] : 0;
        return four;
      });
    }
  }

  /// Writes those rows of a strip of `Rows`. If it `Checks`, misfits become zeros, and it returns bit 4 × i + n for
  /// this lane's value n of its row i if that is one. Otherwise a large one spoils its row's products.
  template <int Rows, bool Checks>
  __device__ __forceinline__ unsigned split(std::byte* strip, int first_row, bool squares, int rows = 4 * Count) const {
    unsigned least = ~0U;
    unsigned overflows = 0;
    strip += first_row * tiles::Strip::row_bytes;
    for_rows(rows, [&](int i) {
      float scaled[4];
#pragma unroll
      for (int n = 0; n < 4; ++n)
        scaled[n] = scale_value(values_[i].values[n], factors_.values[n], addends_.values[n], squares);
      const tiles::SplitPair left = tiles::split_pair(scaled[0], scaled[1], tiles::low_lift);
      const tiles::SplitPair right = tiles::split_pair(scaled[2], scaled[3], tiles::low_lift);
      *reinterpret_cast<uint2*>(strip + place(i)) = {left.high, right.high};
      *reinterpret_cast<uint2*>(strip + place(i) + Rows * tiles::Strip::row_bytes) = {left.low, right.low};
      const auto size = [&](int n) { return nonzero_size(scaled[n]); };
      least = __vimin3_u32(__vimin3_u32(least, size(0), size(1)), size(2), size(3));
      overflows = tiles::multiply_add_pairs(left.high, 0, tiles::multiply_add_pairs(right.high, 0, overflows));
    });
    unsigned misfits = 0;
    if (Checks && (least < nonzero_size(tiles::least_split) || overflows != 0)) {
      for_rows(rows, [&](int i) {
#pragma unroll
        for (int n = 0; n < 4; ++n) {
          float value = values_[i].values[n];
          asm volatile("" : "+f"(value));  // or the compiler would keep all scaled values for this
          if (is_misfit(scale_value(value, factors_.values[n], addends_.values[n], squares)))
            misfits |= 1U << (4 * i + n);
        }
      });
#pragma unroll 1
      for (unsigned rest = misfits; rest != 0; rest &= rest - 1) {
        const int bit = __ffs(static_cast<int>(rest)) - 1;
        auto* const cell = reinterpret_cast<volatile std::uint16_t*>(strip + place(bit / 4)) + bit % 4;
        cell[0] = 0, cell[Rows * strip_columns] = 0;
      }
    }
    return misfits;
  }

  /// The squared norm about the origins of the row `strip_row(lane % Count)`.
  __device__ __forceinline__ float norm(int rows = 4 * Count) const {
    const float is_real = factors_.values[0] != 0 ? 1 : 0;
    float own[Count] = {};
    for_rows(rows, [&](int i) {
#pragma unroll
      for (int n = 0; n < 4; ++n) {
        const float gap = is_real * values_[i].values[n] - origins_.values[n];
        own[i] += gap * gap;
      }
    });
    // The lanes of a row swap half their terms at each step.
#pragma unroll
    for (int gap = Count / 2; gap > 0; gap /= 2) {
      const bool is_upper = (tiles::lane_index() & gap) != 0;
#pragma unroll
      for (int i = 0; i < gap; ++i) {
        const float given = __shfl_xor_sync(tiles::all_lanes, is_upper ? own[i] : own[i + gap], gap);
        own[i] = (is_upper ? own[i + gap] : own[i]) + given;
      }
    }
    static_assert(Count == 8);
    return own[0];
  }

 private:
  template <class Work>
  static __device__ __forceinline__ void for_rows(int rows, const Work& work) {
    const auto run = [&](int first, int end) {
#pragma unroll
      for (int i = first; i < lesser(end, Count); ++i) work(i);
    };
    run(0, 2);
    if (rows > 8) run(2, 4);
    if (rows > 16) run(4, 8);
  }

  static __device__ __forceinline__ Four four_of(const Pack<float, strip_columns>& values) {
    return *reinterpret_cast<const Four*>(&values[strip_column()]);
  }

  /// Four rows on, the swizzle differs in one bit.
  static __device__ __forceinline__ int place(int i) {
    const int first = tiles::Strip::offset(strip_row(0), strip_column() / 8) + strip_column() % 8 * 2;
    return (first ^ i % 2 * 2 * tiles::piece_bytes) + 4 * i * tiles::Strip::row_bytes;
  }

  Four values_[Count] = {};
  Four factors_;
  Four addends_;
  Four origins_;
};

}  // namespace metamr::detail
