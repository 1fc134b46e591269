#pragma once

#include "parts/tile.cuh"

namespace matrix_map {

/// Weights with a row of X to a row, read as `Tile::load` reads those with a centre to a row.
template <int Centers>
struct WeightsByRow {
  float* corner;

  /// The permutation spreads the four rows that a quad reads over all banks.
  __device__ float* at(int row, int center) const { return corner + row * Centers + (center ^ (row & 6) * 4); }

  __device__ Fragment load(int center, int piece) const {
    Fragment f;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      f.words[i] = __float_as_uint(
          at(2 * quad_lane(), center + i % 2 * 8 + quad())[(piece / 4 * 16 + piece % 2 + i / 2 * 8) * Centers]);
    }
    return f;
  }
};

}  // namespace matrix_map
