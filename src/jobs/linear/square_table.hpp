#pragma once

#include <algorithm>
#include <atomic>

#include "jobs/linear/direct.hpp"
#include "metamr/core/job.hpp"
#include "metamr/iterate/deadline.hpp"

namespace metamr::linear {

/// Collective. Reduces rows into a table of `size` × `size`, by `add(leaf, rows, cells)`. Such a pass can take as long
/// as hundreds of rounds, so unless it is short, it leaves out the remaining rows once a Deadline has passed.
template <Space S, class Records, class Reduce, class Add>
auto reduce_square(const LevelIn<S>& level, const Records& rows, Index size, const Reduce& reduce, const Add& add) {
  constexpr Index products_in_tile = Index{1} << (S == Space::host ? 29 : 42);
  const Index chunk = chunk_rows * std::min(level.threads(), 8);
  const Index tile_rows = (products_in_tile / (size * (size + 64)) / chunk + 1) * chunk;
  std::atomic<Index> done = 0;
  std::atomic<bool> is_cut = false;  // only the calling thread has the Deadline
  const auto map = [&](const auto& tile) {
    if (done >= tile_rows && Deadline::has_passed()) is_cut = true;
    if (is_cut) return;
    add(tile.level(), tile.records(), tile.totals().matrix().data());
    if (tile.records().size() == tile_rows) tile.level().fence();
    done += tile.records().size();
  };
  const bool per_thread = size <= small_matrix;
  const algebra::BlasThreads blas{per_thread ? 1 : level.threads()};
  return MapReduceJob{Tiled{map, {.rows = tile_rows, .per_thread = per_thread}}, reduce}.accumulate(level, rows);
}

}  // namespace metamr::linear
