#pragma once

#include <algorithm>
#include <atomic>

#include "jobs/expanded_rows.hpp"
#include "jobs/linear/direct.hpp"
#include "metamr/core/job.hpp"
#include "metamr/iterate/deadline.hpp"

namespace metamr::linear {

/// A pass that fills a table of `size` × `size` can take as long as hundreds of rounds. So unless it is short, it
/// leaves out the remaining tiles once a Deadline has passed. Threads may share it.
class SquarePass {
 public:
  SquarePass(const Level& level, Index size) {
    const Index products_in_tile = Index{1} << (level.space() == Space::host ? 29 : 42);
    const Index chunk = chunk_rows * std::min(level.threads(), 8);
    tile_rows_ = (products_in_tile / (size * (size + 64)) / chunk + 1) * chunk;
  }

  Index tile_rows() const { return tile_rows_; }

  /// Whether to add a tile of so many rows.
  bool takes(Index rows) {
    if (taken_ >= tile_rows_ && Deadline::has_passed()) is_cut_ = true;
    if (is_cut_) return false;
    taken_ += rows;
    return true;
  }

 private:
  Index tile_rows_;
  std::atomic<Index> taken_ = 0;
  std::atomic<bool> is_cut_ = false;  // only the calling thread has the Deadline
};

/// Local. Calls `use(Rows<T>)` on the rows of a tile: if they are sparse, on runs that are long enough for BLAS.
template <Space S, class T, class Matrix, class Use>
void for_each_dense_run(const LevelIn<S>& leaf, const Rows<T, Matrix>& rows, const Use& use) {
  if constexpr (detail::is_sparse_rows<Rows<T, Matrix>>) {
    for_each_expanded(leaf, rows, use, Expansion::values, chunk_rows * std::min(leaf.threads(), 8));
  } else {
    use(rows);
  }
}

/// Collective. A SquarePass that reduces rows by `add(leaf, rows, cells)`.
template <Space S, class Records, class Reduce, class Add>
auto reduce_square(const LevelIn<S>& level, const Records& rows, Index size, const Reduce& reduce, const Add& add) {
  SquarePass pass{level, size};
  const Index tile_rows = pass.tile_rows();
  const auto map = [&](const auto& tile) {
    if (!pass.takes(tile.records().size())) return;
    add(tile.level(), tile.records(), tile.totals().matrix().data());
    if (tile.records().size() == tile_rows) tile.level().fence();
  };
  const bool per_thread = size <= small_matrix;
  const algebra::BlasThreads blas{per_thread ? 1 : level.threads()};
  return MapReduceJob{Tiled{map, {.rows = tile_rows, .per_thread = per_thread}}, reduce}.accumulate(level, rows);
}

}  // namespace metamr::linear
