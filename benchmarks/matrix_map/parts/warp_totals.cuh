#pragma once

#include "parts/join_totals.cuh"
#include "parts/split_product.cuh"
#include "parts/split_rows.cuh"

// The second product: from a tile's weights and split rows in shared memory to totals in registers.

namespace matrix_map {

/// Totals in registers take this many tiles before they go to memory, which bounds their rounding error.
inline constexpr int tiles_per_save = 128;

/// A warp's totals for 16 centres. Where a team has more warps than its centres need, they share out the columns.
template <class Shape>
class WarpTotals {
 public:
  __device__ explicit WarpTotals(int warp)
      : first_center_(warp % center_warps * 16), first_group_(warp / center_warps * groups) {}

  /// `weights` loads as a `Tile` with a centre to a row, and `x` is the team's split tile, read as `Rows`.
  template <class Rows = SplitRows<Shape>, class Weights>
  __device__ void add_tile(Weights weights, Piece* x) {
    SplitFragment r[steps];
    float inverses[2];
    split_weights(r, inverses, weights);
    if constexpr (Shape::warps > center_warps) x += first_group_ / slab_groups * Shape::slab_pieces;
#pragma unroll
    for (int first = 0; first < groups; first += batch) {
      const Rows rows{x, first};
      SplitProduct<batch, steps, Shape::by_warpgroup> product;
#pragma unroll
      for (int s = 0; s < steps; ++s) product.add(s, r[s], rows);
      product.finish(rows);
#pragma unroll
      for (int i = 0; i < 4 * batch; ++i) {
        float& total = totals_[first + i / 4][i % 4];
        total = fmaf(product.sums[i / 4][i % 4], inverses[i / 2 % 2], total);
      }
    }
  }

  /// Writes the totals to the team's own table, or adds them to it. The tile starts at the given centre and column.
  __device__ void save(const PartialTotals& partial, int table, int k, int tile_center, int tile_column,
                       bool add) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float weight = quad_sum(weights_[half]);
      const int center = tile_center + first_center_ + 8 * half + quad();
      if (center >= k) continue;
      float* row = partial.row(table, center);
      float2* pairs = reinterpret_cast<float2*>(row + tile_column) + 4 * first_group_ + quad_lane();
#pragma unroll
      for (int n = 0; n < groups; ++n) {
        const float2 old = add ? pairs[4 * n] : float2{};
        pairs[4 * n] = {old.x + totals_[n][2 * half], old.y + totals_[n][2 * half + 1]};
      }
      if (tile_column + first_group_ == 0 && quad_lane() == 0) {
        row[partial.columns] = (add ? row[partial.columns] : 0) + weight;
      }
    }
  }

 private:
  static constexpr int center_warps = Shape::centers / 16, steps = Shape::rows / 16;
  static constexpr int groups = Shape::columns / 8 * center_warps / Shape::warps, slab_groups = Shape::warp_columns / 8;
  static constexpr int batch = groups > 8 ? groups / 2 : groups;  ///< Groups in one product, which needs registers too.
  static_assert(Shape::warps % center_warps == 0 && groups % slab_groups == 0);

  /// Sums each centre's weights, scales them by a power of two for this tile, and splits them.
  template <class Weights>
  __device__ void split_weights(SplitFragment (&r)[steps], float (&inverses)[2], Weights weights) {
    Fragment first[steps], second[steps];
#pragma unroll
    for (int s = 0; s < steps; ++s) {
      first[s] = weights.load(first_center_, 4 * s);
      second[s] = weights.load(first_center_, 4 * s + 1);
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float2 pairs[2 * steps];
      float largest = 0, sum = 0;
#pragma unroll
      for (int i = 0; i < 2 * steps; ++i) {
        const int word = i % 2 * 2 + half;
        pairs[i] = {__uint_as_float(first[i / 2].words[word]), __uint_as_float(second[i / 2].words[word])};
        const float larger = fmaxf(fabsf(pairs[i].x), fabsf(pairs[i].y));
        largest = i == 0 ? larger : fmaxf(largest, larger);
        sum = i == 0 ? pairs[i].x + pairs[i].y : sum + (pairs[i].x + pairs[i].y);
      }
      weights_[half] += sum;
      const HalfScale scale(quad_max(largest));
      inverses[half] = scale.inverse;
#pragma unroll
      for (int i = 0; i < 2 * steps; ++i) {
        r[i / 2].set(i % 2 * 2 + half, pairs[i].x * scale.factor, pairs[i].y * scale.factor);
      }
    }
  }

  float totals_[groups][4] = {};
  float weights_[2] = {};
  int first_center_, first_group_;
};

}  // namespace matrix_map
