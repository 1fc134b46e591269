#pragma once

#include <algorithm>
#include <cstddef>

#include "jobs/cnn/tails.hpp"
#include "metamr/cuda/launch.hpp"

// A team map into a Vector would do the same, but borrows scratch memory, which a recorded step cannot keep.

namespace metamr::cnn {

inline constexpr int sum_threads = 256;

template <class Source>
struct SumArguments {
  Source source;
  Index rows;
  Index width;
  int lanes;   ///< for each row: a power of two
  int chunks;  ///< of the rows. One adds to `to`; several each overwrite a row of it
  typename Source::Cell* to;
};

template <class Source>
__global__ void __launch_bounds__(sum_threads) column_sums_kernel(const SumArguments<Source> job) {
  using Sums = Channels<typename Source::Cell, Source::run>;
  __shared__ alignas(Sums) std::byte memory[sum_threads * sizeof(Sums)];
  Sums* const of_thread = reinterpret_cast<Sums*>(memory);
  const int shares = sum_threads / job.lanes;
  const int share = static_cast<int>(threadIdx.x) / job.lanes;
  const int chunk = static_cast<int>(blockIdx.x) % job.chunks;
  const Index column = (Index{blockIdx.x} / job.chunks * job.lanes + threadIdx.x % job.lanes) * Source::run;
  Sums sums{};
  const auto add = [&](const Sums& more) {
#pragma unroll
    for (int i = 0; i < Source::run; ++i) sums.values[i] = sums.values[i] + more.values[i];
  };
  if (column < job.width) {
#pragma unroll 4
    for (Index row = chunk * shares + share; row < job.rows; row += job.chunks * shares) {
      add(job.source(row * job.width + column));
    }
  }
  for (int half = shares / 2; half > 0; half /= 2) {
    if (share >= half && share < 2 * half) of_thread[threadIdx.x] = sums;
    __syncthreads();
    if (share < half) add(of_thread[threadIdx.x + half * job.lanes]);
  }
  if (share > 0 || column >= job.width) return;
#pragma unroll
  for (int i = 0; i < Source::run; ++i) {
    auto& cell = job.to[chunk * job.width + column + i];
    cell = job.chunks == 1 ? cell + sums.values[i] : sums.values[i];
  }
}

/// Queues adding a matrix's column sums to `to`, in a fixed order. `room(bytes)` gives memory for partial sums.
template <class Source, class Room>
void add_column_sums(const CudaContext& cuda, const Source& source, Index rows, Index width, typename Source::Cell* to,
                     const Room& room, bool in_one_step = false) {
  using Cell = typename Source::Cell;
  constexpr int most_lanes = 8;
  constexpr Index rows_per_thread = 8;
  int lanes = 1;
  while (lanes < most_lanes && lanes * Source::run < width) lanes *= 2;
  const Index groups = divide_up(width, lanes * Source::run);
  const Index shares = sum_threads / lanes;
  const Index wanted = in_one_step || rows <= 3 * rows_per_thread * shares ? 1 : rows / (rows_per_thread * shares);
  const auto chunks = static_cast<int>(std::min(wanted, divide_up(4 * cuda.multiprocessors, groups)));
  Cell* const partials = chunks > 1 ? reinterpret_cast<Cell*>(room(chunks * width * sizeof(Cell))) : to;
  launch(cuda, column_sums_kernel<Source>, {.blocks = static_cast<int>(groups * chunks), .threads = sum_threads},
         SumArguments<Source>{source, rows, width, lanes, chunks, partials});
  if (chunks > 1) add_column_sums(cuda, PlainCells<Cell>{partials}, chunks, width, to, room, true);
}

}  // namespace metamr::cnn
