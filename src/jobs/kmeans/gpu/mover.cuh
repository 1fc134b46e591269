#pragma once

#include <cub/device/device_radix_sort.cuh>
#include <cub/util_ptx.cuh>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "jobs/kmeans/gpu/row_set.cuh"
#include "metamr/cuda/cuda.cuh"
#include "metamr/detail/cuda/tiles/async_copy.cuh"

// The sorted entries are cut into equal runs, however the labels are spread. A warp sums one slab of columns along a
// run, and leaves the total for each label in slot run + label, which no other pair shares.

namespace metamr::kmeans::gpu {

using namespace detail::tiles;

inline constexpr int threads = 128;
inline constexpr int most_join_threads = 1024;
inline constexpr int values_in_flight = 16;  ///< for each lane
inline constexpr int wide_slab = 4 * warp_size;
inline constexpr Index most_entries = Index{1} << 22;
inline constexpr Index most_warps = 1 << 13;

struct Moves {
  RowList rows;
  const Label* from;  ///< for each row of the shard; null if all rows are new
  const Label* to;
};

/// The slots that hold one label's partial totals.
struct Span {
  int first;
  int end;
};

/// A label, then whether the row leaves it, then the row.
using Entry = std::uint64_t;
inline constexpr int label_shift = 33;

struct ListEntries {
  Moves moves;
  Index first;
  Entry* entries;

  METAMR_HD void operator()(Index i) const {
    const bool leaves = moves.from != nullptr && i % 2 == 1;
    const RowId row = moves.rows[first + (moves.from != nullptr ? i / 2 : i)];
    entries[i] = Entry(leaves ? moves.from[row] : moves.to[row]) << label_shift | Entry{leaves} << 32U | row;
  }
};

template <class T>
struct SumArguments {
  MatrixView<const T> x;
  const T* weights;
  MatrixView<const double> centers;
  const Entry* entries;
  int count;
  int run_length;
  int slabs;
  Span* spans;
  double* sums;
  Mass* masses;  ///< for each slot and slab
};

/// One warp's totals for one label. A lane has `Columns` columns, 32 apart.
template <class T, int Columns>
class Segment {
 public:
  static constexpr int rows_in_flight = values_in_flight / Columns;

  __device__ __forceinline__ Segment(const SumArguments<T>& job, int slab)
      : job_(job), slab_(slab), first_column_(Index{slab} * Columns * warp_size + threadIdx.x % warp_size) {}

  __device__ __forceinline__ void open(Label label) {
    mass_ = {};
#pragma unroll
    for (int c = 0; c < Columns; ++c) {
      sums_[c] = 0;
      center_[c] = has(c) ? job_.centers[label][first_column_ + c * warp_size] : 0;
    }
  }

  /// Takes the rows of `count` lanes from `first` on. A leaving row's weight is negative.
  __device__ __forceinline__ void add(int first, int count, RowId own_row, T own_weight) {
    T values[rows_in_flight][Columns] = {};
#pragma unroll
    for (int i = 0; i < rows_in_flight; ++i) {
      const T* const row = job_.x[__shfl_sync(all_lanes, own_row, first + i)].data() + first_column_;
#pragma unroll
      for (int c = 0; c < Columns; ++c) {
        if (i < count && has(c)) values[i][c] = row[c * warp_size];
      }
    }
#pragma unroll
    for (int i = 0; i < rows_in_flight; ++i) {
      if (i >= count) break;
      const double weight = __shfl_sync(all_lanes, own_weight, first + i);
      double square = 0;
#pragma unroll
      for (int c = 0; c < Columns; ++c) {
        const double offset = values[i][c] - center_[c];
        sums_[c] = fma(weight, offset, sums_[c]);
        square = fma(offset, offset, square);
      }
      mass_.squares = fma(weight, square, mass_.squares);
    }
    const int lane = static_cast<int>(threadIdx.x % warp_size);
    if (slab_ > 0 || lane < first || lane >= first + count) return;
    mass_ = mass_ + (own_weight < 0 ? leaving(-own_weight, 0) : joining(own_weight, 0));
  }

  __device__ __forceinline__ void close(Index slot) {
#pragma unroll
    for (int c = 0; c < Columns; ++c) {
      if (has(c)) job_.sums[slot * job_.x.columns() + first_column_ + c * warp_size] = sums_[c];
    }
#pragma unroll 1
    for (int gap = 1; gap < warp_size; gap *= 2) {
      mass_ = mass_ + cub::ShuffleDown<warp_size>(mass_, gap, warp_size - 1, all_lanes);
    }
    if (threadIdx.x % warp_size == 0) job_.masses[slot * job_.slabs + slab_] = mass_;
  }

 private:
  __device__ __forceinline__ bool has(int c) const { return first_column_ + c * warp_size < job_.x.columns(); }

  const SumArguments<T>& job_;
  int slab_;
  Index first_column_;
  double center_[Columns];
  double sums_[Columns];
  Mass mass_;
};

template <class T, int Columns>
__global__ void __launch_bounds__(threads) sum_kernel(const __grid_constant__ SumArguments<T> job) {
  const int warp = static_cast<int>(blockIdx.x * (threads / warp_size) + threadIdx.x / warp_size);
  const int lane = static_cast<int>(threadIdx.x % warp_size);
  const int run = warp / job.slabs;
  const int begin = run * job.run_length;
  const int end = ::min(begin + job.run_length, job.count);
  if (begin >= end) return;
  const auto label_at = [&](int i) {
    return i < 0 || i >= job.count ? -1 : static_cast<Label>(job.entries[i] >> label_shift);
  };

  const bool marks_spans = warp % job.slabs == 0 && lane == 0;
  Segment<T, Columns> segment{job, warp % job.slabs};
  Label label = label_at(begin);
  if (marks_spans && label != label_at(begin - 1)) job.spans[label].first = run + label;
  segment.open(label);
  for (int first = begin; first < end; first += warp_size) {
    const int count = ::min(end - first, warp_size);
    const Entry entry = job.entries[first + ::min(lane, count - 1)];
    const auto own_label = static_cast<Label>(entry >> label_shift);
    const auto row = static_cast<RowId>(entry);
    const T weight = (job.weights != nullptr ? job.weights[row] : T{1}) * (entry >> 32U & 1U ? -1 : 1);
    for (int done = 0; done < count;) {
      const Label next = __shfl_sync(all_lanes, own_label, done);
      if (next != label) {
        segment.close(run + label);
        if (marks_spans) job.spans[label].end = run + label + 1;
        if (marks_spans) job.spans[next].first = run + next;
        segment.open(label = next);
      }
      const int alike = __popc(__ballot_sync(all_lanes, own_label == label && lane >= done && lane < count));
      const int taken = ::min(alike, segment.rows_in_flight);
      segment.add(done, taken, row, weight);
      done += taken;
    }
  }
  segment.close(run + label);
  if (marks_spans && label != label_at(end)) job.spans[label].end = run + label + 1;
}

template <class Cell>
struct JoinArguments {
  const Span* spans;
  const Cell* slots;
  int rows_per_slot;
  MatrixView<Cell> table;
  int columns_per_block;  ///< a power of two; the block's other threads share out the slots
};

template <class Cell>
__global__ void __launch_bounds__(most_join_threads) join_kernel(const JoinArguments<Cell> job) {
  extern __shared__ uint4 memory[];
  Cell* const totals = reinterpret_cast<Cell*>(memory);
  const Span span = job.spans[blockIdx.x];
  if (span.end == 0) return;
  const Index width = job.table.columns();
  const int shares = static_cast<int>(blockDim.x) / job.columns_per_block;
  const int share = static_cast<int>(threadIdx.x) / job.columns_per_block;
  for (Index first = 0; first < width; first += job.columns_per_block) {
    const Index column = first + threadIdx.x % job.columns_per_block;
    Cell total{};
    if (column < width) {
#pragma unroll 8
      for (Index row = span.first * job.rows_per_slot + share; row < span.end * job.rows_per_slot; row += shares) {
        total = total + job.slots[row * width + column];
      }
    }
    for (int half = shares / 2; half > 0; half /= 2) {
      totals[threadIdx.x] = total;
      __syncthreads();
      if (share < half) total = total + totals[threadIdx.x + half * job.columns_per_block];
      __syncthreads();
    }
    if (share == 0 && column < width) job.table[blockIdx.x][column] = job.table[blockIdx.x][column] + total;
  }
}

template <class Cell>
void join(const CudaContext& cuda, const Span* spans, const Cell* slots, Index rows_per_slot, MatrixView<Cell> table) {
  // One cluster may have most of the slots. If blocks are few, more threads can share those out.
  constexpr int usual_threads = 256;
  constexpr Index few_clusters = 256;
  const auto columns = static_cast<int>(std::bit_ceil<unsigned>(std::min<Index>(table.columns(), usual_threads)));
  const int block = table.rows() <= few_clusters ? std::min(most_join_threads, usual_threads * columns)
                                                 : std::min(usual_threads, warp_size * columns);
  launch(cuda, join_kernel<Cell>,
         {.blocks = static_cast<int>(table.rows()), .threads = block, .shared_bytes = block * int{sizeof(Cell)}},
         JoinArguments<Cell>{spans, slots, static_cast<int>(rows_per_slot), table, columns});
}

/// Tallies moves by a sort and a segmented sum. A Keyed reduce would copy each row into its log in double precision;
/// this sorts only the rows' numbers, and reads each row where it lies.
template <class T>
class Mover {
 public:
  Mover(const DeviceLevel& leaf, const Rows<T>& rows, Index clusters)
      : leaf_(leaf),
        rows_(rows),
        clusters_(clusters),
        slabs_(divide_up(rows.x.columns(), wide_slab)),
        most_runs_(std::min(divide_up(most_warps, slabs_), divide_up(2 * rows.size(), warp_size))),
        entries_(leaf, std::min(2 * rows.size(), most_entries), Allocation::scratch),
        spare_entries_(leaf, entries_.size(), Allocation::scratch),
        spans_(leaf, clusters, Allocation::scratch),
        sums_(leaf, (most_runs_ + clusters) * rows.x.columns(), Allocation::scratch),
        masses_(leaf, (most_runs_ + clusters) * slabs_, Allocation::scratch) {}

  /// Queues adding the moves to `changes`. The same moves give the same bits.
  void tally(const Moves& moves, MatrixView<const double> centers, const Totals<Tally, std::byte>& changes) {
    const CudaScope cuda{leaf_};
    const Index entries_per_row = moves.from != nullptr ? 2 : 1;
    const Index batch_rows = entries_.size() / entries_per_row;
    for (Index first = 0; first < moves.rows.count; first += batch_rows) {
      const Extent batch{first, std::min(batch_rows, moves.rows.count - first)};
      const Index count = batch.count * entries_per_row;
      const Index run_length = round_up(divide_up(count, most_runs_), warp_size);
      const Index warps = divide_up(count, run_length) * slabs_;
      leaf_.backend().zero(spans_.data(), spans_.bytes());
      launch(cuda, rows_.x.columns() > warp_size ? sum_kernel<T, wide_slab / warp_size> : sum_kernel<T, 1>,
             {.blocks = static_cast<int>(divide_up(warps * warp_size, threads)), .threads = threads},
             SumArguments<T>{rows_.x, rows_.weights, centers, sort(moves, batch, count), static_cast<int>(count),
                             static_cast<int>(run_length), static_cast<int>(slabs_), spans_.data(), sums_.data(),
                             masses_.data()});
      join<double>(cuda, spans_.data(), sums_.data(), 1, changes.matrix(offset_sums));
      join<Mass>(cuda, spans_.data(), masses_.data(), slabs_, changes.matrix(masses));
    }
  }

 private:
  const Entry* sort(const Moves& moves, Extent batch, Index entries) {
    for_each(leaf_, entries, ListEntries{moves, batch.first, entries_.data()});
    const CudaScope cuda{leaf_};
    const int label_bits = std::max<int>(std::bit_width(static_cast<std::uint64_t>(clusters_ - 1)), 1);
    cub::DoubleBuffer<Entry> buffers{entries_.data(), spare_entries_.data()};
    std::size_t bytes = 0;
    const auto run = [&](void* scratch, Index count) {
      check_cuda(cub::DeviceRadixSort::SortKeys(scratch, bytes, buffers, static_cast<int>(count), label_shift,
                                                label_shift + label_bits, cuda.stream),
                 "sorting moves");
    };
    run(nullptr, entries_.size());
    if (sort_scratch_.size() == 0) sort_scratch_ = {leaf_, static_cast<Index>(bytes), Allocation::scratch};
    run(sort_scratch_.data(), entries);
    return buffers.Current();
  }

  DeviceLevel leaf_;
  Rows<T> rows_;
  Index clusters_;
  Index slabs_;
  Index most_runs_;
  Buffer<Entry> entries_;
  Buffer<Entry> spare_entries_;
  Buffer<std::byte> sort_scratch_;
  Buffer<Span> spans_;
  Buffer<double> sums_;
  Buffer<Mass> masses_;
};

}  // namespace metamr::kmeans::gpu
