#pragma once
#ifdef __CUDACC__  // never a system header: see config.hpp
# 4 __FILE__
#endif

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "metamr/core/buffer.hpp"
#include "metamr/core/map.hpp"
#include "metamr/detail/cuda/join.cuh"

// A value map under one operation, in one kernel. A general reduce such as CUB's inlines the map about a hundred times.

namespace metamr::detail {

template <class Records>
inline constexpr bool is_array_of_numbers = false;

template <class T>
inline constexpr bool is_array_of_numbers<Elements<T*>> = std::is_arithmetic_v<T>;

template <class Map, class Op, class Records, class State, class Reduce>
struct ValueJob {
  using Value = typename Op::value_type;

  Map map;
  Op op;
  Records records;
  State state;
  Layout<Reduce> layout;
  Destination out;
  Index records_per_block;  ///< as many for each thread
  Value* warp_totals;       ///< in device memory, as a value may be too large for shared memory
  unsigned* finished_blocks;

  template <class Record>
  METAMR_INLINE Value value_of(const Record record) const {
    return as_value<Value>(call_map(map, state, record));
  }
};

/// Neighbouring threads take neighbouring records. An aligned array is read in packets, for as long as tiles are whole.
template <class Job>
__device__ __forceinline__ auto fold_in_any_order(const Job& job, Index first, int count) {
  constexpr int threads = cuda_tuning::value_threads;
  typename Job::Value total = job.op.identity();
  int next = static_cast<int>(threadIdx.x);
  if constexpr (is_array_of_numbers<decltype(job.records)>) {
    using T = typename decltype(job.records)::value_type;
    constexpr int length = lesser<int>(cuda_tuning::packet_bytes / sizeof(T), 4);
    constexpr int loads = cuda_tuning::value_tile / threads / length;
    const auto* packets = reinterpret_cast<const Aligned<T, length>*>(job.records.first + first);
    const bool is_aligned = reinterpret_cast<std::uintptr_t>(job.records.first) % sizeof *packets == 0;
#pragma unroll 1
    for (int tiles = is_aligned ? count / cuda_tuning::value_tile : 0; tiles > 0; --tiles) {
      Pack<Aligned<T, length>, loads> loaded;
#pragma unroll
      for (int k = 0; k < loads; ++k) loaded[k] = packets[k * threads + threadIdx.x];
      typename Job::Value own = job.value_of(loaded[0].values[0]);
#pragma unroll
      for (int i = 1; i < loads * length; ++i) own = job.op(own, job.value_of(loaded[i / length].values[i % length]));
      total = job.op(total, own);
      packets += loads * threads;
      next += cuda_tuning::value_tile;
    }
  }
  // The compiler unrolls this for a short map only, which is the one that needs more loads in flight.
  for (; next < count; next += threads) total = job.op(total, job.value_of(job.records[first + next]));
  return total;
}

/// Each warp folds a run of records, front to back. Its total is in its first lane, and the identity in the others.
template <class Job>
__device__ __forceinline__ auto fold_in_order(const Job& job, Index first, int count) {
  using Value = typename Job::Value;
  constexpr int warp = cuda_tuning::warp;
  constexpr int run = 4;  // consecutive values that one lane joins before the warp does
  const int lane = static_cast<int>(threadIdx.x) % warp;
  const int per_warp = static_cast<int>(job.records_per_block) / (cuda_tuning::value_threads / warp);
  const int begin = static_cast<int>(threadIdx.x) / warp * per_warp;
  const int end = lesser(begin + per_warp, count);
  Value total = job.op.identity();
#pragma unroll 1
  for (int base = begin; base < end; base += warp * run) {
    Value own = job.op.identity();
    for (int k = 0; k < run; ++k) {
      const int i = base + lane * run + k;
      if (i < end) own = job.op(own, job.value_of(job.records[first + i]));
    }
    own = join_down_warp(job.op, own, 1);
    if (lane == 0) total = job.op(total, own);
  }
  return total;
}

/// Joins the values of a block's threads, in order, into `warp_totals[0]`, which thread 0 may then read.
template <class Op, class Value>
__device__ __forceinline__ void join_block(const Op& op, Value value, Value* warp_totals) {
  constexpr int warp = cuda_tuning::warp;
  value = join_down_warp(op, value, 1);
  if (threadIdx.x % warp == 0) warp_totals[threadIdx.x / warp] = value;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int i = 1; i < cuda_tuning::value_threads / warp; ++i) value = op(value, warp_totals[i]);
  warp_totals[0] = value;
}

/// Each block folds a run of records, and the last to finish joins the blocks' totals in order.
template <class Job>
__global__ void __launch_bounds__(cuda_tuning::value_threads) value_kernel(const __grid_constant__ Job job) {
  using Value = typename Job::Value;
  constexpr Index warps = cuda_tuning::value_threads / cuda_tuning::warp;
  await_earlier_kernel();
  if (job.out.skip != nullptr && *job.out.skip != 0) return;
  const Index first = blockIdx.x * job.records_per_block;
  const auto count = static_cast<int>(lesser(job.records_per_block, job.records.size() - first));
  Value* const own_totals = job.warp_totals + blockIdx.x * warps;
  if constexpr (decltype(job.op)::traits.commutes) {
    join_block(job.op, fold_in_any_order(job, first, count), own_totals);
  } else {
    join_block(job.op, fold_in_order(job, first, count), own_totals);
  }
  if (!is_last_block(job.finished_blocks)) return;

  const Extent blocks = even_share(gridDim.x, threadIdx.x, cuda_tuning::value_threads);
  Value total = job.op.identity();
  for (Index block = blocks.first; block < blocks.end(); ++block) total = job.op(total, job.warp_totals[block * warps]);
  Value* const last_totals = job.warp_totals + gridDim.x * warps;
  join_block(job.op, total, last_totals);
  if (threadIdx.x == 0) job.layout.store(job.out.table, *last_totals);
}

template <class Map, class Op, class Records, class State, class Reduce>
void run_values(const DeviceLevel& level, const Map& map, const Op& op, const Records& records, const State& state,
                const Layout<Reduce>& layout, Destination out) {
  using Job = ValueJob<Map, Op, Records, State, Reduce>;
  using Value = typename Job::Value;
  constexpr int threads = cuda_tuning::value_threads;
  void (*const kernel)(Job) = value_kernel<Job>;
  const CudaScope cuda{level};
  const Index count = greater<Index>(records.size(), 1);
  const Index resident = resident_blocks(cuda, reinterpret_cast<const void*>(kernel), {.threads = threads});
  const Index waves = divide_up(count, resident * cuda_tuning::value_block_records);
  // Few records are spread over the whole GPU, as their map may be long.
  const Index unit = count < Index{cuda_tuning::value_tile} * cuda.multiprocessors ? threads : cuda_tuning::value_tile;
  const Index per_block = round_up(divide_up(count, waves * resident), unit);
  const Index blocks = divide_up(count, per_block);
  Buffer<std::byte> warp_totals{level, (blocks + 1) * (threads / cuda_tuning::warp) * Index{sizeof(Value)},
                                Allocation::scratch};
  launch_early(cuda, kernel, {.blocks = static_cast<int>(blocks), .threads = threads},
               Job{map, op, records, state, layout, out, per_block, reinterpret_cast<Value*>(warp_totals.data()),
                   kernel_flags(level).finished_blocks});
}

}  // namespace metamr::detail
