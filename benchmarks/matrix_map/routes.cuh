#pragma once

#include "blocked/route.cuh"
#include "fused/route.cuh"

namespace matrix_map {

// The fused shapes, named by the most columns and centres that they take.
struct Fused32x16
    : TileShape<TileSizes{.centers = 16, .warp_rows = 32, .warp_columns = 32, .teams = 4, .blocks = 3, .stages = 3}> {};
struct Fused112x16 : TileShape<TileSizes{.centers = 16, .warp_columns = 112, .teams = 4, .blocks = 2}> {};
struct Fused112x64
    : TileShape<TileSizes{.centers = 64, .warp_columns = 112, .row_warps = 4, .blocks = 2, .copy_engine = true}> {};
struct Fused784x16
    : TileShape<TileSizes{.centers = 16, .warp_columns = 112, .column_warps = 7, .stages = 3, .copy_engine = true}> {};
struct Fused128x256
    : TileShape<TileSizes{.centers = 256, .warp_columns = 16, .row_warps = 2, .column_warps = 8, .stages = 1}> {};

/// The first route that takes the problem. A device gives the same bits for the same problem each time.
template <class F>
Round plan_round(const Problem& p, F f) {
  if (p.rows < 0 || p.d < 1 || p.k < 1 || p.stride < p.d) throw std::invalid_argument("the sizes are not valid");
  if (Round round = fused_round<Fused32x16>(p, f)) return round;
  if (Round round = fused_round<Fused112x16>(p, f)) return round;
  if (Round round = fused_round<Fused112x64>(p, f)) return round;
  if (Round round = fused_round<Fused784x16>(p, f)) return round;
  if (Round round = fused_round<Fused128x256>(p, f)) return round;
  if (Round round = blocked_round<256>(p, f)) return round;
  if (Round round = blocked_round<2048>(p, f)) return round;
  throw std::invalid_argument("k is above 2,048");
}

}  // namespace matrix_map
