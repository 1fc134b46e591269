#pragma once

#include <limits>
#include <span>
#include <vector>

#include "metamr/core/buffer.hpp"

namespace metamr {

/// A row-major matrix that it owns in a level's memory, with no gaps between the rows. All calls are local.
template <class T>
class MatrixBuffer {
 public:
  using value_type = T;

  MatrixBuffer() = default;

  MatrixBuffer(const Level& level, Index rows, Index columns, Allocation allocation = Allocation::zeroed)
      : cells_(level, count_cells(rows, columns), allocation), rows_(rows), columns_(columns) {}

  /// A copy of host values, row after row.
  MatrixBuffer(const Level& level, Index rows, Index columns, std::span<const T> values)
      : MatrixBuffer(level, rows, columns, Allocation::uninitialised) {
    assign(values);
  }

  Index rows() const { return rows_; }
  Index columns() const { return columns_; }
  MatrixView<T> view() { return {cells_.data(), rows_, columns_}; }
  MatrixView<const T> view() const { return {cells_.data(), rows_, columns_}; }

  /// The cells, row after row.
  Buffer<T>& storage() { return cells_; }
  const Buffer<T>& storage() const { return cells_; }

  /// Overwrites all cells with host values, row after row. Throws unless there is one for each. Blocks.
  void assign(std::span<const T> values) {
    if (std::ssize(values) != cells_.size()) detail::fail(values.size(), " values are not ", rows_, " x ", columns_);
    cells_.assign(values);
  }

  /// A host copy, after all queued work. Blocks.
  std::vector<T> to_vector() const { return cells_.to_vector(); }

 private:
  static Index count_cells(Index rows, Index columns) {
    if (rows < 0 || columns < 0 || (columns > 0 && rows > std::numeric_limits<Index>::max() / columns)) {
      detail::fail("cannot allocate a matrix of ", rows, " x ", columns);
    }
    return rows * columns;
  }

  Buffer<T> cells_;
  Index rows_ = 0;
  Index columns_ = 0;
};

template <class T>
MatrixBuffer(const Level&, Index, Index, const std::vector<T>&) -> MatrixBuffer<T>;

}  // namespace metamr
