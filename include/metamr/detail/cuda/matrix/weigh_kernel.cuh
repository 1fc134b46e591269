#pragma once
#ifdef __CUDACC__  // never a system header: see config.hpp
# 4 __FILE__
#endif

#include "metamr/detail/cuda/matrix/pass.hpp"
#include "metamr/detail/cuda/matrix/row_lanes.cuh"
#include "metamr/detail/cuda/matrix/row_packets.cuh"
#include "metamr/detail/cuda/matrix/weigher.cuh"

namespace metamr::detail {

template <class AnyWeigher, class S>
struct WeighArguments {
  AnyWeigher weigher;
  BlockToWeigh<S> block;
  int lanes;           ///< for each record
  bool copies_scores;  ///< to shared memory, as the functor reads them several times
  int* fault;
  const int* skip;
};

/// The blocked route's middle step.
template <class AnyWeigher, class S>
__global__ void __launch_bounds__(cuda_tuning::weigh_threads)
    weigh_kernel(const __grid_constant__ WeighArguments<AnyWeigher, S> job) {
  if (job.skip != nullptr && *job.skip != 0) return;
  const BlockToWeigh<S>& block = job.block;
  const RowLanes<8> lanes{job.lanes};
  auto team = job.weigher.template make_team<S>(lanes, job.lanes);
  const int teams = job.weigher.side.teams;
  bool has_whole_rows = false;
  bool has_empty_rows = false;
  // The last rows come first, as the cache still holds their scores.
#pragma unroll 1
  for (Index i = block.rows.count - 1 - (Index{blockIdx.x} * teams + threadIdx.x / job.lanes); i >= 0;
       i -= Index{gridDim.x} * teams) {
    const S* own = block.scores[i].data();
    if (job.copies_scores) {
      constexpr int packet = cuda_tuning::packet_bytes / sizeof(S);
      const auto stride = static_cast<int>(block.scores.stride());
      S* const copy = reinterpret_cast<S*>(tiles::shared_memory()) + threadIdx.x / job.lanes * stride;
      lanes.sync();
#pragma unroll 4
      for (int j = lanes.lane() * packet; j < stride; j += job.lanes * packet)
        tiles::start_copy<cuda_tuning::packet_bytes>(copy + j, own + j);
      tiles::close_copy_group();
      tiles::await_copies<0>();
      lanes.sync();
      own = copy;
    }
    const ScoreRow<S> scores{own, block.scores.columns()};
    const int key = job.weigher.weigh(team, job.weigher.records[block.rows.first + i], scores, block.weights[i]);
    if (lanes.leads()) block.keys[i] = key;
    has_whole_rows |= key == all_weights;
    has_empty_rows |= key == no_weights;
  }
  if (__syncthreads_or(has_whole_rows) != 0 && threadIdx.x == 0) block.has_whole_rows[0] = 1;
  if (__syncthreads_or(has_empty_rows) != 0 && threadIdx.x == 0) block.has_whole_rows[1] = 1;
  job.weigher.side.close(team, job.fault);
}

}  // namespace metamr::detail
