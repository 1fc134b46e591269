#pragma once

#include "fused/tile_feed.cuh"
#include "parts/row_values.cuh"
#include "parts/warp_totals.cuh"
#include "parts/weights_by_row.cuh"

// The fused pass where a row's scores would not fit in registers beside the totals. A warp keeps to its 16 centres in
// both products, and the scores go through shared memory to the functor.

namespace matrix_map {

template <class Shape>
struct ManyCenterMemory {
  Piece floats[Shape::tile_pieces];
  Piece halves[2][Shape::pieces * Shape::rows];  ///< As `SplitMatrix`: this tile's and the next's.
  Piece model[Shape::pieces * Shape::centers];
  float weights[Shape::rows * Shape::centers];
  float norms[2][Shape::rows][Shape::column_warps];
  ScoreTerms terms[Shape::centers];
  LaneColumns lanes[Shape::pieces];

  /// Splits a warp's 16 × 16 floats.
  template <Score Kind>
  __device__ void split(int side, Piece* part, int warp) {
    const int row = Shape::first_row(warp), piece = Shape::first_column(warp) / 4;
    float squares[2] = {};
    const SplitFragment x = FloatFragment::load(typename Shape::FloatSlab{part}, 0)
                                .template split<Kind>(lanes[piece + quad_lane()], squares);
    store_halves(Tile<Strided<1, Shape::rows>>{halves[side] + row}, piece / 4, x);
#pragma unroll
    for (int half = 0; Kind == Score::squared_distances && half < 2; ++half) {
      const float norm = quad_sum(squares[half]);
      if (quad_lane() == 0) norms[side][row + 8 * half + quad()][piece / 4] = norm;
    }
    publish_writes();
  }

  /// Scores all rows for a warp's centres. Each product has two steps, as its left operand stays in registers.
  __device__ void score(int side, int warp) {
    constexpr int groups = Shape::rows / 8;
    float sums[groups][4];
#pragma unroll
    for (int piece = 0; piece < Shape::pieces; piece += 8) {
      const Tile<Strided<1, Shape::centers>> left{model + piece * Shape::centers + 16 * warp};
      const SplitMatrix<Shape::rows> right{halves[side] + piece * Shape::rows};
      const SplitFragment w[] = {{left.load(0, 0), left.load(0, 1)}, {left.load(0, 4), left.load(0, 5)}};
      SplitProduct<groups, 2, Shape::by_warpgroup> product;
      product.add(0, w[0], right);
      product.add(1, w[1], right);
      product.finish(right);
#pragma unroll
      for (int i = 0; i < 4 * groups; ++i) {
        sums[i / 4][i % 4] = piece == 0 ? product.sums[i / 4][i % 4] : sums[i / 4][i % 4] + product.sums[i / 4][i % 4];
      }
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int center = 16 * warp + 8 * half + quad();
      const ScoreTerms own = terms[center];
      float* cells = WeightsByRow<Shape::centers>{weights}.at(2 * quad_lane(), center);
#pragma unroll
      for (int i = 0; i < 2 * groups; ++i) {
        cells[(i / 2 * 8 + i % 2) * Shape::centers] = fmaf(sums[i / 2][2 * half + i % 2], own.factor, own.offset);
      }
    }
  }

  static constexpr int row_lanes = Shape::threads / Shape::rows;

  /// Turns the scores of this lane's row into its weights.
  template <class F>
  __device__ void weigh(int side, const F& f, const Record& record, int k) {
    using Row = RowValues<row_lanes, Shape::centers / row_lanes>;
    const int own_row = static_cast<int>(threadIdx.x / row_lanes);
    float* first_pair = WeightsByRow<Shape::centers>{weights}.at(own_row, Row::center(0));
    const auto pair = [&](int i) -> float2& { return *reinterpret_cast<float2*>(first_pair + i * row_lanes); };
    Row row{.k = k};
#pragma unroll
    for (int i = 0; i < Shape::centers / row_lanes; i += 2) row.values[i] = pair(i).x, row.values[i + 1] = pair(i).y;
    if constexpr (F::score == Score::squared_distances) {
      float norm = 0;
      for (const float part : norms[side][own_row]) norm += part;
      row = row.map([&](float score, int) { return fabsf(score + norm); });
    }
    row = f(row, record);
#pragma unroll
    for (int i = 0; i < Shape::centers / row_lanes; i += 2) pair(i) = {row.values[i], row.values[i + 1]};
    if (record.present) return;
#pragma unroll
    for (int i = 0; i < Shape::centers / row_lanes; i += 2) pair(i) = {};
  }
};

template <class Shape, class F>
__global__ void __launch_bounds__(Shape::threads, 1)
    many_center_map(Problem p, F f, SplitModel model, PartialTotals partial, const __grid_constant__ Boxes boxes) {
  static_assert(Shape::warps * 16 == Shape::centers && Shape::steps == 1 && Shape::stages == 1 && !Shape::copy_engine);
  extern __shared__ __align__(1024) Piece shared[];
  auto& memory = *reinterpret_cast<ManyCenterMemory<Shape>*>(shared);
  const int warp = warp_index(), table = static_cast<int>(blockIdx.x), jump = partial.count * Shape::rows;

  TileFeed<Shape> feed(p, boxes, memory.floats, nullptr, warp, table * Shape::rows, jump);
  for (unsigned i = threadIdx.x; i < Shape::pieces * Shape::centers; i += Shape::threads)
    memory.model[i] = model.pieces[i];
  if (threadIdx.x < Shape::centers) memory.terms[threadIdx.x] = model.terms[threadIdx.x];
  if (threadIdx.x < Shape::pieces) memory.lanes[threadIdx.x] = model.lanes[threadIdx.x];
  __syncthreads();

  // The feed runs a tile ahead, and a warp's floats are its own, so it refills them as soon as they are split.
  const auto split_next = [&](int side) {
    if (!feed.done()) memory.template split<F::score>(side, feed.await_part(), warp);
    __syncwarp();
    feed.advance();
    __syncthreads();
  };
  const auto first_row = [&] { return feed.first_row() - jump; };
  int side = 0;
  split_next(side);
  for (bool saved = false; !saved || first_row() < p.rows; saved = true) {
    WarpTotals<Shape> totals(warp);
    for (int count = 0; count < tiles_per_save && first_row() < p.rows; ++count, side ^= 1) {
      const std::int64_t row = first_row() + threadIdx.x / memory.row_lanes;
      const int label = p.labels != nullptr && row < p.rows ? p.labels[row] : 0;
      memory.score(side, warp);
      __syncthreads();
      memory.weigh(side, f, Record{row, label, row < p.rows}, p.k);
      split_next(side ^ 1);
      totals.template add_tile<TransposedMatrix<Shape::rows>>(WeightsByRow<Shape::centers>{memory.weights},
                                                              memory.halves[side]);
    }
    totals.save(partial, table, p.k, 0, 0, saved);
  }
}

}  // namespace matrix_map
