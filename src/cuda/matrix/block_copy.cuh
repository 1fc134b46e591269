#pragma once

#include "metamr/detail/cuda/matrix/fused_shape.hpp"
#include "metamr/detail/cuda/matrix/row_packets.cuh"

namespace metamr::detail {

template <int Width, int Rows, int Columns, int Threads, class T>
__device__ __forceinline__ void copy_pieces(T* to, int stride, const MatrixView<const T>& from, Index first_row,
                                            Index first_column) {
  constexpr int row_threads = lesser(Columns / Width, Threads);
  constexpr int row_step = Threads / row_threads;
  static_assert(Columns / Width <= Threads && Threads % row_threads == 0 && Rows % row_step == 0);
  const int row = static_cast<int>(threadIdx.x) / row_threads;
  const int column = static_cast<int>(threadIdx.x) % row_threads * Width;
  const T* source = from.data() + (first_row + row) * from.stride() + first_column + column;
  to += row * stride + column;
  if (first_row + Rows <= from.rows() && first_column + Columns <= from.columns()) {
#pragma unroll 8
    for (int i = 0; i < Rows; i += row_step, source += row_step * from.stride())
      tiles::start_copy<Width * sizeof(T)>(to + i * stride, source);
    return;
  }
  const Index below = first_column + column < from.columns() ? from.rows() - first_row - row : 0;
  const int rows = static_cast<int>(greater<Index>(lesser<Index>(below, Rows), 0));
#pragma unroll 2
  for (int i = 0; i < Rows; i += row_step, source += row_step * from.stride()) {
    tiles::start_copy<Width * sizeof(T)>(to + i * stride, i < rows ? source : from.data(), i < rows);
  }
}

/// A block's threads start copying a tile of a matrix to shared memory, with zeros for what lies beyond the matrix.
template <int Rows, int Columns, int Threads, class T>
__device__ __forceinline__ void start_tile(T* to, const MatrixView<const T>& from, Index first_row,
                                           Index first_column) {
  if (is_in_packets(from)) {
    copy_pieces<16 / sizeof(T), Rows, Columns, Threads>(to, tile_stride(Columns), from, first_row, first_column);
  } else {
    copy_pieces<1, Rows, Columns, Threads>(to, tile_stride(Columns), from, first_row, first_column);
  }
}

/// Reads a block's number as digits, the quickest first.
class BlockDigits {
 public:
  __device__ int next(Index base) {
    const auto digit = static_cast<int>(rest_ % static_cast<unsigned>(base));
    rest_ /= static_cast<unsigned>(base);
    return digit;
  }

  __device__ int rest() const { return static_cast<int>(rest_); }

 private:
  unsigned rest_ = blockIdx.x;
};

/// A block's tile in the blocked route's products in tf32 or f64 is `across` rows or columns by some centres, and it
/// takes `depth` terms at a time, from one of two stages. A warp has all the centres, and 32 of the rows or columns.
/// Blocks are small, so that one multiplies while another waits or saves its sums.
template <class S>
struct BlockedShape {
  static constexpr int across = 128;
  static constexpr int depth = sizeof(S) == sizeof(float) ? 32 : 16;
  static constexpr int threads = across;
};

}  // namespace metamr::detail
