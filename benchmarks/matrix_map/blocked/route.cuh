#pragma once

#include <algorithm>

#include "blocked/scores.cuh"
#include "blocked/totals.cuh"
#include "parts/row_values.cuh"

// Product, functor, product, on one block of rows at a time. Only the middle kernel depends on the functor.

namespace matrix_map {

inline constexpr TileSizes score_sizes{.centers = 128, .warp_columns = 32, .row_warps = 8, .blocks = 2, .stages = 3};
inline constexpr TileSizes total_sizes{
    .centers = 128, .warp_columns = 32, .row_warps = 2, .column_warps = 4, .blocks = 2, .stages = 3};
struct ScoreShape : TileShape<score_sizes> {};
struct TotalShape : TileShape<total_sizes> {};

inline constexpr int table_floats = 32 << 20;
inline constexpr int weigh_warps = 4;

/// A warp turns a row's scores into its weights in place. It starts from the end, which the cache still holds.
template <int Count, class F>
__global__ void __launch_bounds__(weigh_warps* warp_size)
    weigh_table(Problem p, F f, std::int64_t first_row, float* table, int stride) {
  const int index = static_cast<int>(p.rows - 1 - blockIdx.x * weigh_warps - threadIdx.x / warp_size);
  if (index < 0) return;
  float2* pairs = reinterpret_cast<float2*>(table + index * stride) + lane();
  const Record record{first_row + index, p.labels == nullptr ? 0 : p.labels[index], true};
  RowValues<warp_size, Count> row{.k = p.k};
#pragma unroll
  for (int i = 0; i < Count; i += 2) {
    const float2 pair = i * warp_size < stride ? pairs[i / 2 * warp_size] : float2{};
    row.values[i] = F::score == Score::dots ? pair.x : fabsf(pair.x);
    row.values[i + 1] = F::score == Score::dots ? pair.y : fabsf(pair.y);
  }
  row = f(row, record);
#pragma unroll
  for (int i = 0; i < Count; i += 2) {
    if (i * warp_size < stride) pairs[i / 2 * warp_size] = {row.values[i], row.values[i + 1]};
  }
}

/// A round for any d, or none if k is above `MostCenters`.
template <int MostCenters, class F>
Round blocked_round(const Problem& p, F f) {
  if (p.k > MostCenters) return {};
  const auto tiles = [](std::int64_t count, int tile) { return static_cast<int>((count + tile - 1) / tile); };
  const int centers = tiles(p.k, ScoreShape::centers) * ScoreShape::centers;
  const int column_tiles = tiles(p.d, TotalShape::columns), center_tiles = centers / TotalShape::centers;
  const int table_rows =
      std::clamp(tiles(p.rows, ScoreShape::rows), 1, table_floats / centers / ScoreShape::rows) * ScoreShape::rows;

  const auto scores = blocked_scores<ScoreShape, F::score>;
  const auto totals = blocked_totals<TotalShape, F::score>;
  constexpr int score_bytes = sizeof(ScoreMemory<ScoreShape>);
  constexpr int total_bytes = sizeof(TotalMemory<TotalShape>);
  resident_blocks(scores, ScoreShape::threads, score_bytes);
  const int shares =
      std::max(resident_blocks(totals, TotalShape::threads, total_bytes) / (column_tiles * center_tiles), 1);

  PartialTotals partial{nullptr, shares, centers, column_tiles * TotalShape::columns};
  const DeviceArray<float> tables(partial.row_start(partial.count, 0)), table(table_rows * centers);
  const ModelSplitter splitter(centers, partial.columns, true);
  return [=]() mutable {
    partial.values = tables.data();
    const SplitModel model = splitter.launch(p, F::score);
    for (std::int64_t first = 0; first == 0 || first < p.rows; first += table_rows) {
      Problem block = p;
      block.x += first * p.stride;
      block.rows = std::min<std::int64_t>(p.rows - first, table_rows);
      if (p.labels != nullptr) block.labels += first;
      if (block.rows > 0) {
        scores<<<dim3(centers / ScoreShape::centers, tiles(block.rows, ScoreShape::rows)), ScoreShape::threads,
                 score_bytes>>>(block, model, table.data());
        weigh_table<MostCenters / warp_size>
            <<<tiles(block.rows, weigh_warps), weigh_warps * warp_size>>>(block, f, first, table.data(), centers);
      }
      totals<<<dim3(center_tiles, column_tiles, shares), TotalShape::threads, total_bytes>>>(block, model, table.data(),
                                                                                             partial, first > 0);
    }
    launch_join_totals(p, partial);
    check(cudaGetLastError());
  };
}

}  // namespace matrix_map
