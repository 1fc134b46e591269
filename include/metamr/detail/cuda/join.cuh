#pragma once

#include <cstddef>
#include <cstring>

#include "metamr/core/executor.hpp"
#include "metamr/detail/cuda/early_start.cuh"
#include "metamr/detail/cuda/tiles/warp.cuh"
#include "metamr/detail/cuda/tuning.hpp"
#include "metamr/detail/job/layout.hpp"

namespace metamr::detail {

/// Elements that one instruction loads or stores.
template <class T, int Length>
struct alignas(Length > 1 ? Length * sizeof(T) : alignof(T)) Aligned {
  T values[Length];
};

/// The value of the lane whose number differs from this one's in the bits of `distance`.
template <class T>
__device__ __forceinline__ T shuffle_xor(unsigned mask, T value, int distance) {
  constexpr int words = (sizeof(T) + 3) / 4;
  Pack<unsigned, words> bits{};
  memcpy(&bits, &value, sizeof(T));
#pragma unroll
  for (int i = 0; i < words; ++i) bits[i] = __shfl_xor_sync(mask, bits[i], distance);
  memcpy(&value, &bits, sizeof(T));
  return value;
}

/// Joins the values of lanes `i`, `i + gap`, `i + 2 gap` and so on, in that order, into each lane `i` below `gap`,
/// which is a power of two.
template <class Op, class T>
__device__ __forceinline__ T join_down_warp(const Op& op, T value, int gap) {
#pragma unroll 1
  for (; gap < cuda_tuning::warp; gap *= 2) value = op(value, shuffle_xor(tiles::all_lanes, value, gap));
  return value;
}

/// Joins `count` runs of cells, `stride` bytes apart, into `out`, in order. Whole warps call it, as workers 0 to
/// `workers - 1`. Where cells are few, several lanes share one, each taking some of the runs.
template <class Op, class Cell>
__device__ __forceinline__ void join_cells(const Op& op, const std::byte* runs, Index stride, int count, Cell* out,
                                           Index cells, int worker, int workers) {
  constexpr int warp = cuda_tuning::warp;
  constexpr int longest_share = 64;
  const int lane = worker % warp;
  int sharing = 0;  // log2 of the lanes for each cell
#pragma unroll 1
  while (sharing < 5 && (1 << sharing) < count &&
         ((cells << (sharing + 1)) <= workers || (count >> sharing) > longest_share)) {
    ++sharing;
  }
  const int cells_per_warp = warp >> sharing;
  const int share = ((count - 1) >> sharing) + 1;
  const int first = (lane >> (5 - sharing)) * share;
  const int last = lesser(first + share, count);
#pragma unroll 1
  for (Index base = worker / warp * cells_per_warp; base < cells; base += workers / warp * cells_per_warp) {
    const Index cell = base + (lane & (cells_per_warp - 1));
    Cell value = op.identity();
    if (cell < cells) {
#pragma unroll 4
      for (int run = first; run < last; ++run) {
        value = op(value, reinterpret_cast<const Cell*>(runs + run * stride)[cell]);
      }
    }
    value = join_down_warp(op, value, cells_per_warp);
    if (cell < cells && lane < cells_per_warp) out[cell] = value;
  }
}

template <class... Arguments>
__device__ __noinline__ void join_cells_out_of_line(const Arguments... arguments) {
  join_cells(arguments...);
}

/// The same for `count` consecutive tables. Several reduces share one copy of the code for each operation, which would
/// cost the small rounds of a single reduce 4%.
template <class Reduce>
__device__ __forceinline__ void join_tables(const Layout<Reduce>& layout, const std::byte* tables, int count,
                                            std::byte* out, int worker, int workers) {
  for_each_part<Layout<Reduce>::count>([&](auto i) {
    const auto& op = operation_of(layout.parts[i]);
    const std::byte* const runs = tables + layout.offsets[decltype(i)::index];
    const Index cells = shape_of(layout.parts[i]).cells();
    if constexpr (is_several<Reduce>) {
      join_cells_out_of_line(op, runs, layout.bytes, count, layout.cells(out, i), cells, worker, workers);
    } else {
      join_cells(op, runs, layout.bytes, count, layout.cells(out, i), cells, worker, workers);
    }
  });
}

/// All threads of a block call it.
__device__ __forceinline__ void copy_table(std::byte* to, const std::byte* from, Index bytes) {
#pragma unroll 1
  for (unsigned i = threadIdx.x; i < bytes / sizeof(uint4); i += blockDim.x) {
    reinterpret_cast<uint4*>(to)[i] = reinterpret_cast<const uint4*>(from)[i];
  }
}

template <class Reduce>
struct JoinArguments {
  Layout<Reduce> layout;
  const std::byte* tables;
  int count;
  Destination out;
};

template <class Reduce>
__global__ void __launch_bounds__(cuda_tuning::join_threads) join_kernel(const JoinArguments<Reduce> join) {
  await_earlier_kernel();
  if (join.out.skip != nullptr && *join.out.skip != 0) return;
  join_tables(join.layout, join.tables, join.count, join.out.table, blockIdx.x * blockDim.x + threadIdx.x,
              gridDim.x * blockDim.x);
}

/// Queues the second pass of a reduce.
template <class Reduce>
void join_partial_tables(const CudaContext& cuda, const Layout<Reduce>& layout, const std::byte* tables, Index count,
                         Destination out) {
  // The grid does not depend on the GPU, as it decides the order of summation.
  constexpr Index most_blocks = 1024;
  const Index lanes = layout.bytes / 4 * lesser<Index>(count, cuda_tuning::warp);
  const auto blocks = static_cast<int>(lesser(most_blocks, lanes / cuda_tuning::join_threads + 1));
  launch_early(cuda, join_kernel<Reduce>, {.blocks = blocks, .threads = cuda_tuning::join_threads},
               JoinArguments<Reduce>{layout, tables, static_cast<int>(count), out});
}

/// True in the one block that gets here last, which then sees what all blocks wrote. All threads call it.
__device__ __forceinline__ bool is_last_block(unsigned* finished_blocks) {
  __syncthreads();
  bool last = false;
  if (threadIdx.x == 0) {
    unsigned earlier = 0;  // an ordered atomic costs less than fences around a plain one
    asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;"
                 : "=r"(earlier)
                 : "l"(finished_blocks), "r"(gridDim.x - 1)
                 : "memory");
    last = earlier == gridDim.x - 1;
  }
  return __syncthreads_or(last) != 0;
}

}  // namespace metamr::detail
