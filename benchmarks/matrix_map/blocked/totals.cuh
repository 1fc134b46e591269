#pragma once

#include "parts/row_copies.cuh"
#include "parts/warp_totals.cuh"
#include "parts/weights_by_row.cuh"

// The second product for any d and k, from a table with `model.centers` weights in a row.

namespace matrix_map {

template <class Shape>
struct TotalMemory {
  struct {
    Piece x[Shape::tile_pieces];
    float weights[Shape::rows * Shape::centers];
  } stages[Shape::stages];
  LaneColumns lanes[Shape::pieces];
};

/// A block takes a tile of centres and of columns through its share of the rows, and adds to its own table.
template <class Shape, Score Kind>
__global__ void __launch_bounds__(Shape::threads, Shape::blocks)
    blocked_totals(Problem p, SplitModel model, const float* table, PartialTotals partial, bool saved) {
  extern __shared__ __align__(1024) Piece shared[];
  auto& memory = *reinterpret_cast<TotalMemory<Shape>*>(shared);
  auto* stages = memory.stages;
  const int warp = warp_index();
  const int first_center = static_cast<int>(blockIdx.x) * Shape::centers;
  const int first_column = static_cast<int>(blockIdx.y) * Shape::columns;
  const int own_row = Shape::first_row(warp), own_column = Shape::first_column(warp);
  const int rows = static_cast<int>(p.rows), jump = partial.count * Shape::rows;
  const auto part = [&](int stage) { return stages[stage].x + Shape::part_offset(warp); };
  const auto weights = [&](int stage) { return WeightsByRow<Shape::centers>{stages[stage].weights}; };
  const auto start_stage = [&](int stage, int first) {
    if (first < rows) {
      start_rows<Shape>(part(stage), p, first + own_row, first_column + own_column);
      constexpr int row_lanes = Shape::centers / 4;
      const int center = static_cast<int>(threadIdx.x % row_lanes) * 4;
#pragma unroll
      for (int i = 0; i < Shape::rows; i += Shape::threads / row_lanes) {
        const int row = i + static_cast<int>(threadIdx.x / row_lanes);
        start_copy<4>(weights(stage).at(row, center), table + (first + row) * model.centers + first_center + center,
                      first + row < rows);
      }
    }
    close_copy_group();
  };

  int first = static_cast<int>(blockIdx.z) * Shape::rows;
#pragma unroll 1
  for (int stage = 0; stage < Shape::stages - 1; ++stage) start_stage(stage, first + stage * jump);
  if (threadIdx.x < Shape::pieces) memory.lanes[threadIdx.x] = model.lanes[first_column / 4 + threadIdx.x];
  __syncthreads();

  int stage = 0, idle = Shape::stages - 1;
  for (; !saved || first < rows; saved = true) {
    WarpTotals<Shape> totals(warp);
    for (int count = 0; count < tiles_per_save && first < rows; ++count, first += jump) {
      await_copies<Shape::stages - 2>();
      SplitFragment x[Shape::steps];
      float unused_norms[2] = {};
#pragma unroll
      for (int s = 0; s < Shape::steps; ++s) {
        const auto floats = FloatFragment::load(typename Shape::FloatSlab{part(stage)}, s);
        x[s] = floats.template split<Kind>(memory.lanes[own_column / 4 + 4 * s + quad_lane()], unused_norms);
      }
      __syncwarp();
#pragma unroll
      for (int s = 0; s < Shape::steps; ++s) store_halves(typename Shape::HalfSlab{part(stage)}, s, x[s]);
      if constexpr (Shape::by_warpgroup) publish_writes();
      __syncthreads();
      start_stage(idle, first + (Shape::stages - 1) * jump);
      totals.add_tile(weights(stage), stages[stage].x);
      idle = stage;
      stage = stage + 1 == Shape::stages ? 0 : stage + 1;
    }
    totals.save(partial, static_cast<int>(blockIdx.z), p.k, first_center, first_column, saved);
  }
}

}  // namespace matrix_map
