#pragma once

#include <type_traits>

#include "parts/tile.cuh"
#include "parts/warpgroup.cuh"

namespace matrix_map {

/// A team of warps takes one tile of X at a time. To copy and split it, the warps stand in a grid, and each has a part
/// of `warp_rows` × `warp_columns`. For the totals, each has 16 centres.
struct TileSizes {
  int centers;
  int warp_rows = 16, warp_columns;
  int row_warps = 1, column_warps = 1;
  int teams = 1;             ///< In a block.
  int blocks = 1;            ///< On a multiprocessor, which limits the registers.
  int stages = 2;            ///< Tiles that a team has in shared memory.
  bool copy_engine = false;  ///< Whether to copy by TMA where the device and the rows allow.
};

template <TileSizes Sizes>
struct TileShape {
  static constexpr int centers = Sizes.centers, warp_rows = Sizes.warp_rows, warp_columns = Sizes.warp_columns;
  static constexpr int row_warps = Sizes.row_warps, column_warps = Sizes.column_warps;
  static constexpr int teams = Sizes.teams, blocks = Sizes.blocks, stages = Sizes.stages;
  static constexpr bool copy_engine = Sizes.copy_engine;

  static constexpr int rows = warp_rows * row_warps, columns = warp_columns * column_warps, pieces = columns / 4;
  static constexpr int warps = row_warps * column_warps, threads = teams * warps * warp_size;
  static constexpr bool by_warpgroup = warpgroup::available && centers >= 64;

  /// A part is made of slabs of 16 rows, and a slab of steps of 16 columns.
  static constexpr int slabs = warp_rows / 16, steps = warp_columns / 16;
  static_assert(slabs == 1 || column_warps == 1);

  // A swizzle or an odd count of pieces in a row spreads a column of pieces over all banks.
  static constexpr bool swizzled = warp_columns == 32;
  static constexpr int row_pieces = swizzled ? 8 : warp_columns / 4 + 1;
  static constexpr int slab_pieces = 16 * row_pieces, tile_pieces = warps * slabs * slab_pieces;

  /// A slab as it arrives, and once it is split. A warpgroup needs the pieces of 8 rows side by side.
  using FloatSlab = Tile<std::conditional_t<swizzled, Swizzled, Strided<row_pieces, 1>>>;
  using HalfSlab = std::conditional_t<by_warpgroup, Tile<Strided<1, 16>>, FloatSlab>;

  static __device__ int first_row(int warp) { return warp % row_warps * warp_rows; }
  static __device__ int first_column(int warp) { return warp / row_warps % column_warps * warp_columns; }
  static __device__ int part_offset(int warp) {
    return (warp % row_warps * column_warps + warp / row_warps) * slabs * slab_pieces;
  }
};

}  // namespace matrix_map
