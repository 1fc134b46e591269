#pragma once

#include "metamr/core/config.hpp"

// How the fused route in tf32 or f64 shares out a tile of rows, and lays out shared memory.

namespace metamr::detail {

/// With rows this far apart, the pairs that half a warp reads from every other row lie in different banks.
METAMR_HD constexpr int tile_stride(int columns) { return (columns + 7) / 8 * 8 + 4; }

/// The same for the model, of which it reads neighbouring rows.
METAMR_HD constexpr int factor_stride(int columns) { return (columns + 7) / 8 * 8 | 8; }

/// A team of warps takes one tile at a time. For the scores its warps stand in a grid of parts of the rows, the columns
/// and the centres. For the totals, each has 16 centres and some strips of 16 columns.
struct FusedShape {
  int centres;  ///< at most
  int rows;
  int warps;
  int row_parts = 1;
  int column_parts = 1;
  int strips;                ///< for each warp
  int threads;               ///< of a block at most, which limits their registers
  bool trims_model = false;  ///< to the real centres, where its padding would crowd out the rows

  METAMR_HD constexpr int model_rows(int k) const { return trims_model ? k : centres; }
  METAMR_HD constexpr int team_threads() const { return 32 * warps; }
  METAMR_HD constexpr int centre_parts() const { return warps / row_parts / column_parts; }
  METAMR_HD constexpr int centre_warps() const { return centres / 16; }
  METAMR_HD constexpr int strip_warps() const { return warps / centre_warps(); }
  METAMR_HD constexpr int columns() const { return 16 * strips * strip_warps(); }

  /// That run the functor on one record.
  METAMR_HD constexpr int lanes() const { return team_threads() / rows; }
};

/// `Words` is the registers that a cell of the totals takes: more for doubles, and with squares.
template <int Words>
struct FusedShapes {
  static constexpr int threads = Words == 1 ? 512 : 256;

  static constexpr FusedShape narrow{
      .centres = 16, .rows = 32, .warps = 1, .strips = 2, .threads = Words == 2 ? 384 : threads};
  static constexpr FusedShape medium{.centres = 16,
                                     .rows = 32,
                                     .warps = Words,
                                     .row_parts = lesser(Words, 2),
                                     .strips = 8 / Words,
                                     .threads = Words < 4 ? 384 : 256};
  static constexpr FusedShape narrow_pair{
      .centres = 32, .rows = 32, .warps = 2, .row_parts = 2, .strips = 2, .threads = narrow.threads};
  static constexpr FusedShape broad{
      .centres = 16, .rows = 32, .warps = 4, .column_parts = 4, .strips = 7, .threads = lesser(threads, 384)};
  static constexpr FusedShape many_centres{
      .centres = 64, .rows = 64, .warps = 8, .row_parts = 4, .strips = 4, .threads = threads};
  static constexpr FusedShape wide{
      .centres = 16, .rows = 16, .warps = 8, .column_parts = 8, .strips = 7, .threads = threads, .trims_model = true};
};

/// A block's shared memory holds the model, and then each team's weights, scores and tile of rows.
struct FusedMemory {
  int stride = 0;  ///< between the rows of a tile
  int factor_stride = 0;
  int model_bytes = 0;  ///< the factors, then shift and frame, then each centre's offset, floor and mark as far
  int team_bytes = 0;
  int teams = 0;  ///< 0 if none fits

  METAMR_HD int bytes() const { return model_bytes + teams * team_bytes; }
};

struct FusedProblem {
  Index rows;
  int columns;
  int centres;
  int row_value_bytes;
  int score_value_bytes;
  int factor_rows;  ///< for each centre
};

FusedMemory plan_fused(const FusedShape& shape, const FusedProblem& problem, int shared_bytes, int multiprocessors);

}  // namespace metamr::detail
