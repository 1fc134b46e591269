#pragma once

#include <algorithm>
#include <vector>

#include "metamr/core/buffer.hpp"

namespace metamr::detail {

/// The rows to fill at a time, given their bytes: all on a CPU level, a bounded chunk on a GPU level.
inline Index chunk_rows(const Level& level, Index rows, Index row_bytes) {
  constexpr Index chunk_bytes = Index{64} << 20;
  return std::max<Index>(1, level.space() == Space::host ? rows : chunk_bytes / std::max<Index>(1, row_bytes));
}

/// A matrix in a level's memory that host threads fill: in place on a CPU level, through a chunk on a GPU level.
template <class T>
class ShardMatrix {
 public:
  ShardMatrix() = default;
  ShardMatrix(const Level& level, Index rows, Index columns)
      : buffer_(level, rows * columns, Allocation::uninitialised),
        rows_(rows),
        columns_(columns),
        in_place_(level.space() == Space::host) {}

  Index columns() const { return columns_; }
  MatrixView<const T> view() const { return {buffer_.data(), rows_, columns_}; }

  /// Host memory for these rows, which `close` makes part of the matrix.
  MatrixView<T> open(Extent rows) {
    open_rows_ = rows;
    if (in_place_) return {buffer_.data() + rows.first * columns_, rows.count, columns_};
    chunk_.resize(rows.count * columns_);
    return {chunk_.data(), rows.count, columns_};
  }

  void close() {
    if (in_place_) return;
    buffer_.assign(chunk_, open_rows_.first * columns_);
    if (open_rows_.end() == rows_) chunk_ = std::vector<T>{};
  }

 private:
  Buffer<T> buffer_;
  Index rows_ = 0;
  Index columns_ = 0;
  bool in_place_ = true;
  Extent open_rows_;
  std::vector<T> chunk_;
};

}  // namespace metamr::detail
