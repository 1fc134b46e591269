#pragma once

#include <bit>
#include <cstddef>
#include <optional>

#include "metamr/core/accumulator.hpp"
#include "metamr/detail/cuda/matrix/fused_kernel.cuh"
#include "metamr/detail/cuda/matrix/half_kernel.cuh"
#include "metamr/detail/cuda/matrix/weigh_kernel.cuh"

// A matrix map on a GPU takes the first fused kernel that holds its model and totals, or else the blocked route.

namespace metamr::detail {

template <FusedShape Shape>
struct Fused {
  static constexpr FusedShape shape = Shape;
};

template <ScoreKind Kind, class S, class Map, class Records, class State, class Reduce>
class MatrixRoutes {
  using OwnWeigher = DeviceWeigher<Map, Records, State, Reduce>;

 public:
  MatrixRoutes(const DeviceLevel& level, const MatrixProblem<S>& problem, const OwnWeigher& weigher,
               const Layout<Reduce>& layout, Destination out)
      : level_(level), cuda_(level), problem_(problem), weigher_(weigher), layout_(layout), out_(out) {}

  void run() {
    if constexpr (is_rows<Records>) {
      if (suits_fused_route(cuda_) && fits_row_source(weigher_.records.x) && fuse_any()) return;
    }
    run_blocked();
  }

 private:
  bool fuse_any() {
    constexpr int words = static_cast<int>(sizeof(S)) / 4 * (1 + count_of<Reduce, Weighted::squares>);
    using Shapes = FusedShapes<words>;
    if (fuse<Fused<Shapes::narrow>>() || fuse<Fused<Shapes::medium>>()) return true;
    if constexpr (std::is_same_v<S, float>) {
      if (fuse<Fused<Shapes::narrow_pair>>() || fuse<Fused<Shapes::broad>>()) return true;
    }
    if constexpr (words < 4) {
      if (fuse<Fused<Shapes::wide>>()) return true;
    }
    if constexpr (std::is_same_v<S, float> && !has_total<Reduce, Weighted::weights>) {
      return fuse_halves();
    } else {
      return fuse<Fused<Shapes::many_centres>>();
    }
  }

  template <class Sizes>
  bool fuse() {
    constexpr FusedShape shape = Sizes::shape;
    if (problem_.k > shape.centres || problem_.d > shape.columns()) return false;
    const FusedProblem sizes{weigher_.records.size(),
                             static_cast<int>(problem_.d),
                             static_cast<int>(problem_.k),
                             sizeof(typename Records::value_type),
                             sizeof(S),
                             factor_rows_of(Kind)};
    const FusedMemory memory = plan_fused(shape, sizes, cuda_.shared_bytes, cuda_.multiprocessors);
    return launch_fused(fused_kernel<Sizes, Kind, Reduce, OwnWeigher, S>,
                        {memory.teams, shape.team_threads(), shape.rows, shape.lanes(), memory.bytes()},
                        [&](MatrixPass<S>& pass) {
                          return FusedArguments<OwnWeigher, S>{weigher_, RowSource{weigher_.records.x},
                                                               RowRuns{weigher_.records}, pass.arguments(), memory};
                        });
  }

  bool fuse_halves() {
    const auto kernel = half_kernel<Kind, Reduce, OwnWeigher>;
    if (!suits_halves(problem_, reinterpret_cast<const void*>(kernel))) return false;
    const HalfPlan plan = plan_halves(problem_, weigher_.records.size(), cuda_);
    std::optional<HalfModel> model;
    return launch_fused(
        kernel, {plan.teams, plan.team_threads, half_rows, plan.lanes, plan.bytes}, [&](MatrixPass<S>& pass) {
          model.emplace(level_, pass.arguments(), weigher_.records.x);
          return HalfArguments<OwnWeigher>{
              weigher_, RowSource{weigher_.records.x}, RowRuns{weigher_.records}, pass.arguments(), model->terms(),
              plan};
        });
  }

  struct Teams {
    int count;  ///< in a block
    int threads;
    int rows;
    int record_lanes;
    int block_bytes;
  };

  /// False if no team fits.
  template <class Arguments, class MakeArguments>
  bool launch_fused(void (*kernel)(Arguments), const Teams& teams, const MakeArguments& arguments) {
    if (teams.count == 0) return false;
    const Index wanted = divide_up(weigher_.records.size(), teams.rows * teams.count);
    const LaunchShape grid{static_cast<int>(lesser<Index>(wanted, cuda_.multiprocessors)), teams.count * teams.threads,
                           teams.block_bytes};
    weigher_.side.teams = grid.threads / teams.record_lanes;
    if (grid.blocks * weigher_.side.block_bytes() > cuda_tuning::side_table_bytes) return false;
    if (resident_blocks(cuda_, reinterpret_cast<const void*>(kernel), grid) == 0) return false;
    MatrixPass<S> pass{level_, problem_, grid.blocks * teams.count, out_.skip};
    const Buffer<std::byte> side_tables = make_side_tables(grid.blocks);
    pass.prepare();
    launch_early(cuda_, kernel, grid, arguments(pass));
    pass.finish();
    join_side_tables(grid.blocks);
    return true;
  }

  void run_blocked() {
    const auto shares = static_cast<unsigned>(lesser<Index>(divide_up(problem_.k, 32), cuda_tuning::warp));
    const int lanes = greater(static_cast<int>(std::bit_ceil(shares)), problem_.k > 16 ? 8 : 4);
    weigher_.side.teams = cuda_tuning::weigh_threads / lanes;
    const Index score_bytes = weigher_.side.teams * round_up(problem_.score_count(), 4) * Index{sizeof(S)};
    const bool copies_scores = problem_.score_count() > 64 && 2 * score_bytes < cuda_.shared_bytes;
    LaunchShape grid{1, cuda_tuning::weigh_threads, copies_scores ? static_cast<int>(score_bytes) : 0};
    const auto kernel = weigh_kernel<OwnWeigher, S>;
    const Index affordable = cuda_tuning::side_table_bytes / (weigher_.side.block_bytes() + 1) + 1;
    const Index wanted = lesser(affordable, divide_up(weigher_.records.size(), weigher_.side.teams));
    const auto blocks =
        static_cast<int>(lesser<Index>(wanted, resident_blocks(cuda_, reinterpret_cast<const void*>(kernel), grid)));
    grid.blocks = blocks;
    const Buffer<std::byte> side_tables = make_side_tables(blocks);
    const auto weigh = [&](const BlockToWeigh<S>& block) {
      launch(
          cuda_, kernel, grid,
          WeighArguments<OwnWeigher, S>{weigher_, block, lanes, copies_scores, kernel_flags(level_).fault, out_.skip});
      weigher_.side.is_first_launch = false;
    };
    map_blocks(level_, weigher_.records.x, problem_, out_.skip, QueueWeighing<S>{weigh});
    join_side_tables(blocks);
  }

  Buffer<std::byte> make_side_tables(int blocks) {
    Buffer<std::byte> tables{level_, blocks * weigher_.side.block_bytes(), Allocation::scratch};
    weigher_.side.tables = tables.data();
    return tables;
  }

  void join_side_tables([[maybe_unused]] int blocks) const {
    if constexpr (SideTables<Reduce>::exist) {
      const auto joiners = static_cast<int>(lesser<Index>(weigher_.side.layout.bytes / 64 + 1, 1024));
      launch_early(cuda_, join_side_kernel<Reduce>, {.blocks = joiners, .threads = cuda_tuning::join_threads},
                   SideJoin<Reduce>{weigher_.side, blocks, layout_, out_});
    }
  }

  const DeviceLevel& level_;
  CudaScope cuda_;
  MatrixProblem<S> problem_;
  OwnWeigher weigher_;
  const Layout<Reduce>& layout_;
  Destination out_;
};

template <class Scores, class Map, class Records, class State, class Reduce>
void run_matrix_routes(const DeviceLevel& level, const Scored<Scores, Map>& scored, const Records& records,
                       const State& state, const Layout<Reduce>& layout, Destination out) {
  if (records.size() == 0) return reset_table(level, layout, out.table);
  MatrixRoutes<Scores::kind, ScoreType<Scores, Records, State>, Map, Records, State, Reduce>{
      level,
      matrix_problem(scored.scores, records, state, layout, out.table),
      {scored.map, records, state, {side_totals(layout)}},
      layout,
      out}
      .run();
}

}  // namespace metamr::detail
