#pragma once

#include "parts/split_model.cuh"
#include "parts/tile_shape.cuh"
#include "problem.cuh"

// X in shared memory, from floats to halves.

namespace matrix_map {

/// 16 rows × 16 columns of X.
struct FloatFragment {
  Fragment first, second;

  template <class Slab>
  static __device__ FloatFragment load(Slab slab, int step) {
    return {slab.load(0, 4 * step), slab.load(0, 4 * step + 1)};
  }

  /// Shifts, scales and splits. For distances, also adds the squares to the norms of the lane's two rows.
  template <Score Kind>
  __device__ SplitFragment split(const LaneColumns columns, float (&norms)[2]) const {
    const auto scaled = [&](unsigned word, int column, float& norm) {
      if constexpr (Kind == Score::dots)
        return fmaf(__uint_as_float(word), columns.scales[column], -columns.origins[column]);
      const float centered = __uint_as_float(word) - columns.origins[column];
      norm = fmaf(centered, centered, norm);
      return centered * columns.scales[column];
    };
    SplitFragment halves;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float a = scaled(first.words[i], i / 2 * 2, norms[i % 2]);
      halves.set(i, a, scaled(second.words[i], i / 2 * 2 + 1, norms[i % 2]));
    }
    return halves;
  }
};

template <class Slab>
__device__ __forceinline__ void store_halves(Slab slab, int step, const SplitFragment& halves) {
  slab.store(0, 4 * step, halves.high);
  slab.store(0, 4 * step + 1, halves.low);
}

/// A team's split tile, or its slabs from `corner` on, as the right operand of the totals. A step is 16 rows.
template <class Shape>
struct SplitRows {
  static constexpr bool transposed = true;
  static constexpr int slab_groups = Shape::warp_columns / 8, step_pieces = Shape::column_warps * Shape::slab_pieces;
  Piece* corner;
  int first_group;

  __device__ Fragment fragment(int step, int group) const {
    group += first_group;
    const typename Shape::HalfSlab slab{corner + step * step_pieces + group / slab_groups * Shape::slab_pieces};
    return load_transposed(slab.at(lane() % 16, group % slab_groups * 2 + lane() / 16));
  }
  __device__ std::uint64_t high(int step) const {
    static_assert(Shape::swizzled || Shape::column_warps == 1, "padding between slabs breaks the step between groups");
    return warpgroup::describe(corner, 8, 32) + step * step_pieces + first_group * 32;
  }
  __device__ std::uint64_t low(int step) const { return high(step) + 16; }
};

}  // namespace matrix_map
