#pragma once
#ifdef __CUDACC__  // never a system header: see config.hpp
# 4 __FILE__
#endif

#include <cstddef>
#include <cstdint>

#include "metamr/detail/cuda/matrix/fused_feed.cuh"
#include "metamr/detail/cuda/matrix/fused_products.cuh"
#include "metamr/detail/cuda/matrix/score_table.cuh"
#include "metamr/detail/cuda/matrix/weigher.cuh"

namespace metamr::detail {

template <class AnyWeigher, class S>
struct FusedArguments {
  AnyWeigher weigher;
  RowSource<typename decltype(AnyWeigher::records)::value_type> x;
  RowRuns runs;
  PassArguments<S> pass;
  FusedMemory memory;
};

/// Scores, functor and totals in tf32 or f64, a tile at a time, in one pass over the rows.
template <class Sizes, ScoreKind Kind, class Reduce, class AnyWeigher, class S>
__global__ void __launch_bounds__(Sizes::shape.threads, 1)
    fused_kernel(const __grid_constant__ FusedArguments<AnyWeigher, S> job) {
  using T = typename decltype(AnyWeigher::records)::value_type;
  using Tile = FusedTile<Sizes, Kind, T, S>;
  constexpr bool squares = has_total<Reduce, Weighted::squares>;
  using Totals = FusedTotals<Sizes, S, squares, has_total<Reduce, Weighted::weights>>;
  constexpr FusedShape shape = Sizes::shape;
  constexpr int held = shape.centres / shape.lanes();

  await_earlier_kernel();
  const auto& [weigher, x, runs, pass, memory] = job;
  if (pass.is_skipped()) return;
  std::byte* const shared = tiles::shared_memory();
  const int k = static_cast<int>(pass.problem.k);
  const int block_warp = tiles::warp_index();
  const int index = static_cast<unsigned>(block_warp) / shape.warps;
  Tile tile{.pass = pass,
            .all_rows = x,
            .terms = {shared, memory.factor_stride, factor_rows_of(Kind), shape.model_rows(k)},
            .index = index,
            .warp = static_cast<int>(static_cast<unsigned>(block_warp) % shape.warps),
            .thread = static_cast<int>(threadIdx.x % Tile::threads),
            .stride = memory.stride,
            .weights = reinterpret_cast<S*>(shared + memory.model_bytes + index * memory.team_bytes)};
  clear_together(shared, memory.bytes(), threadIdx.x, blockDim.x);
  __syncthreads();

  // Neighbouring tiles go to different blocks, so that the last ones are spread over the GPU.
  const int number = index * gridDim.x + blockIdx.x;
  const int jump = pass.partial.count * shape.rows;
  const auto start_tile = [&](int first) {
    tile.first_row = first;
    tile.present = x.rows_from(first, shape.rows);
    if (tile.present > 0)
      start_rows<shape.rows, shape.columns(), Tile::threads>(tile.x(), tile.stride, tile.all_rows, first, tile.thread);
  };
  start_tile(number * shape.rows);
  double* const table = pass.partial.table(number);
  clear_together(table, pass.partial.table_cells * Index{sizeof(double)}, tile.thread, Tile::threads);
  tile.terms.load(pass, factor_rows_of(Kind));
  __syncthreads();

  std::uint64_t far = 0;
#pragma unroll 1
  for (int j = 0; j < k && pass.problem.model.origins.rows() > 0; ++j)
    far |= std::uint64_t{tile.terms.far[j] != 0} << j;
  auto team = weigher.template make_team<S>(HeldLanes<S, held>{shape.lanes(), k}, shape.lanes());
  const int row = row_of_record(static_cast<unsigned>(tile.thread) / shape.lanes(), shape.lanes());
  __builtin_assume(row >= 0);
  S* const own_scores = tile.scores() + row * Tile::score_stride;
  const ScoreTable<Kind, S, held> scores{.scores = own_scores,
                                         .weights = tile.weights + row * Tile::score_stride,
                                         .norms = own_scores + shape.centres,
                                         .floors = tile.terms.floors,
                                         .parts = shape.column_parts,
                                         .part_scores = Tile::score_cells,
                                         .part_norms = Tile::score_cells,
                                         .row = row};

  while (tile.present > 0) {
    Totals totals{tile.warp};
#pragma unroll 1
    for (int count = 0; count < Totals::tiles_per_save && tile.present > 0; ++count) {
      const auto record = weigher.records[tile.first_row + lesser(row, tile.present - 1)];
      tiles::await_copies<0>();
      tile.barrier();
      if constexpr (Kind != ScoreKind::none) {
        tile.score();
        tile.barrier();
      }
      if (tile.warp == 0) runs.prefetch(tile.first_row + jump, shape.rows);
      const auto own_record = [&] { return record; };
      if (!scores.weigh(tile, pass, weigher, team, own_record, totals, false) && takes_weights<Reduce>) tile.drop(row);
      tile.barrier();
      if constexpr (takes_weights<Reduce>) {
        totals.add_tile(tile);
        add_far_centres<squares>(tile, far, table);
        tile.barrier();
      }
      start_tile(tile.first_row + jump);
    }
    if constexpr (takes_weights<Reduce>) totals.save(tile, table);
  }
  weigher.side.close(team, pass.fault);
}

}  // namespace metamr::detail
