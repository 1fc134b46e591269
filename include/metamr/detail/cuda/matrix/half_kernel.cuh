#pragma once
#ifdef __CUDACC__  // never a system header: see config.hpp
# 4 __FILE__
#endif

#include "metamr/detail/cuda/matrix/half_tile.cuh"
#include "metamr/detail/cuda/matrix/score_table.cuh"
#include "metamr/detail/cuda/matrix/weigher.cuh"

namespace metamr::detail {

template <class AnyWeigher>
struct HalfArguments {
  AnyWeigher weigher;
  RowSource<float> x;
  RowRuns runs;
  PassArguments<float> pass;
  HalfTerms terms;
  HalfPlan plan;
};

/// Scores, functor and totals in f16 halves, a tile at a time, in one pass over the rows.
template <ScoreKind Kind, class Reduce, class AnyWeigher>
__global__ void __launch_bounds__(HalfPlan::most_threads, 1)
    half_kernel(const __grid_constant__ HalfArguments<AnyWeigher> job) {
  constexpr bool squares = has_total<Reduce, Weighted::squares>;
  constexpr bool sums_features = squares || has_total<Reduce, Weighted::rows>;
  using Tile = HalfTile<Kind, squares>;

  await_earlier_kernel();
  const auto& [weigher, x, runs, pass, terms, plan] = job;
  if (pass.is_skipped()) return;
  const int warp = tiles::warp_index();
  const HalfRole& role = plan.roles[static_cast<unsigned>(warp) / 4];
  Tile tile{pass, x, terms, plan, role, warp & 3};
  const int number = role.team * gridDim.x + blockIdx.x;
  const int jump = pass.partial.count * half_rows;
  const int thread = static_cast<int>(threadIdx.x) - role.first_warp * tiles::warp_size;
  tile.first_row = number * half_rows;
  if (warp == role.first_warp) runs.prefetch(tile.first_row, half_rows);
  double* const table = pass.partial.table(number);
  clear_together(table, pass.partial.table_cells * Index{sizeof(double)}, thread, plan.team_threads);
  const bool checks_scores = tile.load_model();
  const bool splits_once =
      !squares && (Kind == ScoreKind::dots || (Kind == ScoreKind::distances && tile.has_one_origin()));

  const int lanes = greater(plan.lanes, 4);
  auto team = weigher.template make_team<float>(HeldLanes<float, 16>{lanes, static_cast<int>(pass.problem.k)}, lanes);
  const int row = from_here_on(thread / lanes < half_rows ? row_of_record(thread / lanes, lanes) : -1);
  const ScoreTable<Kind, float, 16> scores{.scores = tile.scores(row),
                                           .weights = tile.weights(row),
                                           .norms = tile.norms(row),
                                           .floors = tile.memory().floors.values,
                                           .parts = plan.parts,
                                           .part_scores = 16 * lanes,
                                           .part_norms = group_strips,
                                           .row = row};

  while (tile.first_row < x.rows) {
    HalfTotals<has_total<Reduce, Weighted::ones>> totals;
#pragma unroll 1
    for (int count = 0; count < half_tiles_per_save && tile.first_row < x.rows; ++count) {
      tile.present = x.rows_from(tile.first_row, half_rows);
      bool has_misfits = false;
      bool is_suspect = false;
      if constexpr (Kind == ScoreKind::none) {
        tile.barrier();
      } else {
        has_misfits = tile.any(tile.split_for_scores());
      }
      if (warp == role.first_warp) runs.prefetch(tile.first_row + jump, half_rows);
      if constexpr (Kind != ScoreKind::none) is_suspect = tile.any(tile.score(checks_scores)) || has_misfits;
      scores.weigh(
          tile, pass, weigher, team, [&] { return weigher.records[tile.first_row + row]; }, totals, is_suspect);
      if (sums_features && !splits_once) {
        has_misfits = tile.any(tile.split_for_totals());
      } else if constexpr (takes_weights<Reduce>) {
        tile.barrier();
      }
      if constexpr (takes_weights<Reduce>) tile.add_totals(totals, sums_features && has_misfits, table);
      tile.first_row += jump;
    }
    tile.barrier();
    if constexpr (takes_weights<Reduce>) tile.save(totals, table);
  }
  weigher.side.close(team, pass.fault);
}

}  // namespace metamr::detail
