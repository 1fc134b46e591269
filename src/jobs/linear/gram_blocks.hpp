#pragma once

#include <algorithm>

#include "jobs/linear/design.hpp"
#include "metamr/core/buffer.hpp"
#include "metamr/core/executor.hpp"

// A tall matrix that is never stored whole. `cells(row, column)` is a functor that gives its values.

namespace metamr::linear {

template <class Cells>
struct FillBlock {
  Cells cells;
  Index first_row;
  Index columns;
  double* block;

  METAMR_HD void operator()(Index i) const { block[i] = cells(first_row + i / columns, i % columns); }
};

/// Local. Calls `use(block)` on runs of its rows, in the level's memory.
template <Space S, class Cells, class Use>
void for_each_dense_block(const LevelIn<S>& leaf, Index rows, Index columns, const Cells& cells, const Use& use) {
  const Index wanted =
      S == Space::host ? chunk_rows * std::min(leaf.threads(), 8) : std::max((Index{1} << 23) / columns, columns);
  const Index most = std::min(wanted, rows);
  Buffer<double> block{leaf, most * columns, Allocation::scratch};
  for (Index first = 0; first < rows; first += most) {
    const Index count = std::min(most, rows - first);
    for_each(leaf, count * columns, FillBlock<Cells>{cells, first, columns, block.data()});
    use(MatrixView<double>{block.data(), count, columns});
  }
}

/// Local. As `add_gram`, of x with no shift and no targets. `roots` are a Design's.
template <Space S, class T>
void add_unshifted_gram(const LevelIn<S>& leaf, MatrixView<const T> x, const double* roots, double* table) {
  Buffer<double> no_shift{leaf, x.columns(), Allocation::scratch};
  leaf.backend().zero(no_shift.data(), no_shift.bytes());
  add_gram(leaf, Design<T>{{.x = x, .y = {nullptr, x.rows(), 0}}, no_shift.data(), roots}, table);
}

/// Local. Adds the Gram matrix of it, or of it times root⁻¹, to a table that has one more row and column than that.
template <Space S, class Cells>
void add_gram_over(const LevelIn<S>& leaf, Index rows, Index columns, const Cells& cells, const double* root,
                   double* table) {
  for_each_dense_block(leaf, rows, columns, cells, [&](MatrixView<double> block) {
    if (root != nullptr) divide_rows(leaf, root, block);
    add_unshifted_gram<S, double>(leaf, block, nullptr, table);
  });
}

}  // namespace metamr::linear
