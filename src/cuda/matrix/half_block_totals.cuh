#pragma once

#include "cuda/matrix/block_copy.cuh"
#include "metamr/detail/cuda/matrix/half_totals.cuh"

// The blocked route's second product in f16 halves. A block takes 128 columns and `Groups` × 64 centres through its
// share of the rows.

namespace metamr::detail {

struct HalfBlockTotals {
  static constexpr int columns = group_strips * strip_columns;

  PassArguments<float> pass;
  HalfTerms terms;
  RowSource<float> x;
  RowSource<float> weights;  ///< with their padding
  const int* only_if;
  int shares;  ///< of the rows, each with a partial table

  METAMR_HD int column_tiles() const { return static_cast<int>(divide_up(x.columns, columns)); }
  METAMR_HD int moments() const { return pass.problem.squares.is_wanted ? 2 : 1; }
};

template <int Groups>
struct HalfTotalMemory {
  static constexpr int centres = Groups * group_centres;
  static constexpr int threads = Groups * tiles::group_threads;
  static constexpr int stages = 3;

  std::byte halves[2][group_strips][tiles::strip_bytes(half_rows)];
  float weights[stages][half_rows * centres];
  StripScales scales[group_strips];
  unsigned misfits[2][threads];
};

template <int Groups>
__global__ void __launch_bounds__(HalfTotalMemory<Groups>::threads, 4 / Groups)
    half_totals_kernel(const __grid_constant__ HalfBlockTotals job) {
  using Memory = HalfTotalMemory<Groups>;
  constexpr int stride = Memory::centres;
  constexpr int split_rows = half_rows / Groups;
  const PassArguments<float>& pass = job.pass;
  if (pass.is_skipped() || *job.only_if == 0) return;
  auto& memory = *reinterpret_cast<Memory*>(tiles::shared_memory());

  const int warp = tiles::warp_index();
  const int group = static_cast<unsigned>(warp) / 4;
  const int strip = warp & 3;
  BlockDigits digits;
  const bool squares = digits.next(job.moments()) == 1;
  const int first_column = digits.next(job.column_tiles()) * HalfBlockTotals::columns;
  const int block_centre = digits.next(divide_up(pass.problem.k, Memory::centres)) * Memory::centres;
  const int share = digits.rest();
  const int first_centre = block_centre + group * group_centres;
  const int strips = lesser(job.terms.strips - first_column / strip_columns, group_strips);
  const auto rows = job.x.rows;
  const int jump = job.shares * half_rows;

  const auto cells = [&] {
    return GroupCells::of(pass, job.terms, pass.partial.table(share), first_centre, first_column, squares);
  };
  const auto start_weights = [&](int row, int stage) {
    constexpr int row_threads = Memory::centres / 4;
    const int own_row = threadIdx.x / row_threads;
    const int centre = threadIdx.x % row_threads * 4;
    if (row < rows && block_centre + centre < job.weights.columns) {
#pragma unroll
      for (int i = 0; i < half_rows; i += Memory::threads / row_threads) {
        tiles::start_copy<16>(&memory.weights[stage][(own_row + i) * stride + WeightTile::swizzle(own_row + i, centre)],
                              job.weights.at(row + own_row + i, block_centre + centre), row + own_row + i < rows);
      }
    }
    tiles::close_copy_group();
  };
  StripRows<split_rows / 4> next;
  const auto load = [&](int row) { next.load(job.x, row + group * split_rows, first_column + strip * strip_columns); };
  const auto split = [&](int side) {
    if (strip >= strips) return false;
    next.load_scales(memory.scales[strip]);
    std::byte* const halves = memory.halves[side][strip];
    const unsigned misfits = squares ? next.template split<half_rows, true>(halves, group * split_rows, true)
                                     : next.template split<half_rows, true>(halves, group * split_rows, false);
    memory.misfits[side][threadIdx.x] = misfits;
    return misfits != 0;
  };

  int row = share * half_rows;
  int side = 0;
  int stage = 0;
  start_weights(row, 0);
  start_weights(row + jump, 1);
  load(row);
  if (threadIdx.x * sizeof(float) * 2 < strips * sizeof(StripScales))
    reinterpret_cast<float2*>(memory.scales)[threadIdx.x] =
        reinterpret_cast<const float2*>(cells().scales)[threadIdx.x];
  __syncthreads();
  bool has_misfit = split(0);
  while (row < rows) {
    HalfTotals<true> totals;
#pragma unroll 1
    for (int count = 0; count < half_tiles_per_save && row < rows; ++count, row += jump, side ^= 1) {
      tiles::await_copies<1>();
      tiles::publish_tiles();
      const bool has_misfits = __syncthreads_or(has_misfit) != 0;
      load(row + jump);
      start_weights(row + 2 * jump, stage == 0 ? 2 : stage - 1);
      if (first_centre < pass.problem.k) {
        const WeightTile weights{memory.weights[stage] + group * group_centres, stride, true};
        if (has_misfits && strip < strips)
          add_misfits(job.x, row, strip, memory.misfits[side], split_rows, weights, cells());
        totals.add_tile(weights, memory.halves[side][0], strips);
      }
      has_misfit = split(side ^ 1);
      stage = stage == 2 ? 0 : stage + 1;
    }
    __syncthreads();
    const TotalColumns& at = pass.partial.columns;
    const bool sums_weights = !squares && first_column == 0;
    totals.save(cells(), sums_weights ? pass.partial.table(share) + first_centre * at.width + at.sum : nullptr);
  }
}

}  // namespace metamr::detail
