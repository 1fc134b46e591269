#pragma once

#include "metamr/detail/cuda/matrix/half_rows.cuh"
#include "metamr/detail/cuda/matrix/warp_totals.cuh"

// The second product in f16 halves, from a tile's weights and strips in shared memory to a table of doubles.

namespace metamr::detail {

/// Where a group's totals belong: 64 centres and up to 128 columns of a partial table.
struct GroupCells {
  double* first;
  int width;
  int centres;  ///< from the first to the last of all
  int columns;
  const StripScales* scales;
  int first_column;
  bool squares;

  static __device__ __forceinline__ GroupCells of(const PassArguments<float>& pass, const HalfTerms& terms,
                                                  double* table, int first_centre, int first_column, bool squares) {
    const TotalColumns& at = pass.partial.columns;
    return {table + first_centre * at.width + (squares ? at.squares : 0) + first_column,
            static_cast<int>(at.width),
            static_cast<int>(pass.problem.k) - first_centre,
            static_cast<int>(at.squares) - first_column,
            terms.of_totals + (squares ? terms.strips : 0) + first_column / strip_columns,
            first_column,
            squares};
  }
};

/// A tile's weights in shared memory, from a group's first centre on. Its rows are either padded, or `is_swizzled`.
struct WeightTile {
  const float* first;
  int stride;
  bool is_swizzled = false;

  static __device__ __forceinline__ int swizzle(int row, int centre) { return centre ^ (row & 6) * 4; }

  __device__ __forceinline__ const float* at(int row, int centre) const {
    return first + row * stride + (is_swizzled ? swizzle(row, centre) : centre);
  }
};

/// A warp adds the misfits of its group's strip with this number, which the halves left out. Groups have split so many
/// rows each, and left their threads' bits one after another from `misfits` on.
__device__ __forceinline__ void add_misfits(const RowSource<float>& x, int first_row, int strip,
                                            const unsigned* misfits, int split_rows, const WeightTile& weights,
                                            const GroupCells& to) {
  const int lane = from_here_on(tiles::lane_index());
  misfits += strip * tiles::warp_size + lane;
#pragma unroll 1
  for (int top = 0; top < half_rows; top += split_rows, misfits += tiles::group_threads) {
#pragma unroll 1
    for (unsigned own = *misfits; __any_sync(tiles::all_lanes, own != 0); own &= own - 1) {
      const int bit = __ffs(static_cast<int>(own)) - 1;
      const int own_row = top + strip_row(bit / 4);
      const int own_column = strip * strip_columns + strip_column() + bit % 4;
      const bool is_real = own != 0 && own_column < to.columns;
      double own_term = 0;
      if (is_real) {
        own_term = double{*x.at(first_row + own_row, to.first_column + own_column)} -
                   to.scales[strip].origins[own_column % strip_columns];
        if (to.squares) own_term *= own_term;
      }
#pragma unroll 1
      for (unsigned owners = __ballot_sync(tiles::all_lanes, is_real); owners != 0; owners &= owners - 1) {
        const auto of_owner = [&](auto value) {
          return __shfl_sync(tiles::all_lanes, value, __ffs(static_cast<int>(owners)) - 1);
        };
        const double term = of_owner(own_term);
        const auto pair = load_pair(weights.at(of_owner(own_row), 2 * lane));
        double* const cells = to.first + 2 * lane * to.width + of_owner(own_column);
#pragma unroll
        for (int i = 0; i < 2; ++i) {
          if (pair.values[i] != 0 && 2 * lane + i < to.centres)
            add_to_own_cell(cells + i * to.width, pair.values[i] * term);
        }
      }
    }
  }
}

/// A warp's totals for 16 of its group's centres. A lane has two neighbouring ones.
template <bool SumsWeights>
class HalfTotals {
 public:
  /// All four warps call it.
  __device__ __forceinline__ void add_tile(const WeightTile& weights, const std::byte* strips, int count) {
    tiles::SplitFragment left[2];
    float units[2];
    float sums[16] = {};
    split_weights(weights.at(2 * tiles::quad_lane(), own_centre()), weights.stride, left, units);
#pragma unroll
    for (int strip = 0; strip < group_strips; ++strip) {
      if (strip >= count) continue;
      tiles::multiply_strip(sums, left, strips + strip * tiles::strip_bytes(half_rows));
#pragma unroll
      for (int i = 0; i < 16; ++i) totals_[strip][i] = fmaf(sums[i], units[i / 2 % 2], totals_[strip][i]);
    }
  }

  /// `sums` is the cell of the first centre's sum of weights, or null.
  __device__ __forceinline__ void save(const GroupCells& to, double* sums) const {
    const int centre = from_here_on(own_centre());
    // Lanes swap cells so that each quad adds to four neighbouring ones at a time, which halves the atomics' cost.
    const bool is_upper = tiles::quad_lane() >= 2;
    const int first = from_here_on(tiles::quad_lane() % 2 * 2 + tiles::quad_lane() / 2);
    double* const own = to.first + centre * to.width + first;
    float factors[group_strips];
#pragma unroll
    for (int strip = 0; strip < group_strips; ++strip)
      factors[strip] = strip * strip_columns < to.columns ? to.scales[strip].factors[tiles::lane_index()] : 0;
#pragma unroll
    for (int eight = 0; eight < 4 * group_strips; ++eight) {
      double units[2];
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        units[half] = inverse_of(__shfl_sync(tiles::all_lanes, factors[eight / 4], eight % 4 * 8 + 4 * half + first));
        if (to.squares) units[half] *= units[half];
      }
#pragma unroll
      for (int n = 0; n < 2; ++n) {
        const float* const pair = &totals_[eight / 4][eight % 4 * 4 + 2 * n];
        const float given = __shfl_xor_sync(tiles::all_lanes, is_upper ? pair[0] : pair[1], 2);
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          const int column = 8 * eight + 4 * half;
          if (centre + n < to.centres && first + column < to.columns)
            add_to_own_cell(own + n * to.width + column, (is_upper == (half == 1) ? pair[half] : given) * units[half]);
        }
      }
    }
#pragma unroll
    for (int n = 0; SumsWeights && n < 2; ++n) {
      const double sum = tiles::quad_sum(double{sums_[n]});
      if (sums != nullptr && first == 0 && centre + n < to.centres)
        add_to_own_cell(sums + (centre + n) * to.width, sum);
    }
  }

 private:
  static __device__ __forceinline__ int own_centre() {
    return static_cast<int>(threadIdx.x % tiles::group_threads) / 4 * 2;
  }

  /// Of a power of two.
  static __device__ __forceinline__ float inverse_of(float power) {
    return __uint_as_float((254U << 23U) - __float_as_uint(power));
  }

  /// Scales each centre's weights by the power of two that takes the tile's largest near the top of f16's range.
  __device__ __forceinline__ void split_weights(const float* own, int stride, tiles::SplitFragment (&left)[2],
                                                float (&units)[2]) {
    Aligned<float, 2> pairs[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) pairs[i] = load_pair(own + (i / 2 * 8 + i % 2) * stride);
#pragma unroll
    for (int n = 0; n < 2; ++n) {
      float largest = 0x1p-112F;
      float sum = pairs[0].values[n];
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        largest = fmaxf(largest, fabsf(pairs[i].values[n]));
        if (i > 0) sum += pairs[i].values[n];
      }
      if constexpr (SumsWeights) sums_[n] += sum;
      units[n] = __uint_as_float((__float_as_uint(tiles::quad_max(largest)) & 0x7f800000U) - (14U << 23U));
      const float factor = inverse_of(units[n]);
#pragma unroll
      for (int i = 0; i < 4; ++i)
        left[i / 2].set(i % 2 * 2 + n, pairs[2 * i].values[n] * factor, pairs[2 * i + 1].values[n] * factor);
    }
  }

  float totals_[group_strips][16] = {};
  float sums_[2] = {};
};

}  // namespace metamr::detail
