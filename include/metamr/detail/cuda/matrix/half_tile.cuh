#pragma once

#include <cstddef>

#include "metamr/detail/cuda/matrix/double_scores.cuh"
#include "metamr/detail/cuda/matrix/half_totals.cuh"

// What a team of the fused route in f16 halves does with a tile before and after the functor.

namespace metamr::detail {

/// One thread's view of its team's tile. Each warp of a group splits one strip.
template <ScoreKind Kind, bool SumsSquares>
struct HalfTile {
  static constexpr bool rescores = true;

  const PassArguments<float>& pass;
  const RowSource<float>& all_rows;
  const HalfTerms& terms;
  const HalfPlan& plan;
  const HalfRole& role;
  int warp;  ///< within the group
  int first_row = 0;
  int present = 0;

  static __device__ __forceinline__ HalfMemory& memory() { return *reinterpret_cast<HalfMemory*>(at(0)); }

  __device__ __forceinline__ float* scores(int row) const { return &memory().scores[row * stride + role.team_cells]; }
  __device__ __forceinline__ float* weights(int row) const { return &memory().weights[row * stride + role.team_cells]; }
  __device__ __forceinline__ float* norms(int row) const { return &memory().scores[row * stride + role.team_norms]; }
  __device__ __forceinline__ const float* x(int row) const { return all_rows.at(first_row + row); }

  __device__ __forceinline__ void barrier() const { tiles::barrier(role.team + 1, plan.team_threads); }
  __device__ __forceinline__ bool any(bool own) const {
    return tiles::barrier_any(role.team + 1, plan.team_threads, own);
  }

  /// All threads of the block call it. Tells whether any centre's products have a least size.
  __device__ __forceinline__ bool load_model() const {
    const int k = Kind == ScoreKind::none ? 0 : static_cast<int>(pass.problem.k);
    const int own_bytes = factor_rows_of(Kind) * terms.strips * model_strip_bytes;
#pragma unroll 1
    for (int group = 0; group * group_centres < k; ++group) {
#pragma unroll 1
      for (int i = threadIdx.x * sizeof(uint4); i < own_bytes; i += blockDim.x * sizeof(uint4)) {
        tiles::start_copy<sizeof(uint4)>(at(sizeof(HalfMemory) + group * own_bytes + i),
                                         terms.model + group * terms.model_strips * model_strip_bytes + i);
      }
    }
    tiles::close_copy_group();
    clear_together(at(0), sizeof(HalfMemory), threadIdx.x, blockDim.x);
    __syncthreads();
    bool has_least = false;
#pragma unroll 1
    for (int j = threadIdx.x; j < k; j += blockDim.x) {
      memory().centres[j] = terms.centres[j];
      memory().floors[j] = pass.terms.floors[j];
      has_least |= terms.centres[j].least != 0;
    }
    tiles::await_copies<0>();
    tiles::publish_tiles();
    return __syncthreads_or(has_least) != 0;
  }

  /// All threads of the block call it. Tells whether both products are about the same point.
  __device__ __forceinline__ bool has_one_origin() const {
    const int c = static_cast<int>(threadIdx.x);
    return __syncthreads_or(c < all_rows.columns && pass.terms.shift[c] != pass.terms.frame[c]) == 0;
  }

  /// Waits until the team is done with the last tile. Tells whether this lane met a misfit.
  __device__ __forceinline__ bool split_for_scores() const {
    if (warp >= role.score_strips) {
      barrier();
      return false;
    }
    const StripRows<8> rows = load(terms.of_scores);
    barrier();
    if constexpr (Kind == ScoreKind::distances) {
      const float norm = rows.norm(plan.split_rows);
      const int row = strip_row(tiles::lane_index() % 8);
      if (row < plan.split_rows) memory().scores[(role.first_row + row) * stride + role.own_norms + warp] = norm;
    }
    constexpr bool is_scaled = Kind == ScoreKind::scaled_distances;
    return split<!is_scaled>(rows, is_scaled && role.squares);
  }

  __device__ __forceinline__ bool split_for_totals() const {
    return warp < role.total_strips && split<true>(load(terms.of_totals), SumsSquares && role.squares);
  }

  /// Writes this group's terms of the scores. If it `checks`, tells whether this lane has one that may have lost
  /// digits.
  __device__ __forceinline__ bool score(bool checks) const {
    if (role.score_strips == 0 || role.first_centre >= pass.problem.k) return false;
    float sums[16] = {};
    multiply(sums);
    const int centre = 16 * warp + 2 * tiles::quad();
    const CentreScale scales[2] = {memory().centres[role.first_centre + centre],
                                   memory().centres[role.first_centre + centre + 1]};
    float* const own = &memory().scores[2 * tiles::quad_lane() * stride + role.own_cells + centre];
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      float pair[2];
#pragma unroll
      for (int n = 0; n < 2; ++n) {
        const int cell = i / 2 * 4 + 2 * n + i % 2;
        pair[n] = fmaf(sums[cell], scales[n].unit, role.first_strip == 0 ? scales[n].offset : 0);
      }
      tiles::store_together(own + (i / 2 * 8 + i % 2) * stride, pair);
    }
    if (!checks) return false;
    bool is_suspect = false;
#pragma unroll
    for (int i = 0; i < 16; ++i) is_suspect |= !(fabsf(sums[i]) >= scales[i / 2 % 2].least);
    return is_suspect;
  }

  __device__ __forceinline__ void rescore() const {
    if (role.first_strip != 0) return;
    score_in_double<Kind, 4>(pass, all_rows, first_row, present, role.first_centre + rescored_centres * warp, scores(0),
                             stride);
  }

  template <class Totals>
  __device__ __forceinline__ void add_totals(Totals& totals, bool has_misfits, double* table) const {
    if (role.first_centre >= pass.problem.k) return;
    const WeightTile own{weights(0) + role.first_centre, stride};
    if (has_misfits && warp < role.total_strips) {
      const int first_group = (role.own_cells - role.first_centre) / group_centres;
      add_misfits(all_rows, first_row, warp, &memory().misfits[first_group * tiles::group_threads], plan.split_rows,
                  own, cells(table));
    }
    totals.add_tile(own, at(role.halves), role.total_strips);
  }

  template <class Totals>
  __device__ __forceinline__ void save(const Totals& totals, double* table) const {
    if (role.first_strip != 0 && role.total_strips == 0) return;
    const TotalColumns& columns = pass.partial.columns;
    totals.save(cells(table),
                role.first_strip == 0 ? table + role.first_centre * columns.width + columns.sum : nullptr);
  }

 private:
  static constexpr int stride = HalfMemory::stride;
  static constexpr int model_strip_bytes = tiles::strip_bytes(group_centres);
  static constexpr int row_strip_bytes = tiles::strip_bytes(half_rows);

  static __device__ __forceinline__ std::byte* at(int place) { return tiles::shared_memory() + place; }

  __device__ __forceinline__ GroupCells cells(double* table) const {
    return GroupCells::of(pass, terms, table, role.first_centre, role.first_column, SumsSquares && role.squares);
  }

  /// Tensor cores truncate their sums, so the high halves' start anew every two strips.
  __device__ __forceinline__ void multiply(float (&sums)[16]) const {
    float highs[16] = {};
    const auto start = [&]<tiles::Terms Which>(int strip) {
      tiles::start_strips<Which>(highs, strip % 2 == 1, sums, strip > 0, at(role.model + strip * model_strip_bytes),
                                 at(role.halves + strip * row_strip_bytes));
    };
    const int count = role.score_strips;
    start.template operator()<tiles::Terms::all>(0);
    if (count > 1) start.template operator()<tiles::Terms::all>(1);
    if (count > 2) start.template operator()<tiles::Terms::crosses>(2);
    if (count > 3) start.template operator()<tiles::Terms::crosses>(3);
    tiles::await_products<0>();
    tiles::pin(highs);
    tiles::pin(sums);
#pragma unroll
    for (int i = 0; i < 16; ++i) sums[i] = fmaf(sums[i], 1 / tiles::low_lift, highs[i]);
    if (count <= 2) return;
    start.template operator()<tiles::Terms::highs>(2);
    if (count > 3) start.template operator()<tiles::Terms::highs>(3);
    tiles::await_products<0>();
    tiles::pin(highs);
#pragma unroll
    for (int i = 0; i < 16; ++i) sums[i] += highs[i];
  }

  __device__ __forceinline__ StripRows<8> load(const StripScales* scales) const {
    StripRows<8> rows;
    rows.load_scales(scales[role.first_strip + warp]);
    rows.load(all_rows, first_row + role.first_row, role.first_column + warp * strip_columns, plan.split_rows);
    return rows;
  }

  template <bool Checks>
  __device__ __forceinline__ bool split(const StripRows<8>& rows, bool squares) const {
    const unsigned misfits = rows.split<half_rows, Checks>(at(role.halves + warp * row_strip_bytes), role.first_row,
                                                           squares, plan.split_rows);
    if constexpr (Checks) memory().misfits[threadIdx.x] = misfits;
    tiles::publish_tiles();
    return misfits != 0;
  }
};

}  // namespace metamr::detail
