#pragma once

#include "metamr/detail/cuda/matrix/row_packets.cuh"

namespace metamr::detail {

/// `Lanes` threads share a row, and each copies `Width` values at a time.
template <int Width, int Lanes, int Rows, int Columns, int Threads, class T>
__device__ __forceinline__ void copy_rows(T* tile, int stride, const RowSource<T>& x, int first, unsigned thread) {
  constexpr int step = Threads / Lanes;
  constexpr int unrolled = Width > 1 ? 8 : 2;
  const int row = thread / Lanes;
  const int column = thread % Lanes * Width;
  unsigned to = tiles::shared_address(tile + row * stride + column);
#pragma unroll unrolled
  for (int i = 0; i < Rows; i += step, to += step * stride * sizeof(T)) {
    const T* const own = x.at(first + row + i, column);
#pragma unroll
    for (int c = 0; c < Columns; c += Lanes * Width) {
      tiles::start_copy_if<Width * sizeof(T)>(c < x.columns - column, to + c * sizeof(T), own + c);
    }
  }
}

/// A team starts copying the rows from `first` on to a tile in shared memory. The columns beyond the rows' own stay as
/// they were.
template <int Rows, int Columns, int Threads, class T>
__device__ __forceinline__ void start_rows(T* tile, int stride, const RowSource<T>& x, int first, int thread) {
  if (x.in_packets) {
    copy_rows<16 / sizeof(T), greater(8, Threads / Rows), Rows, Columns, Threads>(tile, stride, x, first, thread);
  } else {
    copy_rows<1, 32, Rows, Columns, Threads>(tile, stride, x, first, thread);
  }
  tiles::close_copy_group();
}

}  // namespace metamr::detail
