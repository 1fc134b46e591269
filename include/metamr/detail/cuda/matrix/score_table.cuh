#pragma once
#ifdef __CUDACC__  // never a system header: see config.hpp
# 4 __FILE__
#endif

#include "metamr/detail/cuda/matrix/exact_distance.cuh"
#include "metamr/detail/cuda/matrix/held_lanes.cuh"
#include "metamr/detail/cuda/matrix/pass.hpp"
#include "metamr/detail/cuda/matrix/warp_totals.cuh"

// The middle of both fused routes: from the first product's tables in shared memory, through the functor, to weights.

namespace metamr::detail {

/// Which row of a tile a team's `record`th group of lanes takes, so that the chunks that a quarter of a warp reads at
/// once lie in different banks.
METAMR_HD constexpr int row_of_record(int record, int lanes) {
  const int together = greater(8 / lanes, 1);
  return record / 8 * 8 + record % together * lanes + record % 8 / together;
}

/// One lane's view of its record in a tile's tables. Each part of the columns gives terms of the scores, and four terms
/// of the squared norm.
///
/// A `Tile` gives `present`, `x(row)`, and if it `rescores`, `barrier()`, `any(flag)` and `rescore()`.
template <ScoreKind Kind, class S, int Count>
struct ScoreTable {
  S* scores;  ///< the record's, as are the next two
  S* weights;
  const S* norms;
  const S* floors;  ///< a padded row
  int parts;
  int part_scores;  ///< cells from one part's to the next
  int part_norms;
  int row;  ///< negative for a lane that runs no functor

  /// All threads of a team call it once the tables are written. If the tile `is_suspect`, they are not to be trusted.
  /// `record()` gives this lane's. Tells whether that has any weights.
  template <class Tile, class AnyWeigher, class AnyTeam, class Record, class Totals>
  __device__ __forceinline__ bool weigh(const Tile& tile, const PassArguments<S>& pass, const AnyWeigher& weigher,
                                        AnyTeam& team, const Record& record, Totals& totals, bool is_suspect) const {
    HeldLanes<S, Count>& lanes = TeamAccess::lanes(team);
    const OwnColumns<Count>& own = lanes.columns();
    Pack<S, Count> held{};
    if constexpr (Kind != ScoreKind::none) held = settle(tile, pass, lanes, totals, is_suspect);
    if (row >= tile.present) own.store(weights, Pack<S, Count>{});
    if (row >= tile.present || row < 0) return false;
    lanes.hold(held, weights);
    const ScoreRow<S> own_scores{scores, Kind == ScoreKind::none ? 0 : own.k()};
    return weigher.weigh(team, record(), own_scores, View<S>{weights, own.k()}) != no_weights;
  }

 private:
  static constexpr bool is_distance = Kind != ScoreKind::dots;
  static constexpr bool is_scaled = Kind == ScoreKind::scaled_distances;

  /// Leaves the final scores in the table too.
  template <class Tile, class Totals>
  __device__ __forceinline__ Pack<S, Count> settle(const Tile& tile, const PassArguments<S>& pass,
                                                   const HeldLanes<S, Count>& lanes, Totals& totals,
                                                   bool is_suspect) const {
    const OwnColumns<Count>& own = lanes.columns();
    const auto real_ones = [&](unsigned bits) {
      if (bits == 0 || row < 0 || row >= tile.present) return 0U;
      const OwnColumns<Count> columns = own.anew();
      return own.are_all_real() ? bits : bits & bits_of([&](int i) { return columns.is_real(i); });
    };
    Pack<S, Count> held{};
    unsigned doubts = row >= 0 ? real_ones(gather(own, held)) : 0;
    if constexpr (Tile::rescores) {
      if constexpr (is_distance) is_suspect = tile.any(is_suspect || are_many(doubts));
      if (is_suspect) {
        tile.barrier();
        park_around(totals, [&] { tile.rescore(); });
        tile.barrier();
        held = row >= 0 ? own.load(scores) : Pack<S, Count>{};
        doubts = is_distance ? real_ones(bits_of([&](int i) { return is_no_distance(held[i]); })) : 0;
      }
    }
    if (is_distance && __any_sync(tiles::all_lanes, doubts != 0)) {
      const auto pair_at = [&](int lane, int i) {
        const int centre = __shfl_sync(tiles::all_lanes, own[i], lane);
        return DoubtedPair<std::remove_cvref_t<decltype(*tile.x(0))>, S>{tile.x(row), centre, scores + centre};
      };
      redo_distances(pass.problem, is_scaled, doubts, lanes.lanes(), pair_at, pass.fault);
      held = own.load(scores);
    }
    if (lanes.lanes() > 1 && (is_distance || parts > 1)) __syncwarp();
    return held;
  }

  /// Returns a bit for each score that is in doubt.
  __device__ __forceinline__ unsigned gather(const OwnColumns<Count>& own, Pack<S, Count>& held) const {
    const auto norm_of = [&](int part) {
      const auto terms = *reinterpret_cast<const Aligned<S, 4>*>(norms + part * part_norms);
      return (terms.values[0] + terms.values[1]) + (terms.values[2] + terms.values[3]);
    };
    held = own.load(scores);
    S norm = Kind == ScoreKind::distances ? norm_of(0) : 0;
    constexpr int unrolled = Count <= 4 ? 8 : 1;
#pragma unroll unrolled
    for (int part = 1; part < parts; ++part) {
      const Pack<S, Count> more = own.load(scores + part * part_scores);
#pragma unroll
      for (int i = 0; i < Count; ++i) held[i] += more[i];
      if constexpr (Kind == ScoreKind::distances) norm += norm_of(part);
    }
#pragma unroll
    for (int i = 0; Kind == ScoreKind::distances && i < Count; ++i) held[i] += norm;
    if (Kind == ScoreKind::distances || parts > 1) own.store(scores, held);
    if constexpr (!is_distance) return 0;
    const Pack<S, Count> least = own.load(floors);
    return bits_of([&](int i) { return is_in_doubt(is_scaled, held[i], least[i], norm); });
  }

  template <class Test>
  static __device__ __forceinline__ unsigned bits_of(const Test& test) {
    unsigned bits = 0;
#pragma unroll
    for (int i = 0; i < Count; ++i) bits = test(i) ? bits | 1U << i : bits;
    return bits;
  }

  /// Then a product in f64 costs less than redoing each.
  static __device__ __forceinline__ bool are_many(unsigned doubts) {
    return tiles::warp_sum(__popc(doubts)) > 4 * Count - 4;
  }
};

}  // namespace metamr::detail
