#pragma once

#include <cstdint>

#include "metamr/core/record.hpp"
#include "metamr/detail/cuda/join.cuh"
#include "metamr/detail/cuda/tiles/async_copy.cuh"

// Reading rows of any alignment from device memory.

namespace metamr::detail {

/// Whether all of a matrix can be read 16 bytes at a time.
template <class T>
METAMR_INLINE bool is_in_packets(const MatrixView<const T>& x) {
  return (reinterpret_cast<std::uintptr_t>(x.data()) | (x.stride() | x.columns()) * sizeof(T)) % 16 == 0;
}

/// A matrix that `fits_row_source`, with all that takes a kernel's time worked out ahead.
template <class T>
struct RowSource {
  const std::byte* data;
  unsigned row_bytes;
  int rows;
  int columns;
  bool in_packets;

  explicit RowSource(const MatrixView<const T>& x)
      : data(reinterpret_cast<const std::byte*>(x.data())),
        row_bytes(static_cast<unsigned>(x.stride() * sizeof(T))),
        rows(static_cast<int>(x.rows())),
        columns(static_cast<int>(x.columns())),
        in_packets(is_in_packets(x)) {}

  /// The last row stands in for those beyond it.
  __device__ __forceinline__ const T* at(int row, int column = 0) const {
    const std::byte* const top = data + static_cast<unsigned>(column * sizeof(T));
    return reinterpret_cast<const T*>(top + std::size_t{static_cast<unsigned>(lesser(row, rows - 1))} * row_bytes);
  }

  /// Not positive beyond the last row.
  __device__ __forceinline__ int rows_from(int first, int most) const { return lesser(rows - first, most); }
};

template <class T>
bool fits_row_source(const MatrixView<const T>& x) {
  return x.rows() < Index{1} << 30 && x.stride() < Index{1} << 28;
}

/// Where the features of some rows lie, and all else that a functor may read of them.
class RowRuns {
 public:
  template <class T>
  explicit RowRuns(const Rows<T>& records) : rows_(static_cast<int>(records.size())) {
    const auto add_matrix = [&](const MatrixView<const T>& matrix) {
      if (matrix.stride() <= 2 * matrix.columns()) add(matrix.data(), matrix.stride() * Index{sizeof(T)});
    };
    add_matrix(records.x);
    add_matrix(records.y);
    add(records.weights, sizeof(T));
    if (records.positions == nullptr) add(records.state.at(records.first_position), records.state.record_bytes);
  }

  /// A whole warp asks the L2 cache for a tile, unless it is the last. Both numbers are multiples of 16.
  __device__ __forceinline__ void prefetch(int first, int rows) const {
    if (first + rows >= rows_) return;
#pragma unroll
    for (int i = 0; i < most_runs; ++i) {
      if (i < count_) tiles::prefetch(starts_[i] + Index{first} * row_bytes_[i], rows * row_bytes_[i]);
    }
  }

 private:
  static constexpr int most_runs = 4;
  static constexpr Index most_row_bytes = 8192;

  void add(const void* start, Index row_bytes) {
    if (start == nullptr || row_bytes == 0 || row_bytes > most_row_bytes) return;
    starts_[count_] = static_cast<const std::byte*>(start) - reinterpret_cast<std::uintptr_t>(start) % 16;
    row_bytes_[count_++] = static_cast<int>(row_bytes);
  }

  int rows_;
  int count_ = 0;
  Pack<const std::byte*, most_runs> starts_{};
  Pack<int, most_runs> row_bytes_{};
};

}  // namespace metamr::detail
