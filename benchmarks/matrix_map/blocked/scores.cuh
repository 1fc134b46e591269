#pragma once

#include "parts/row_copies.cuh"
#include "parts/split_product.cuh"
#include "parts/split_rows.cuh"

// The first product for any d and k, into a table with `model.centers` scores in a row.

namespace matrix_map {

/// Starts copying an array that has at most a piece for each thread.
template <class T, int Count>
__device__ __forceinline__ void start_array(T (&to)[Count], const T* from) {
  if (threadIdx.x >= sizeof(to) / sizeof(Piece)) return;
  start_copy<4>(reinterpret_cast<Piece*>(to) + threadIdx.x, reinterpret_cast<const Piece*>(from) + threadIdx.x, true);
}

template <class Shape>
struct ScoreMemory {
  struct {
    Piece model[Shape::pieces * Shape::centers];
    Piece x[Shape::tile_pieces];
    LaneColumns lanes[Shape::pieces];
  } stages[Shape::stages];
  ScoreTerms terms[Shape::centers];
};

/// A block takes a tile of rows and of centres through all columns. The model is `in_fours`.
template <class Shape, Score Kind>
__global__ void __launch_bounds__(Shape::threads, Shape::blocks)
    blocked_scores(Problem p, SplitModel model, float* table) {
  extern __shared__ __align__(1024) Piece shared[];
  auto& memory = *reinterpret_cast<ScoreMemory<Shape>*>(shared);
  auto* stages = memory.stages;
  const int own_row = warp_index() * 16;
  const int first_row = static_cast<int>(blockIdx.y) * Shape::rows + own_row;
  const int first_center = static_cast<int>(blockIdx.x) * Shape::centers;
  const auto part = [&](int stage) { return stages[stage].x + own_row * Shape::row_pieces; };
  const auto start_stage = [&](int stage, int column) {
    if (column < p.d) {
      start_rows<Shape>(part(stage), p, first_row, column);
      start_array(stages[stage].lanes, model.lanes + column / 4);
      const Piece* from = model.pieces + (column / 4 + threadIdx.x / Shape::centers) * model.centers + first_center +
                          threadIdx.x % Shape::centers;
#pragma unroll
      for (int i = 0; i < Shape::pieces * Shape::centers; i += Shape::threads) {
        start_copy<4>(stages[stage].model + i + threadIdx.x, from + i / Shape::centers * model.centers, true);
      }
    }
    close_copy_group();
  };

  start_array(memory.terms, model.terms + first_center);
#pragma unroll 1
  for (int stage = 0; stage < Shape::stages - 1; ++stage) start_stage(stage, stage * Shape::columns);
  float sums[Shape::centers / 8][4] = {}, norms[2] = {};
  for (int column = 0, stage = 0, idle = Shape::stages - 1; column < p.d; column += Shape::columns) {
    await_copies<Shape::stages - 2>();
    if constexpr (Shape::by_warpgroup) publish_writes();
    __syncthreads();
    start_stage(idle, column + (Shape::stages - 1) * Shape::columns);
    SplitFragment x[Shape::steps];
#pragma unroll
    for (int s = 0; s < Shape::steps; ++s) {
      const auto floats = FloatFragment::load(typename Shape::FloatSlab{part(stage)}, s);
      x[s] = floats.template split<Kind>(stages[stage].lanes[4 * s + quad_lane()], norms);
    }
#pragma unroll
    for (int first = 0; first < Shape::centers / 8; first += 8) {
      const SplitMatrix<Shape::centers> centers{stages[stage].model + 8 * first};
      SplitProduct<8, Shape::steps, Shape::by_warpgroup> product;
#pragma unroll
      for (int s = 0; s < Shape::steps; ++s) product.add(s, x[s], centers);
      product.finish(centers);
#pragma unroll
      for (int i = 0; i < 32; ++i) sums[first + i / 4][i % 4] += product.sums[i / 4][i % 4];
    }
    idle = stage;
    stage = stage + 1 == Shape::stages ? 0 : stage + 1;
  }

  for (float& norm : norms) norm = Kind == Score::dots ? 0 : quad_sum(norm);
  float* own = table + (first_row + quad()) * model.centers + first_center + 4 * quad_lane();
#pragma unroll
  for (int center = 0; center < Shape::centers; center += 16) {
    const ScoreTerms* terms = memory.terms + center + 4 * quad_lane();
    const auto four_scores = [&](int half) {
      const auto score = [&](int i) {
        return fmaf(sums[center / 8 + i / 2][2 * half + i % 2], terms[i].factor, terms[i].offset) + norms[half];
      };
      return float4{score(0), score(1), score(2), score(3)};
    };
    const float4 upper = four_scores(0), lower = four_scores(1);
    *reinterpret_cast<float4*>(own + center) = upper;
    *reinterpret_cast<float4*>(own + 8 * model.centers + center) = lower;
  }
}

}  // namespace matrix_map
