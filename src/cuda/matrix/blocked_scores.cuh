#pragma once

#include "cuda/matrix/block_copy.cuh"
#include "metamr/detail/cuda/matrix/exact_distance.cuh"
#include "metamr/detail/cuda/matrix/pass.hpp"
#include "metamr/detail/cuda/matrix/warp_scores.cuh"

// The first product for any shape in tf32 or f64, into a table whose rows are whole packets.

namespace metamr::detail {

template <class T, class S>
struct BlockScores {
  PassArguments<S> pass;
  MatrixView<const T> x;
  MatrixView<S> scores;
};

template <class T, class S, int Centres>
struct ScoreStage {
  using Shape = BlockedShape<S>;
  static constexpr int stride = tile_stride(Shape::depth);

  T x[Shape::across * stride];
  S factors[Centres * factor_stride(Shape::depth)];
  S shift[Shape::depth];
};

/// A block takes a tile of rows and of centres through all columns.
template <class T, class S, int Centres>
__global__ void __launch_bounds__(BlockedShape<S>::threads, Centres > 32 ? 2 : 3)
    scores_kernel(const __grid_constant__ BlockScores<T, S> job) {
  using Shape = BlockedShape<S>;
  using Stage = ScoreStage<T, S, Centres>;
  constexpr int model_stride = factor_stride(Shape::depth);
  __shared__ __align__(16) S offsets[Centres];
  __shared__ __align__(16) S floors[Centres];
  const PassArguments<S>& pass = job.pass;
  if (pass.is_skipped()) return;
  Stage* const stages = reinterpret_cast<Stage*>(tiles::shared_memory());
  const auto centre_tiles = static_cast<unsigned>(divide_up(pass.problem.k, Centres));
  const Index block_row = Index{blockIdx.x / centre_tiles} * Shape::across;
  const int first_centre = static_cast<int>(blockIdx.x % centre_tiles) * Centres;
  const int warp_row = tiles::warp_index() * 32;
  const int centres = static_cast<int>(pass.problem.k) - first_centre;

  // Scaled distances go through the columns twice, the second time for their squares.
  const bool is_scaled = pass.problem.kind == ScoreKind::scaled_distances;
  const int run = static_cast<int>(divide_up(pass.problem.d, Shape::depth));
  const int steps = is_scaled ? 2 * run : run;
  const auto start = [&](int step) {
    Stage& stage = stages[step % 2];
    const int column = (step < run ? step : step - run) * Shape::depth;
    start_tile<Shape::across, Shape::depth, Shape::threads>(stage.x, job.x, block_row, column);
    copy_pieces<16 / sizeof(S), Centres, Shape::depth, Shape::threads, S>(
        stage.factors, model_stride, pass.terms.factors, first_centre, column + (step < run ? 0 : pass.terms.columns));
    if (threadIdx.x < Shape::depth)
      tiles::start_copy<sizeof(S)>(stage.shift + threadIdx.x, pass.terms.shift + column + threadIdx.x);
    tiles::close_copy_group();
  };

  start(0);
  if (const int own = static_cast<int>(threadIdx.x); own < Centres) {
    offsets[own] = own < centres ? pass.terms.offsets[first_centre + own] : S{};
    floors[own] = own < centres ? pass.terms.floors[first_centre + own] : S{};
  }
  __syncthreads();
  using Sums = WarpScores<S, 2, Centres / 8>;
  Sums sums{[&](int centre) { return load_pair(offsets + centre); }};
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    tiles::await_copies<0>();
    __syncthreads();
    if (step + 1 < steps) start(step + 1);
    const Stage& stage = stages[step % 2];
    const ScoreOperands<T, S> operands{stage.x + warp_row * Stage::stride, Stage::stride, stage.factors, model_stride,
                                       stage.shift};
    // Each operation on doubles holds up the tensor cores, so a kind of score takes only its own.
    if (step >= run) {
      sums.template add<Shape::depth / 8, Squaring::terms>(operands, 0);
    } else if (pass.problem.kind == ScoreKind::distances) {
      sums.template add<Shape::depth / 8, Squaring::norms>(operands, 0);
    } else {
      sums.template add<Shape::depth / 8, Squaring::none>(operands, 0);
    }
  }

  const Index first_row = block_row + warp_row;
  const auto rows = static_cast<int>(lesser<Index>(job.x.rows() - first_row, 32));
  S* const own_scores = job.scores.data() + (first_row + own_of_eight()) * job.scores.stride() + first_centre;
  const auto is_real = [&](int eight, int centre) { return 8 * eight + own_of_eight() < rows && centre < centres; };
  const auto store = [&](int eight, int centre, const Aligned<S, 2>& pair) {
    auto* const cells = reinterpret_cast<Aligned<S, 2>*>(own_scores + 8 * eight * job.scores.stride() + centre);
    if (is_real(eight, centre)) *cells = pair;
  };
  if (pass.problem.kind == ScoreKind::dots) return sums.for_each_pair(store);

  S norms[4];
#pragma unroll
  for (int eight = 0; eight < 4; ++eight) norms[eight] = tiles::quad_sum(sums.norm(eight));
  std::uint64_t doubts = 0;
  int bit = 0;
  sums.for_each_pair([&](int eight, int centre, Aligned<S, 2> pair) {
    const Aligned<S, 2> least = load_pair(floors + centre);
#pragma unroll
    for (int i = 0; i < 2; ++i, ++bit) {
      pair.values[i] += norms[eight];
      const bool is_doubted = is_in_doubt(is_scaled, pair.values[i], least.values[i], norms[eight]);
      doubts |= is_doubted && is_real(eight, centre + i) ? std::uint64_t{1} << bit : 0;
    }
    store(eight, centre, pair);
  });
  const auto pair_at = [&](int lane, int i) {
    const Index row = first_row + 8 * Sums::eight_of(i / 2) + own_of_eight(lane / 4);
    const int centre = first_centre + Sums::centre_of(i / 2, lane % 4) + i % 2;
    return DoubtedPair<T, S>{job.x[row].data(), centre, &job.scores[row][centre]};
  };
  redo_distances(pass.problem, is_scaled, doubts, tiles::warp_size, pair_at, pass.fault);
}

}  // namespace metamr::detail
