#pragma once

#include "jobs/kmeans/gpu/screen.cuh"
#include "jobs/kmeans/gpu/slice_search.cuh"
#include "metamr/cuda/launch.hpp"
#include "metamr/detail/cuda/tiles/async_copy.cuh"

namespace metamr::kmeans::gpu {

using namespace detail::tiles;

inline constexpr int recheck_threads = 128;
inline constexpr int columns_per_lane = 8;  ///< which it fetches at once

template <class T>
struct RecheckArguments {
  MatrixView<const T> x;
  RowList list;
  MatrixView<const double> centers;
  Candidates candidates;
  Verdicts verdicts;
  int lane_bits;  ///< a row has 2 to this power lanes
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

template <class T>
__device__ __forceinline__ double square_of_lane(View<const T> x, const double* center, int lane, int lanes) {
  double square = 0;
#pragma unroll 1
  for (Index first = lane; first < x.size(); first += lanes * columns_per_lane) {
    const auto left = static_cast<int>(detail::lesser<Index>(x.size() - first, warp_size * columns_per_lane));
    T values[columns_per_lane];
    double center_values[columns_per_lane];
#pragma unroll
    for (int i = 0; i < columns_per_lane; ++i) {
      values[i] = i * lanes < left ? (x.data() + first)[i * lanes] : 0;
      center_values[i] = i * lanes < left ? (center + first)[i * lanes] : 0;
    }
#pragma unroll
    for (int i = 0; i < columns_per_lane; ++i) {
      square = fma(values[i] - center_values[i], values[i] - center_values[i], square);
    }
  }
  return square;
}

/// Every distance of a shard is summed in one order, so equal centres tie.
template <class T>
__global__ void __launch_bounds__(recheck_threads, 8) recheck_kernel(const RecheckArguments<T> job) {
  const RowId place = (blockIdx.x * recheck_threads + threadIdx.x) >> job.lane_bits;
  if (place >= job.list.count) return;
  const int lanes = 1 << job.lane_bits;
  const int lane = static_cast<int>(threadIdx.x) & (lanes - 1);
  const unsigned team = all_lanes >> (warp_size - lanes) << (threadIdx.x % warp_size - lane);
  const RowId row = job.list[place];
  const int count = job.candidates.counts[place];
  const Label* const labels = job.candidates.from(place).labels;
  const Label old = job.verdicts.before != nullptr ? job.verdicts.labels[row] : 0;

  Label nearest = labels[0];
  double least = INFINITY;
#pragma unroll 1
  for (int i = 0; count > 1 && i < count; ++i) {
    const Label label = labels[i];
    double square = square_of_lane(job.x[row], job.centers[label].data(), lane, lanes);
    for (int distance = 1; distance < lanes; distance *= 2) square += __shfl_xor_sync(team, square, distance);
    if (square < least || (square == least && label < nearest)) {
      least = square;
      nearest = label;
    }
  }
  if (lane > 0) return;
  job.verdicts.relabel(row, old, nearest);
  job.verdicts.margins[row] = 0;
}

/// Queues giving each listed row its nearest centre in double precision, and a margin of 0. `crowded` holds a zero,
/// and then room for the list.
template <class T>
void recheck(const DeviceLevel& leaf, MatrixView<const T> x, RowList list, MatrixView<const double> centers,
             Candidates candidates, RowId* crowded, Verdicts verdicts) {
  const int slices = slice_search::slices_of(centers.rows(), Candidates::most);
  const auto list_blocks = static_cast<int>(divide_up(Index{list.count}, recheck_threads));
  launch(CudaScope{leaf}, list_crowded_kernel, {.blocks = list_blocks, .threads = recheck_threads},
         CrowdedArguments{{candidates.counts, list.count}, slices, crowded});
  slice_search::run<T>(leaf, {x, list, crowded, centers, {candidates.labels, list.count, slices, Candidates::most}});

  int lane_bits = 0;
  while ((1 << lane_bits) < warp_size && (columns_per_lane << lane_bits) < x.columns()) ++lane_bits;
  const auto blocks = static_cast<int>(divide_up(Index{list.count} << lane_bits, recheck_threads));
  launch(CudaScope{leaf}, recheck_kernel<T>, {.blocks = blocks, .threads = recheck_threads},
         RecheckArguments<T>{x, list, centers, candidates, verdicts, lane_bits});
}

}  // namespace metamr::kmeans::gpu
