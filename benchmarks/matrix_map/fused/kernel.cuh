#pragma once

#include "fused/tile_feed.cuh"
#include "fused/warp_scores.cuh"
#include "parts/row_values.cuh"
#include "parts/warp_totals.cuh"

// One pass over X: scores, the functor, and totals, a tile at a time.

namespace matrix_map {

/// A tile's weights as floats, with a centre to a row and the rows of X in the order of `float_place`.
template <class Shape>
using WeightTile = Tile<Strided<Shape::rows / 4 + 1, 1>>;

template <class Shape>
struct FusedMemory {
  static constexpr int model_pieces = WarpModel<Shape>::in_registers ? 1 : Shape::pieces * Shape::centers;
  static constexpr int score_fours = Shape::column_warps == 1 ? 1 : Shape::warps * Shape::centers / 8 * warp_size;

  Piece rings[Shape::teams][Shape::stages * Shape::tile_pieces];
  Piece model[model_pieces];
  Piece weights[Shape::teams][Shape::centers * (Shape::rows / 4 + 1)];
  float4 partial_scores[Shape::teams][score_fours];
  ScoreTerms terms[Shape::centers];
  BoxCopy copies[Shape::teams * Shape::warps][Shape::stages];

  __device__ void load_model(const SplitModel& from) {
    for (unsigned i = threadIdx.x; i < model_pieces; i += Shape::threads) model[i] = from.pieces[i];
    for (unsigned j = threadIdx.x; j < Shape::centers; j += Shape::threads) terms[j] = from.terms[j];
    publish_writes();
    __syncthreads();
  }
};

template <class Shape>
__device__ __forceinline__ void team_barrier(int team) {
  if constexpr (Shape::warps == 1) {
    __syncwarp();
  } else {
    asm volatile("bar.sync %0, %1;" ::"r"(Shape::teams == 1 ? 0 : team + 1), "n"(Shape::warps * warp_size) : "memory");
  }
}

/// Gives the warps of the first column the sums of their rows' scores over all columns.
template <class Shape>
__device__ __forceinline__ void join_scores(Scores<Shape>& scores, float4* partial, int team, int warp) {
  constexpr int groups = Shape::centers / 8, count = Shape::slabs * groups;
  const auto slot = [&](int owner, int i) -> float4& { return partial[(owner * count + i) * warp_size + lane()]; };
#pragma unroll
  for (int i = 0; i < count; ++i) {
    const float(&s)[4] = scores[i / groups][i % groups];
    slot(warp, i) = {s[0], s[1], s[2], s[3]};
  }
  team_barrier<Shape>(team);
  if (warp >= Shape::row_warps) return;
#pragma unroll
  for (int i = 0; i < count; ++i) {
    float(&s)[4] = scores[i / groups][i % groups];
#pragma unroll
    for (int other = 1; other < Shape::column_warps; ++other) {
      const float4 terms = slot(warp + other * Shape::row_warps, i);
      s[0] += terms.x, s[1] += terms.y, s[2] += terms.z, s[3] += terms.w;
    }
  }
}

/// The labels of a lane's rows. They are loaded a tile ahead, which hides the wait.
template <class Shape>
__device__ __forceinline__ void load_labels(int* labels, const Problem& p, std::int64_t first_row) {
  if (p.labels == nullptr) return;
#pragma unroll
  for (int r = 0; r < Shape::warp_rows / 8; ++r) {
    if (first_row + quad() < p.rows - 8 * r) labels[r] = p.labels[first_row + quad() + 8 * r];
  }
}

/// Applies the functor to a warp's rows, and writes their weights: zeros for rows past the end.
template <class Shape, class F>
__device__ __forceinline__ void weigh_rows(WeightTile<Shape> weights, const Scores<Shape>& scores, const F& f,
                                           const Problem& p, std::int64_t first_row, const int* labels) {
  using Row = RowValues<4, Shape::centers / 4>;
  const int present = static_cast<int>(max(min(p.rows - first_row, std::int64_t{Shape::warp_rows}), std::int64_t{0}));
  Row rows[Shape::warp_rows / 8];
#pragma unroll
  for (int r = 0; r < Shape::warp_rows / 8; ++r) {
    Row row{.k = p.k};
#pragma unroll
    for (int i = 0; i < Shape::centers / 4; ++i) {
      const float score = scores[r / 2][i / 2][r % 2 * 2 + i % 2];
      row.values[i] = F::score == Score::squared_distances ? fabsf(score) : score;  // Rounding can pass zero.
    }
    rows[r] = f(row, Record{first_row + 8 * r + quad(), labels[r], 8 * r + quad() < present});
  }
  float* own = weights.word(Row::center(0), float_place(quad()));
  const auto cell = [&](int r, int i) -> float& { return own[(i / 2 * 8 + i % 2) * (Shape::rows + 4) + 8 * r]; };
#pragma unroll
  for (int r = 0; r < Shape::warp_rows / 8; ++r) {
#pragma unroll
    for (int i = 0; i < Shape::centers / 4; ++i) cell(r, i) = rows[r].values[i];
  }
  if (present == Shape::warp_rows) return;
#pragma unroll 1
  for (int r = 0; r < Shape::warp_rows / 8; ++r) {
    if (8 * r + quad() < present) continue;
#pragma unroll
    for (int i = 0; i < Shape::centers / 4; ++i) cell(r, i) = 0;
  }
}

template <class Shape, class F>
__global__ void __launch_bounds__(Shape::threads, Shape::blocks)
    fused_map(Problem p, F f, SplitModel model, PartialTotals partial, const __grid_constant__ Boxes boxes) {
  extern __shared__ __align__(1024) Piece shared[];
  auto& memory = *reinterpret_cast<FusedMemory<Shape>*>(shared);
  const int block_warp = warp_index(), team = Shape::teams == 1 ? 0 : static_cast<unsigned>(block_warp) / Shape::warps;
  const int warp = static_cast<unsigned>(block_warp) % Shape::warps, own_row = Shape::first_row(warp);
  const int table = static_cast<int>(blockIdx.x) * Shape::teams + team, jump = partial.count * Shape::rows;
  const WeightTile<Shape> weights{memory.weights[team]};

  TileFeed<Shape> feed(p, boxes, memory.rings[team], memory.copies[block_warp], warp, table * Shape::rows, jump);
  int labels[Shape::warp_rows / 8] = {};
  load_labels<Shape>(labels, p, feed.first_row() + own_row);
  const WarpModel<Shape> own_model(model, memory.model, Shape::first_column(warp));
  memory.load_model(model);

  for (bool saved = false; !saved || !feed.done(); saved = true) {
    WarpTotals<Shape> totals(warp);
    for (int count = 0; count < tiles_per_save && !feed.done(); ++count, feed.advance()) {
      Piece* part = feed.await_part();
      Scores<Shape> scores;
#pragma unroll
      for (int slab = 0; slab < Shape::slabs; ++slab) {
        own_model.template score<F::score>(scores[slab], part + slab * Shape::slab_pieces, memory.terms);
      }
      if constexpr (Shape::by_warpgroup || Shape::copy_engine) publish_writes();
      if constexpr (Shape::column_warps > 1) join_scores<Shape>(scores, memory.partial_scores[team], team, warp);
      if (warp < Shape::row_warps) {
        weigh_rows<Shape>({weights.at(0, own_row / 4)}, scores, f, p, feed.first_row() + own_row, labels);
        load_labels<Shape>(labels, p, feed.first_row() + own_row + jump);
      }
      team_barrier<Shape>(team);
      totals.add_tile(weights, feed.tile());
      team_barrier<Shape>(team);
    }
    totals.save(partial, table, p.k, 0, 0, saved);
  }
}

}  // namespace matrix_map
