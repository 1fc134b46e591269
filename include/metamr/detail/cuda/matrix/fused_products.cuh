#pragma once

#include <cstddef>
#include <cstdint>

#include "metamr/detail/cuda/matrix/double_scores.cuh"
#include "metamr/detail/cuda/matrix/fused_shape.hpp"
#include "metamr/detail/cuda/matrix/pass.hpp"
#include "metamr/detail/cuda/matrix/warp_totals.cuh"

// What a team of the fused route in tf32 or f64 does with a tile before and after the functor.

namespace metamr::detail {

/// A block's copy of the ScoreTerms, padded with zeros.
template <class S, int Centres>
struct SharedTerms {
  S* factors;
  S* shift;
  S* frame;  ///< longer by 8, as a strip may end beyond the tile's row
  S* offsets;
  S* floors;
  S* far;
  int stride;
  int centres;  ///< that have rows of factors

  __device__ SharedTerms(std::byte* shared, int row_stride, int factor_rows, int model_rows)
      : factors(reinterpret_cast<S*>(shared)),
        shift(factors + factor_rows * model_rows * row_stride),
        frame(shift + row_stride),
        offsets(frame + row_stride + 8),
        floors(offsets + Centres),
        far(floors + Centres),
        stride(row_stride),
        centres(model_rows) {}

  /// All threads of the block call it, once the memory is cleared.
  __device__ void load(const PassArguments<S>& pass, int factor_rows) const {
    const ScoreTerms<S>& terms = pass.terms;
    const int k = static_cast<int>(pass.problem.k);
    const int d = static_cast<int>(pass.problem.d);
#pragma unroll 1
    for (int half = 0; half < factor_rows; ++half) {
#pragma unroll 4
      for (int i = threadIdx.x; i < k * d; i += blockDim.x) {
        factors[(half * centres + i / d) * stride + i % d] = terms.factors[i / d][half * terms.columns + i % d];
      }
    }
#pragma unroll 1
    for (int i = threadIdx.x; i < greater(d, k); i += blockDim.x) {
      if (i < d) shift[i] = terms.shift[i], frame[i] = terms.frame[i];
      if (i < k) offsets[i] = terms.offsets[i], floors[i] = terms.floors[i], far[i] = terms.far[i];
    }
  }
};

/// One thread's view of its team's tile. `Sizes::shape` is a FusedShape.
template <class Sizes, ScoreKind Kind, class T, class S>
struct FusedTile {
  static constexpr int centres = Sizes::shape.centres;
  static constexpr int rows = Sizes::shape.rows;
  static constexpr int threads = Sizes::shape.team_threads();
  static constexpr int score_stride = tile_stride(centres);
  static constexpr int score_cells = rows * score_stride;
  static constexpr bool rescores =
      Kind >= ScoreKind::distances && sizeof(S) == sizeof(float) && Sizes::shape.column_parts == 1;

  const PassArguments<S>& pass;
  const RowSource<T>& all_rows;
  SharedTerms<S, centres> terms;
  int index;  ///< of the team within the block
  int warp;
  int thread;
  int stride;
  S* weights;  ///< and after them the scores of each part of the columns, and the rows
  int first_row = 0;
  int present = 0;

  __device__ __forceinline__ S* scores() const { return weights + score_cells; }

  __device__ __forceinline__ T* x(int row = 0) const {
    return reinterpret_cast<T*>(scores() + Sizes::shape.column_parts * score_cells) + row * stride;
  }

  __device__ __forceinline__ void barrier() const {
    threads == tiles::warp_size ? __syncwarp() : tiles::barrier(index + 1, threads);
  }

  __device__ __forceinline__ bool any(bool own) const {
    return threads == tiles::warp_size ? own : tiles::barrier_any(index + 1, threads, own);
  }

  /// Writes this warp's part of the tables of scores.
  __device__ __forceinline__ void score() const {
    constexpr FusedShape shape = Sizes::shape;
    constexpr int own_rows = rows / shape.row_parts;
    constexpr int own_centres = centres / shape.centre_parts();
    const int first = warp % shape.row_parts * own_rows;
    const int first_centre = warp / shape.row_parts % shape.centre_parts() * own_centres;
    const int part = warp / shape.row_parts / shape.centre_parts();
    if (shape.centre_parts() > 1 && first_centre >= pass.problem.k) return;
    WarpScores<S, own_rows / 16, own_centres / 8, Kind != ScoreKind::dots> sums{
        [&](int centre) { return part == 0 ? load_pair(terms.offsets + first_centre + centre) : Aligned<S, 2>{}; }};
    multiply(sums, x(first), first_centre, part);
    S* const own = scores() + part * score_cells + (first + own_of_eight()) * score_stride;
    sums.for_each_pair([&](int eight, int centre, const Aligned<S, 2>& pair) {
      tiles::store_together(own + 8 * eight * score_stride + first_centre + centre, pair.values);
    });
#pragma unroll
    for (int eight = 0; Kind == ScoreKind::distances && eight < own_rows / 8; ++eight) {
      if (first_centre == 0) own[8 * eight * score_stride + centres + tiles::quad_lane()] = sums.norm(eight);
    }
  }

  /// The lanes of a record without weights call it, as its row may hold NaN, which zeros would not cancel.
  __device__ __forceinline__ void drop(int row) const {
    constexpr int lanes = Sizes::shape.lanes();
#pragma unroll 1
    for (int c = thread % lanes; c < all_rows.columns; c += lanes) x(row)[c] = static_cast<T>(terms.frame[c]);
  }

  __device__ __forceinline__ void rescore() const {
    constexpr int row_blocks = rows / rescored_rows;
    const int first = warp % row_blocks * rescored_rows;
    score_in_double<Kind, 2>(pass, all_rows, first_row + first, lesser(present - first, rescored_rows),
                             warp / row_blocks * rescored_centres, scores() + first * score_stride, score_stride);
  }

 private:
  template <class Sums>
  __device__ __forceinline__ void multiply(Sums& sums, const T* own, int first_centre, int part) const {
    constexpr int parts = Sizes::shape.column_parts;
    constexpr int chain = 8 * tiles::longest_chain;
    const int d = static_cast<int>(pass.problem.d);
    const int share = (d + 8 * parts - 1) / (8 * parts) * 8;
    const int end = lesser((d + 7) / 8 * 8, (part + 1) * share);
    const auto add = [&]<Squaring Squares>(int first_row) {
      ScoreOperands<T, S> operands{own, stride, terms.factors + first_row * terms.stride, terms.stride, terms.shift};
      if constexpr (Sizes::shape.trims_model) operands.last_centre = terms.centres - 1;
      int column = part * share;
#pragma unroll 1
      for (; column + chain <= end; column += chain) sums.template add<tiles::longest_chain, Squares>(operands, column);
#pragma unroll 1
      for (; column < end; column += 8) sums.template add<1, Squares>(operands, column);
    };
    add.template operator()<Kind == ScoreKind::distances ? Squaring::norms : Squaring::none>(first_centre);
    if constexpr (Kind == ScoreKind::scaled_distances)
      add.template operator()<Squaring::terms>(terms.centres + first_centre);
  }
};

/// A warp's totals for its 16 centres.
template <class Sizes, class S, bool Squares, bool Products>
class FusedTotals {
  static constexpr int rows = Sizes::shape.rows;
  static constexpr int strips = Sizes::shape.strips;
  static constexpr int strip_warps = Sizes::shape.strip_warps();
  static constexpr int centre_warps = Sizes::shape.centre_warps();
  static constexpr int chunk = lesser(rows, 8 * tiles::longest_chain);
  static constexpr int weight_strips = (centre_warps + strip_warps - 1) / strip_warps;

 public:
  static constexpr int tiles_per_save = products_per_save / (rows / chunk);

  __device__ explicit FusedTotals(int warp)
      : first_centre_(warp % centre_warps * 16), first_strip_(warp / centre_warps) {}

  template <class Tile>
  __device__ __forceinline__ void add_tile(const Tile& tile) {
    const int k = static_cast<int>(tile.pass.problem.k);
    const int d = static_cast<int>(tile.pass.partial.columns.squares);
#pragma unroll 1
    for (int first = 0; first < rows && first_centre_ < k; first += chunk) {
      const S* const own = tile.weights + (first + 2 * tiles::quad_lane()) * Tile::score_stride;
      const auto weight_at = [&](int row, int centre) {
        return own[row * Tile::score_stride + first_centre_ + centre + tiles::quad()];
      };
      const WarpWeights<S, 2, chunk / 8> weights{weight_at, sums_};
      const auto add_strip = [&](int n) {
        const int column = column_of(n);
        rows_[n].add(weights, tile.x(first) + column, tile.stride, tile.terms.frame + column, false);
        if constexpr (Squares)
          squares_[n].add(weights, tile.x(first) + column, tile.stride, tile.terms.frame + column, true);
      };
      // A strip's products wait for each other, so two go without a branch between them.
#pragma unroll
      for (int n = 0; n < strips; n += Squares ? 1 : 2) {
        if (!Squares && n + 1 < strips && column_of(n + 1) < d) {
          add_strip(n);
          add_strip(lesser(n + 1, strips - 1));
        } else if (column_of(n) < d) {
          add_strip(n);
        }
      }
#pragma unroll
      for (int n = 0; Products && n < weight_strips; ++n) {
        if (column_of(n) >= k) break;
        products_[n].add(weights, [&](int row) {
          return load_pair(own + row * Tile::score_stride + column_of(n) + 2 * tiles::quad());
        });
      }
    }
  }

  template <class Tile>
  __device__ __forceinline__ void save(const Tile& tile, double* table) const {
    const TotalColumns& at = tile.pass.partial.columns;
    const int k = static_cast<int>(tile.pass.problem.k);
    const CentreRows<S> all{table + first_centre_ * at.width, at.width, k - first_centre_};
    const CentreRows<S> near{all.first, all.width, all.count, tile.terms.far + first_centre_};
    if (first_strip_ == 0) save_weight_sums(sums_, all, at.sum);
#pragma unroll
    for (int n = 0; n < strips; ++n) {
      rows_[n].save(near, column_of(n), at.squares - column_of(n));
      if constexpr (Squares) squares_[n].save(near, at.squares + column_of(n), at.squares - column_of(n));
    }
#pragma unroll
    for (int n = 0; Products && n < weight_strips; ++n)
      products_[n].save(all, at.products + column_of(n), k - column_of(n));
  }

 private:
  __device__ __forceinline__ int column_of(int n) const { return 16 * (n * strip_warps + first_strip_); }

  WarpTotals<S, 2> rows_[strips];
  WarpTotals<S, 2> squares_[Squares ? strips : 1];
  WarpTotals<S, 2> products_[weight_strips];
  S sums_[2] = {};
  int first_centre_;
  int first_strip_;
};

/// Adds a tile to the totals of the centres in the bits of `far`, with the differences taken first. The warps take
/// centres by turns, and visit only the rows that weigh on each.
template <bool Squares, class Tile>
__device__ __forceinline__ void add_far_centres(const Tile& tile, std::uint64_t far, double* table) {
  constexpr int warps = Tile::threads / tiles::warp_size;
  const TotalColumns& at = tile.pass.partial.columns;
#pragma unroll 1
  for (int turn = 0; far != 0; far &= far - 1, ++turn) {
    if (turn % warps != tile.warp) continue;
    const int j = __ffsll(static_cast<long long>(far)) - 1;
    const auto weight_of = [&](int row) { return tile.weights[row * Tile::score_stride + j]; };
    std::uint64_t weighing = 0;
#pragma unroll
    for (int first = 0; first < Tile::rows; first += tiles::warp_size) {
      const int row = first + tiles::lane_index();
      weighing |= std::uint64_t{__ballot_sync(tiles::all_lanes, row < Tile::rows && weight_of(row) != 0)} << first;
    }
#pragma unroll 1
    for (int c = tiles::lane_index(); weighing != 0 && c < at.squares; c += tiles::warp_size) {
      const double origin = tile.pass.problem.model.origins[j][c];
      double sum = 0;
      double squares = 0;
      for (std::uint64_t rows = weighing; rows != 0; rows &= rows - 1) {
        const int row = __ffsll(static_cast<long long>(rows)) - 1;
        const double gap = tile.x(row)[c] - origin;
        sum += weight_of(row) * gap;
        squares += weight_of(row) * gap * gap;
      }
      add_to_own_cell(table + j * at.width + c, sum);
      if (Squares) add_to_own_cell(table + j * at.width + at.squares + c, squares);
    }
  }
}

}  // namespace metamr::detail
