#pragma once
#ifdef __CUDACC__  // never a system header: see config.hpp
# 4 __FILE__
#endif

#include <cstddef>

#include "metamr/detail/cuda/join.cuh"
#include "metamr/job/matrix_team.hpp"

// How all routes run a matrix map's functor: a few lanes to a record, with its scores and weights in memory.

namespace metamr::detail {

/// Each block has a table of side totals, which lasts from launch to launch, and after it one for each of its teams.
template <class Reduce>
struct SideTables {
  static constexpr bool exist = count_of<Reduce, Weighted::nothing> > 0;

  Layout<Reduce> layout;
  std::byte* tables = nullptr;
  int teams = 0;  ///< in a block
  bool is_first_launch = true;

  METAMR_HD Index block_bytes() const { return (teams + 1) * layout.bytes; }

  /// All threads of the block call it, each as a lane of some team. Returns that team's table.
  __device__ __forceinline__ std::byte* open(int team, int lane, int lanes) const {
    if constexpr (!exist) return nullptr;
    std::byte* const block = tables + blockIdx.x * block_bytes();
    if (is_first_launch) layout.reset(block, threadIdx.x, blockDim.x);
    layout.reset(block + (team + 1) * layout.bytes, lane, lanes);
    __syncthreads();
    return block + (team + 1) * layout.bytes;
  }

  /// All threads of the block call it.
  template <class AnyTeam>
  __device__ __forceinline__ void close(AnyTeam& team, int* fault) const {
    if (TeamAccess::fault(team) != Fault::none) *fault = static_cast<int>(TeamAccess::fault(team));
    if constexpr (exist) {
      TeamAccess::flush(team);
      __syncthreads();
      std::byte* const block = tables + blockIdx.x * block_bytes();
      join(block, layout.bytes, teams + 1, layout, block, threadIdx.x, blockDim.x);
    }
  }

  /// Joins `count` tables, `stride` bytes apart, into the side totals of `out`, whose layout is `into`.
  __device__ __forceinline__ void join(const std::byte* first, Index stride, int count, const Layout<Reduce>& into,
                                       std::byte* out, int worker, int workers) const {
    for_each_part<Layout<Reduce>::count>([&]<std::size_t I>(Part<I> i) {
      if constexpr (weighted_in<typename Layout<Reduce>::template PartType<I>> == Weighted::nothing) {
        join_cells_out_of_line(operation_of(layout.parts[i]), first + layout.offsets[I], stride, count,
                               into.cells(out, i), shape_of(layout.parts[i]).cells(), worker, workers);
      }
    });
  }
};

template <class Reduce>
struct SideJoin {
  SideTables<Reduce> side;
  int blocks;
  Layout<Reduce> layout;
  Destination out;
};

template <class Reduce>
__global__ void __launch_bounds__(cuda_tuning::join_threads) join_side_kernel(const SideJoin<Reduce> join) {
  await_earlier_kernel();
  if (join.out.skip != nullptr && *join.out.skip != 0) return;
  join.side.join(join.side.tables, join.side.block_bytes(), join.blocks, join.layout, join.out.table,
                 blockIdx.x * blockDim.x + threadIdx.x, gridDim.x * blockDim.x);
}

/// What a kernel needs to run a functor.
template <class Map, class Records, class State, class Reduce>
struct DeviceWeigher {
  Map map;
  Records records;
  State state;
  SideTables<Reduce> side;

  /// All threads of the block call it. Each `count` of them are a team.
  template <class S, class Lanes>
  __device__ __forceinline__ auto make_team(const Lanes& lanes, int count) const {
    std::byte* const table =
        side.open(static_cast<int>(threadIdx.x / static_cast<unsigned>(count)), lanes.lane(), count);
    return MatrixTeam<Lanes, S, Reduce>{lanes, side.layout, table, records.state.record_bytes};
  }

  /// Writes all of a record's weights, and returns its key as MatrixTeamAccess does.
  template <class AnyTeam, class Record, class S>
  __device__ __forceinline__ int weigh(AnyTeam& team, const Record& record, const ScoreRow<S>& scores,
                                       View<S> weights) const {
    return MatrixTeamAccess::weigh<true>(team, map, state, record, scores, weights);
  }
};

}  // namespace metamr::detail
