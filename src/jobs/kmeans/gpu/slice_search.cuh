#pragma once

#include <algorithm>

#include "jobs/kmeans/gpu/row_set.cuh"
#include "metamr/cuda/launch.hpp"

// Measures rows against all centres in double precision, tile by tile. The centres are cut into slices, so that even a
// few rows keep many blocks busy.

namespace metamr::kmeans::gpu::slice_search {

inline constexpr int side = 16;  ///< of a block's square of threads, and the columns that it takes at once
inline constexpr int each = 4;   ///< a thread's rows, and its centres
inline constexpr int tile = side * each;

template <class T>
struct Arguments {
  MatrixView<const T> x;
  RowList list;
  const RowId* chosen;  ///< how many places of the list to search, and then those places; null for all
  MatrixView<const double> centers;
  MatrixView<Label> nearest;  ///< for each place and slice; of equals the first. No slice may be empty
};

/// As many as there can be, up to `most`.
inline int slices_of(Index centers, int most) {
  return static_cast<int>(std::min<Index>(divide_up(centers, tile), most));
}

struct Best {
  double square;
  Label label;

  __device__ __forceinline__ void take(double other_square, Label other) {
    if (other_square < square || (other_square == square && other < label)) *this = {other_square, other};
  }
};

/// The odd width spreads a row's columns over the banks.
struct Tiles {
  double rows[side][tile + 1];
  double centers[side][tile + 1];
};

/// Adds up the squared distances of a thread's rows, which are `side` apart, from its adjacent centres. It fetches
/// for the block a column of `fetched` and of some centres.
template <class T>
__device__ __forceinline__ void measure(double (&squares)[each][each], const T* const (&fetched)[each],
                                        MatrixView<const double> centers, int first_center, Tiles& tiles) {
  const int across = static_cast<int>(threadIdx.x % side);
  const int down = static_cast<int>(threadIdx.x / side);
  for (Index first = 0; first < centers.columns(); first += side) {
    const Index column = detail::lesser(first + across, centers.columns() - 1);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < each; ++i) {
      const int at = down + i * side;
      tiles.rows[across][at] = fetched[i][column];
      tiles.centers[across][at] = centers[detail::lesser<Index>(first_center + at, centers.rows() - 1)][column];
    }
    __syncthreads();
    if (first_center + down * each >= centers.rows()) continue;
    const int depth = static_cast<int>(detail::lesser<Index>(centers.columns() - first, side));
#pragma unroll 4
    for (int c = 0; c < depth; ++c) {
#pragma unroll
      for (int i = 0; i < each; ++i) {
#pragma unroll
        for (int j = 0; j < each; ++j) {
          const double offset = tiles.rows[c][across + i * side] - tiles.centers[c][down * each + j];
          squares[i][j] = fma(offset, offset, squares[i][j]);
        }
      }
    }
  }
}

template <class T>
__global__ void __launch_bounds__(side* side, 2) kernel(const __grid_constant__ Arguments<T> job) {
  __shared__ Tiles tiles;
  __shared__ Best bests[side][tile];
  const int across = static_cast<int>(threadIdx.x % side);
  const int down = static_cast<int>(threadIdx.x / side);
  const Index count = job.chosen != nullptr ? job.chosen[0] : job.list.count;
  const auto place_of = [&](Index i) { return job.chosen != nullptr ? job.chosen[1 + i] : static_cast<RowId>(i); };
  const auto slices = static_cast<int>(job.nearest.columns());

  for (Index task = blockIdx.x; task / slices * tile < count; task += gridDim.x) {
    const Index first_row = task / slices * tile;
    const auto slice = static_cast<int>(task % slices);
    const T* fetched[each];
    Best best[each];
#pragma unroll
    for (int i = 0; i < each; ++i) {
      fetched[i] = job.x[job.list[place_of(detail::lesser(first_row + down + i * side, count - 1))]].data();
      best[i] = {INFINITY, slice * tile};
    }
    for (int first_center = slice * tile; first_center < job.centers.rows(); first_center += slices * tile) {
      double squares[each][each] = {};
      measure(squares, fetched, job.centers, first_center, tiles);
#pragma unroll
      for (int j = 0; j < each; ++j) {
        const Label label = first_center + down * each + j;
        if (label >= job.centers.rows()) break;
#pragma unroll
        for (int i = 0; i < each; ++i) best[i].take(squares[i][j], label);
      }
    }
#pragma unroll
    for (int i = 0; i < each; ++i) bests[down][across + i * side] = best[i];
    __syncthreads();
    if (threadIdx.x >= tile || first_row + threadIdx.x >= count) continue;
    Best winner = bests[0][threadIdx.x];
    for (int i = 1; i < side; ++i) winner.take(bests[i][threadIdx.x].square, bests[i][threadIdx.x].label);
    job.nearest[place_of(first_row + threadIdx.x)][slice] = winner.label;
  }
}

/// Queues the search.
template <class T>
void run(const DeviceLevel& leaf, const Arguments<T>& job) {
  const CudaScope cuda{leaf};
  LaunchShape grid{.threads = side * side};
  const Index tasks = divide_up(Index{job.list.count}, tile) * job.nearest.columns();
  const Index resident = resident_blocks(cuda, reinterpret_cast<const void*>(kernel<T>), grid);
  grid.blocks = static_cast<int>(std::min(tasks, resident));
  launch(cuda, kernel<T>, grid, job);
}

}  // namespace metamr::kmeans::gpu::slice_search
