#pragma once

#include "jobs/kmeans/gpu/screen.cuh"
#include "jobs/kmeans/gpu/slice_search.cuh"
#include "metamr/cuda/launch.hpp"
#include "metamr/detail/cuda/tiles/async_copy.cuh"

namespace metamr::kmeans::gpu {

using namespace detail::tiles;

inline constexpr int recheck_threads = 128;

template <class T>
struct RecheckArguments {
  MatrixView<const T> x;
  RowList list;
  MatrixView<const double> centers;
  Candidates candidates;
  Verdicts verdicts;
  int lanes;  ///< for each row
};

struct CrowdedArguments {
  View<int> counts;
  int slices;
  RowId* crowded;
};

/// Lists the places whose candidates do not suffice. Theirs will be the nearest centre of each slice.
static __global__ void __launch_bounds__(recheck_threads) list_crowded_kernel(const CrowdedArguments job) {
  const RowId place = blockIdx.x * recheck_threads + threadIdx.x;
  if (place >= job.counts.size() || Candidates::suffice(job.counts[place])) return;
  job.counts[place] = job.slices;
  job.crowded[1 + atomicAdd(job.crowded, 1U)] = place;
}

/// Every distance of a shard is summed in one order, so equal centres tie.
template <class T>
__global__ void __launch_bounds__(recheck_threads) recheck_kernel(const RecheckArguments<T> job) {
  const Index place = (Index{blockIdx.x} * recheck_threads + threadIdx.x) / job.lanes;
  if (place >= job.list.count) return;
  const int lane = static_cast<int>(threadIdx.x) % job.lanes;
  const unsigned team = all_lanes >> (warp_size - job.lanes) << (threadIdx.x % warp_size - lane);
  const RowId row = job.list[place];
  const T* const x = job.x[row].data();
  const int count = job.candidates.counts[place];

  Label nearest = 0;
  double least = INFINITY;
  for (int i = 0; i < count; ++i) {
    const Label label = job.candidates.labels[place * Candidates::most + i];
    const double* const center = job.centers[label].data();
    double square = 0;
#pragma unroll 8
    for (Index c = lane; c < job.x.columns(); c += job.lanes) square = fma(x[c] - center[c], x[c] - center[c], square);
    for (int distance = 1; distance < job.lanes; distance *= 2) square += __shfl_xor_sync(team, square, distance);
    if (square < least || (square == least && label < nearest)) {
      least = square;
      nearest = label;
    }
  }
  if (lane > 0) return;
  job.verdicts.relabel(row, job.verdicts.before != nullptr ? job.verdicts.labels[row] : 0, nearest);
  job.verdicts.margins[row] = 0;
}

/// Queues giving each listed row its nearest centre in double precision, and a margin of 0. `crowded` holds a zero,
/// and then room for the list.
template <class T>
void recheck(const DeviceLevel& leaf, MatrixView<const T> x, RowList list, MatrixView<const double> centers,
             Candidates candidates, RowId* crowded, Verdicts verdicts) {
  const int slices = slice_search::slices_of(centers.rows(), Candidates::most);
  const auto list_blocks = static_cast<int>(detail::divide_up(Index{list.count}, recheck_threads));
  launch(CudaScope{leaf}, list_crowded_kernel, {.blocks = list_blocks, .threads = recheck_threads},
         CrowdedArguments{{candidates.counts, list.count}, slices, crowded});
  slice_search::run<T>(leaf, {x, list, crowded, centers, {candidates.labels, list.count, slices, Candidates::most}});

  constexpr int columns_per_lane = 4;
  int lanes = 1;
  while (lanes < warp_size && lanes * columns_per_lane < x.columns()) lanes *= 2;
  const auto blocks = static_cast<int>(detail::divide_up(Index{list.count} * lanes, recheck_threads));
  launch(CudaScope{leaf}, recheck_kernel<T>, {.blocks = blocks, .threads = recheck_threads},
         RecheckArguments<T>{x, list, centers, candidates, verdicts, lanes});
}

}  // namespace metamr::kmeans::gpu
