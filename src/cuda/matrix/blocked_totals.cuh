#pragma once

#include "cuda/matrix/block_copy.cuh"
#include "metamr/detail/cuda/matrix/pass.hpp"
#include "metamr/detail/cuda/matrix/warp_totals.cuh"
#include "metamr/job/matrix_team.hpp"

// The second product for any shape in tf32 or f64, from a table of weights whose rows are whole packets.

namespace metamr::detail {

template <class T, class S>
struct BlockTotals {
  PassArguments<S> pass;
  MatrixView<const T> x;        ///< it has no columns if only the weights are summed
  MatrixView<const S> weights;  ///< with their padding
  Index columns;                ///< of x, without any padding
  Index first_column;           ///< in a partial table
  bool of_features;  ///< x is about the frame and has squares if they are wanted, and far centres are left out
  bool sums_weights;
  const int* only_if;         ///< null, or a flag
  int shares;                 ///< of the rows, each with a partial table
  const int* keys = nullptr;  ///< of the rows of x, if `only_if` is their block's `has_whole_rows`

  METAMR_HD int column_tiles() const { return static_cast<int>(greater<Index>(divide_up(columns, 128), 1)); }
  METAMR_HD int moments() const { return of_features && pass.problem.squares.is_wanted ? 2 : 1; }
};

template <class T, class S, int Centres>
struct TotalStage {
  using Shape = BlockedShape<S>;

  T x[Shape::depth * tile_stride(Shape::across)];
  S weights[Shape::depth * tile_stride(Centres)];
};

/// A block takes a tile of columns and of centres through its share of the rows.
template <class T, class S, int Centres>
__global__ void __launch_bounds__(BlockedShape<S>::threads, Centres > 32 ? 2 : 3)
    totals_kernel(const __grid_constant__ BlockTotals<T, S> job) {
  using Shape = BlockedShape<S>;
  constexpr int x_stride = tile_stride(Shape::across);
  constexpr int weight_stride = tile_stride(Centres);
  constexpr int groups = Centres / 8;
  constexpr int chunk = lesser(Shape::depth, 128 / groups);  // rows whose weights a warp holds at once
  constexpr int stages_per_save = sizeof(S) == sizeof(double) ? 1 << 20 : products_per_save * chunk / Shape::depth;
  constexpr int summers = Shape::threads / Centres;  // of a centre's weights
  __shared__ __align__(16) S frame[Shape::across];
  const PassArguments<S>& pass = job.pass;
  if (pass.is_skipped() || (job.only_if != nullptr && *job.only_if == 0)) return;
  auto* const stages = reinterpret_cast<TotalStage<T, S, Centres>*>(tiles::shared_memory());

  BlockDigits digits;
  const bool squares = digits.next(job.moments()) == 1;
  const int block_column = digits.next(job.column_tiles()) * Shape::across;
  const int first_centre = digits.next(divide_up(pass.problem.k, Centres)) * Centres;
  const Index share = digits.rest();
  const int warp_column = tiles::warp_index() * 32;
  const bool sums_weights = job.sums_weights && !squares && block_column == 0;
  const auto columns = static_cast<int>(job.columns - block_column);
  const int own = static_cast<int>(threadIdx.x);
  if (own < Shape::across) frame[own] = job.of_features && own < columns ? pass.terms.frame[block_column + own] : S{};

  const auto start = [&](int stage, Index row) {
    if (columns > 0) start_tile<Shape::depth, Shape::across, Shape::threads>(stages[stage].x, job.x, row, block_column);
    copy_pieces<16 / sizeof(S), Shape::depth, Centres, Shape::threads>(stages[stage].weights, weight_stride,
                                                                       job.weights, row, first_centre);
    tiles::close_copy_group();
  };
  const TotalColumns& at = pass.partial.columns;
  const CentreRows<S> to{pass.partial.table(share) + first_centre * at.width, at.width,
                         static_cast<int>(pass.problem.k) - first_centre,
                         job.of_features ? pass.terms.far + first_centre : nullptr};
  // A row without weights may hold NaN, which zeros would not cancel.
  const bool drops_rows = job.keys != nullptr && job.only_if[1] != 0;
  const Index jump = Index{job.shares} * Shape::depth;
  Index row = share * Shape::depth;
  int stage = 0;
  if (row < job.weights.rows()) start(stage, row);
  while (row < job.weights.rows()) {
    WarpTotals<S, groups> totals[2];
    S sum = 0;
#pragma unroll 1
    for (int count = 0; count < stages_per_save && row < job.weights.rows(); ++count, row += jump, stage ^= 1) {
      tiles::await_copies<0>();
      __syncthreads();
      if (row + jump < job.weights.rows()) start(stage ^ 1, row + jump);
      if (drops_rows) {
        for (int i = own; i < Shape::depth * Shape::across; i += Shape::threads) {
          const int in_tile = i / Shape::across;
          if (row + in_tile < job.weights.rows() && job.keys[row + in_tile] == no_weights)
            stages[stage].x[in_tile * x_stride + i % Shape::across] = static_cast<T>(frame[i % Shape::across]);
        }
        __syncthreads();
      }
      const S* const tile_weights = stages[stage].weights;
      if (sums_weights) {
        const S* const terms = tile_weights + own % summers * 2 * weight_stride + own / summers;
        S pair[2] = {terms[0], terms[weight_stride]};
#pragma unroll
        for (int i = 2; i < Shape::depth / summers; ++i)
          pair[i % 2] += terms[(i / 2 * 2 * summers + i % 2) * weight_stride];
        sum += pair[0] + pair[1];
      }
      const auto add_strips = [&](bool of_squares) {
#pragma unroll 1
        for (int first = 0; first < Shape::depth; first += chunk) {
          const S* const own_weights = tile_weights + (first + 2 * tiles::quad_lane()) * weight_stride + tiles::quad();
          const WarpWeights<S, groups, chunk / 8> weights{
              [&](int i, int j) { return own_weights[i * weight_stride + j]; }, nullptr};
#pragma unroll
          for (int n = 0; n < 2; ++n) {
            const int column = warp_column + 16 * n;
            totals[n].add(weights, stages[stage].x + first * x_stride + column, x_stride, frame + column, of_squares);
          }
        }
      };
      if (warp_column < columns) squares ? add_strips(true) : add_strips(false);
    }
    double total = sum;
#pragma unroll
    for (int gap = 1; gap < summers; gap *= 2) total += __shfl_xor_sync(tiles::all_lanes, total, gap);
    if (sums_weights && own % summers == 0 && own / summers < to.count)
      add_to_own_cell(to.first + own / summers * to.width + at.sum, total);
#pragma unroll
    for (int n = 0; n < 2; ++n) {
      const int column = warp_column + 16 * n;
      totals[n].save(to, (squares ? at.squares : job.first_column) + block_column + column, columns - column);
    }
  }
}

}  // namespace metamr::detail
