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
  using Shape = BlockedShape<S, Centres>;

  T x[Shape::depth * tile_stride(Shape::across)];
  S weights[Shape::depth * tile_stride(Centres)];
};

/// A block takes a tile of columns and of centres through its share of the rows. A warp has 32 of the centres.
template <class T, class S, int Centres>
__global__ void __launch_bounds__(BlockedShape<S, Centres>::threads)
    totals_kernel(const __grid_constant__ BlockTotals<T, S> job) {
  using Shape = BlockedShape<S, Centres>;
  constexpr int x_stride = tile_stride(Shape::across);
  constexpr int weight_stride = tile_stride(Centres);
  constexpr int strip_warps = Shape::warps / (Centres / 32);
  constexpr int strips = Shape::across / 16 / strip_warps;
  __shared__ __align__(16) S frame[Shape::across];
  const PassArguments<S>& pass = job.pass;
  if (pass.is_skipped() || (job.only_if != nullptr && *job.only_if == 0)) return;
  auto* const stages = reinterpret_cast<TotalStage<T, S, Centres>*>(tiles::shared_memory());

  BlockDigits digits;
  const bool squares = digits.next(job.moments()) == 1;
  const int block_column = digits.next(job.column_tiles()) * Shape::across;
  const int block_centre = digits.next(divide_up(pass.problem.k, Centres)) * Centres;
  const Index share = digits.rest();
  const int warp_centre = tiles::warp_index() % (Centres / 32) * 32;
  const int first_strip = tiles::warp_index() / (Centres / 32);
  const auto columns = static_cast<int>(job.columns - block_column);
  const int own = static_cast<int>(threadIdx.x);
  if (own < Shape::across) frame[own] = job.of_features && own < columns ? pass.terms.frame[block_column + own] : S{};

  const auto start = [&](int stage, Index row) {
    if (columns > 0) start_tile<Shape::depth, Shape::across, Shape::threads>(stages[stage].x, job.x, row, block_column);
    copy_pieces<16 / sizeof(S), Shape::depth, Centres, Shape::threads>(stages[stage].weights, weight_stride,
                                                                       job.weights, row, block_centre);
    tiles::close_copy_group();
  };
  const TotalColumns& at = pass.partial.columns;
  const int first_centre = block_centre + warp_centre;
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
    WarpTotals<S, 4> totals[strips];
    S sums[4] = {};
#pragma unroll 1
    for (int count = 0; count < products_per_save && row < job.weights.rows(); ++count, row += jump, stage ^= 1) {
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
      const S* const own_weights =
          stages[stage].weights + 2 * tiles::quad_lane() * weight_stride + warp_centre + tiles::quad();
      const WarpWeights<S, 4, Shape::depth / 8> weights{
          [&](int i, int j) { return own_weights[i * weight_stride + j]; }, sums};
      const auto add_strips = [&](bool of_squares) {
#pragma unroll
        for (int n = 0; n < strips; ++n) {
          const int column = 16 * (n * strip_warps + first_strip);
          if (column < columns) totals[n].add(weights, stages[stage].x + column, x_stride, frame + column, of_squares);
        }
      };
      squares ? add_strips(true) : add_strips(false);
    }
    if (job.sums_weights && !squares && block_column + first_strip == 0) save_weight_sums(sums, to, at.sum);
#pragma unroll
    for (int n = 0; n < strips; ++n) {
      const int column = 16 * (n * strip_warps + first_strip);
      totals[n].save(to, (squares ? at.squares : job.first_column) + block_column + column, columns - column);
    }
  }
}

}  // namespace metamr::detail
