#pragma once

#include "parts/split_product.cuh"
#include "parts/split_rows.cuh"

// The fused route's first product: from a warp's floats in shared memory to its scores in registers.

namespace matrix_map {

/// For each slab and 8 centres, a lane's sums as `multiply_add` lays them out.
template <class Shape>
using Scores = float[Shape::slabs][Shape::centers / 8][4];

/// A warp's columns of the model. Their scales are in registers, and so is a model of 16 centres.
template <class Shape>
class WarpModel : public SplitMatrix<Shape::centers> {
 public:
  static constexpr bool in_registers = Shape::centers == 16;

  /// `shared_pieces` is the block's copy of a model that is not `in_registers`.
  __device__ WarpModel(const SplitModel& model, const Piece* shared_pieces, int first_column)
      : SplitMatrix<Shape::centers>{shared_pieces + first_column / 4 * Shape::centers},
        adds_offset_(first_column == 0) {
#pragma unroll
    for (int s = 0; s < Shape::steps; ++s) {
      const int first_piece = first_column / 4 + 4 * s;
      columns_[s] = model.lanes[first_piece + quad_lane()];
#pragma unroll
      for (int i = 0; in_registers && i < 8; ++i) {
        const Piece* piece = model.pieces + (first_piece + i % 2 * 2 + i / 2 % 2) * 16 + i / 4 * 8 + quad();
        fragments_[s][i / 4].words[i % 4] = reinterpret_cast<const unsigned*>(piece)[quad_lane()];
      }
    }
  }

  __device__ Fragment fragment(int step, int group) const {
    if constexpr (in_registers) return fragments_[step][group];
    return SplitMatrix<Shape::centers>::fragment(step, group);
  }

  /// The terms of a slab's scores that come from these columns. Replaces the slab's floats by their halves.
  template <Score Kind>
  __device__ void score(float (&scores)[Shape::centers / 8][4], Piece* slab, const ScoreTerms* terms) const {
    // Halves for a warpgroup have another layout than the floats, so all floats are read first.
    constexpr int steps = Shape::steps, ahead = Shape::by_warpgroup ? steps : 2;
    FloatFragment floats[steps];
    SplitProduct<Shape::centers / 8, steps, Shape::by_warpgroup> product;
    float norms[2] = {};
#pragma unroll
    for (int s = 0; s < ahead; ++s) floats[s] = FloatFragment::load(typename Shape::FloatSlab{slab}, s);
#pragma unroll
    for (int s = 0; s < steps; ++s) {
      if (s + ahead < steps) floats[s + ahead] = FloatFragment::load(typename Shape::FloatSlab{slab}, s + ahead);
      const SplitFragment halves = floats[s].template split<Kind>(columns_[s], norms);
      __syncwarp();
      store_halves(typename Shape::HalfSlab{slab}, s, halves);
      product.add(s, halves, *this);
    }
    if constexpr (Kind == Score::squared_distances) {
      for (float& norm : norms) norm = quad_sum(norm);
    }
    product.finish(*this);
#pragma unroll
    for (int n = 0; n < Shape::centers / 8; ++n) {
      const float4 pair = reinterpret_cast<const float4*>(terms)[4 * n + quad_lane()];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const ScoreTerms own = i % 2 == 0 ? ScoreTerms{pair.x, pair.y} : ScoreTerms{pair.z, pair.w};
        scores[n][i] = fmaf(product.sums[n][i], own.factor, adds_offset_ ? own.offset : 0);
        if constexpr (Kind == Score::squared_distances) scores[n][i] += norms[i / 2];
      }
    }
  }

 private:
  LaneColumns columns_[Shape::steps];
  Fragment fragments_[Shape::steps][2];
  bool adds_offset_;
};

}  // namespace matrix_map
