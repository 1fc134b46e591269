#pragma once

#include <algorithm>
#include <climits>

#include "parts/async_copy.cuh"
#include "parts/device_array.cuh"
#include "problem.cuh"

// A warp's part of a tile of X, from device to shared memory. Columns past d arrive as zeros.

namespace matrix_map {

/// Rows past the end repeat the last one: zeros, less an origin, could overflow f16.
template <class Shape, int Floats>
__device__ __forceinline__ void copy_rows(Piece* to, const Problem& p, std::int64_t first_row, int first_column) {
  constexpr int row_copies = Shape::warp_columns / Floats;
  constexpr int row_lanes = row_copies <= 8 ? 8 : row_copies <= 16 ? 16 : warp_size, step = warp_size / row_lanes;
  const typename Shape::FloatSlab part{to};
  first_row = min(first_row, p.rows - 1);
  const int last = static_cast<int>(min(p.rows - 1 - first_row, std::int64_t{Shape::warp_rows}));
  const int own_row = lane() / row_lanes;
#pragma unroll 1
  for (int copy = lane() % row_lanes; copy < row_copies; copy += row_lanes) {
    const int column = copy * Floats;
    const bool present = first_column + column < p.d;
    const float* from = p.x + first_row * p.stride + (present ? first_column + column : 0);
    // The swizzled shapes have no registers to spare for unrolled copies of single floats.
    if (last >= Shape::warp_rows - 1 && (Floats == 4 || !Shape::swizzled)) {
      from += own_row * p.stride;
#pragma unroll
      for (int row = 0; row < Shape::warp_rows; row += step, from += step * p.stride) {
        start_copy<Floats>(part.word(row % 8 + own_row, column) + row / 8 * 32 * Shape::row_pieces, from, present);
      }
    } else {
#pragma unroll 1
      for (int row = own_row; row < Shape::warp_rows; row += step) {
        start_copy<Floats>(part.word(row, column), from + min(row, last) * p.stride, present);
      }
    }
    if constexpr (row_copies <= row_lanes) break;
  }
}

template <class Shape>
__device__ __forceinline__ void start_rows(Piece* to, const Problem& p, std::int64_t first_row, int first_column) {
  p.aligned() ? copy_rows<Shape, 4>(to, p, first_row, first_column)
              : copy_rows<Shape, 1>(to, p, first_row, first_column);
}

/// X as the copy engine sees it, in boxes of a warp's part. The engine serves the tiles that start before `rows`.
struct Boxes {
  CUtensorMap map;
  int rows;
};

/// The engine serves whole tiles of rows that start at multiples of 16 bytes. A box includes the slab's padding.
template <class Shape>
Boxes describe_boxes(const Problem& p) {
  static_assert(!Shape::copy_engine || !Shape::swizzled);
  Boxes boxes{};
  const bool aligned = reinterpret_cast<std::uintptr_t>(p.x) % 16 == 0 && p.stride % 4 == 0;
  const bool has_engine = device_attribute(cudaDevAttrComputeCapabilityMajor) >= 9;
  if (!Shape::copy_engine || !has_engine || !aligned || p.rows < Shape::rows) return boxes;
  boxes.rows = static_cast<int>(std::min<std::int64_t>(p.rows, INT_MAX) / Shape::rows * Shape::rows);

  decltype(&cuTensorMapEncodeTiled) encode = nullptr;
  check(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", reinterpret_cast<void**>(&encode), 12000,
                                         cudaEnableDefault));
  const cuuint64_t sizes[] = {static_cast<cuuint64_t>(p.d), static_cast<cuuint64_t>(boxes.rows)};
  const cuuint64_t row_bytes = p.stride * sizeof(float);
  const cuuint32_t box[] = {4 * Shape::row_pieces, Shape::warp_rows}, steps[] = {1, 1};
  const CUresult result = encode(&boxes.map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, const_cast<float*>(p.x), sizes,
                                 &row_bytes, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                                 CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (result != CUDA_SUCCESS) throw std::runtime_error("the copy engine refuses the rows' layout");
  return boxes;
}

}  // namespace matrix_map
