#include "jobs/kmeans/gpu/row_set.cuh"

#include <algorithm>
#include <cub/block/block_scan.cuh>

#include "metamr/cuda/launch.hpp"
#include "metamr/detail/cuda/tiles/async_copy.cuh"

namespace metamr::kmeans::gpu {

using namespace detail::tiles;

namespace {

constexpr int set_threads = 512;
constexpr Index most_blocks = 1024;

using Scan = cub::BlockScan<RowId, set_threads, cub::BLOCK_SCAN_WARP_SCANS>;

struct ListArguments {
  unsigned* words;
  unsigned words_per_block;  ///< a multiple of `set_threads`
  RowId* block_counts;
  RowId* room;
  RowId* total;  ///< in pinned memory
};

__global__ void __launch_bounds__(set_threads) count_kernel(const ListArguments job) {
  __shared__ Scan::TempStorage storage;
  const unsigned* const words = job.words + blockIdx.x * job.words_per_block;
  RowId count = 0;
  for (unsigned i = threadIdx.x; i < job.words_per_block; i += set_threads) count += __popc(words[i]);
  Scan{storage}.InclusiveSum(count, count);
  if (threadIdx.x == set_threads - 1) job.block_counts[blockIdx.x] = count;
}

/// A warp writes its words' rows together where they are many, and each lane its own where they are few.
__device__ __forceinline__ void write_rows(unsigned word, RowId first_row, RowId place, RowId* room) {
  constexpr int few = 6;
  if (__all_sync(all_lanes, __popc(word) <= few)) {
    for (; word != 0; word &= word - 1) room[place++] = first_row + __ffs(static_cast<int>(word)) - 1;
    return;
  }
  const unsigned lane = threadIdx.x % warp_size;
  const unsigned bit = 1U << lane;
  RowId row = first_row - lane * warp_size + lane;
  place = __shfl_sync(all_lanes, place, 0);
#pragma unroll 8
  for (int source = 0; source < warp_size; ++source, row += warp_size) {
    const unsigned theirs = __shfl_sync(all_lanes, word, source);
    if (theirs & bit) room[place + __popc(theirs & (bit - 1))] = row;
    place += __popc(theirs);
  }
}

__global__ void __launch_bounds__(set_threads) list_kernel(const ListArguments job) {
  __shared__ Scan::TempStorage storage;
  RowId earlier = 0;
  for (unsigned block = threadIdx.x; block < blockIdx.x; block += set_threads) earlier += job.block_counts[block];
  RowId listed = 0;
  Scan{storage}.InclusiveSum(earlier, earlier, listed);
  for (unsigned i = threadIdx.x; i < job.words_per_block; i += set_threads) {
    const unsigned at = blockIdx.x * job.words_per_block + i;
    const unsigned word = job.words[at];
    if (word != 0) job.words[at] = 0;
    RowId before = 0;
    RowId count = 0;
    __syncthreads();
    Scan{storage}.ExclusiveSum(static_cast<RowId>(__popc(word)), before, count);
    write_rows(word, at * warp_size, listed + before, job.room);
    listed += count;
  }
  if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) *job.total = listed;
}

Index block_count(Index rows) { return std::min(divide_up(rows, warp_size * set_threads), most_blocks); }

}  // namespace

RowSet::RowSet(const DeviceLevel& leaf, Index rows)
    : leaf_(leaf),
      words_(leaf, round_up(divide_up(rows, warp_size), block_count(rows) * set_threads), Allocation::scratch),
      block_counts_(leaf, block_count(rows), Allocation::scratch) {
  leaf.backend().zero(words_.data(), words_.bytes());
}

RowList RowSet::drain(RowId* room) {
  const CudaScope cuda{leaf_};
  auto* const total = reinterpret_cast<RowId*>(leaf_.backend().staging(sizeof(RowId)));
  const ListArguments job{words_.data(), static_cast<unsigned>(words_.size() / block_counts_.size()),
                          block_counts_.data(), room, total};
  const LaunchShape grid{.blocks = static_cast<int>(block_counts_.size()), .threads = set_threads};
  launch(cuda, count_kernel, grid, job);
  launch(cuda, list_kernel, grid, job);
  leaf_.fence();
  return {room, *total};
}

}  // namespace metamr::kmeans::gpu
