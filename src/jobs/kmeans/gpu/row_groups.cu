#include "jobs/kmeans/gpu/row_groups.cuh"

#include "jobs/kmeans/transfers.hpp"
#include "metamr/cuda/cuda.cuh"
#include "metamr/cuda/launch.hpp"

namespace metamr::kmeans::gpu {
namespace {

constexpr int split_threads = 1024;

struct NarrowGroup {
  const Label* from;
  std::uint8_t* to;

  METAMR_HD void operator()(Index row) const { to[row] = static_cast<std::uint8_t>(from[row]); }
};

struct SplitArguments {
  RowList list;
  const std::uint8_t* groups;
  RowId* taken;        ///< for each group; zero at first
  const RowId* sizes;  ///< what an earlier launch left in `taken`; null to write no rows
  RowId* room;
};

__global__ void __launch_bounds__(split_threads) split_kernel(const SplitArguments job) {
  __shared__ RowId places[RowGroups::most];
  if (threadIdx.x < RowGroups::most) places[threadIdx.x] = 0;
  __syncthreads();
  const RowId at = blockIdx.x * split_threads + threadIdx.x;
  const bool is_listed = at < job.list.count;
  const RowId row = job.list[is_listed ? at : 0];
  const int group = job.groups[row];
  const RowId rank = is_listed ? atomicAdd(places + group, 1U) : 0;
  __syncthreads();
  if (threadIdx.x < RowGroups::most && places[threadIdx.x] > 0) {
    RowId first = atomicAdd(job.taken + threadIdx.x, places[threadIdx.x]);
    for (unsigned earlier = 0; job.sizes != nullptr && earlier < threadIdx.x; ++earlier) first += job.sizes[earlier];
    places[threadIdx.x] = first;
  }
  __syncthreads();
  if (is_listed && job.sizes != nullptr) job.room[places[group] + rank] = row;
}

}  // namespace

void RowGroups::assign(View<const Label> groups, Index count) {
  count_ = count;
  of_rows_ = {leaf_, groups.size(), Allocation::scratch};
  room_ = {leaf_, groups.size(), Allocation::scratch};
  counters_ = {leaf_, 2 * most, Allocation::scratch};
  for_each(leaf_, groups.size(), NarrowGroup{groups.data(), of_rows_.data()});
}

GroupedList RowGroups::split(RowList list) {
  if (count_ == 1 || list.count == 0) return {list, {{0, list.count}}};
  const CudaScope cuda{leaf_};
  const LaunchShape grid{.blocks = static_cast<int>(divide_up(Index{list.count}, split_threads)),
                         .threads = split_threads};
  RowId* const sizes = counters_.data();
  leaf_.backend().zero(counters_.data(), counters_.bytes());
  launch(cuda, split_kernel, grid, SplitArguments{list, of_rows(), sizes, nullptr, nullptr});
  launch(cuda, split_kernel, grid, SplitArguments{list, of_rows(), sizes + most, sizes, room_.data()});

  GroupedList grouped{{room_.data(), list.count}, {}};
  Index first = 0;
  for (const RowId size : peek(leaf_, sizes, count_)) {
    grouped.groups.push_back({first, size});
    first += size;
  }
  return grouped;
}

}  // namespace metamr::kmeans::gpu
