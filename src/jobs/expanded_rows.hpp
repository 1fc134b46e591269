#pragma once

#include <algorithm>
#include <cstdint>

#include "metamr/core/buffer.hpp"
#include "metamr/core/executor.hpp"
#include "metamr/core/record.hpp"

// Sparse rows in dense form, a few at a time. A GPU sums sparse rows by sorting their entries, which costs as much for
// each as many dense cells do.

namespace metamr {

enum class Expansion : std::uint8_t {
  values,
  pattern,  ///< 1 for each stored value
};

/// For each of a few lanes of each row.
template <class T>
struct ExpandRow {
  SparseMatrixView<T> x;
  Expansion form;
  int lane_bits;
  T* cells;

  METAMR_INLINE void operator()(Index i) const {
    const Index lanes = Index{1} << lane_bits;
    const SparseRow<T> row = x[i >> lane_bits];
    T* const to = cells + (i >> lane_bits) * x.columns();
    for (Index k = i & (lanes - 1); k < row.stored(); k += lanes)
      to[row.indices[k]] = form == Expansion::values ? row.values[k] : 1;
  }
};

/// Whether the rows are sparse, but the level gets through them sooner in dense form.
template <class AnyRows>
bool suits_expanding([[maybe_unused]] const Level& level, [[maybe_unused]] const AnyRows& rows) {
  if constexpr (detail::is_sparse_rows<AnyRows>) {
    constexpr Index cells_per_entry = 32;
    return level.space() == Space::device && rows.size() > 0 &&
           rows.size() * rows.x.columns() <= cells_per_entry * (rows.x.stored() + rows.size());
  } else {
    return false;
  }
}

/// Whether maps get the rows as sparse ones.
template <class AnyRows>
bool stay_sparse(const Level& level, const AnyRows& rows) {
  return detail::is_sparse_rows<AnyRows> && !suits_expanding(level, rows);
}

/// The length of the fewest runs that cover so many rows. Runs of one size share their blocks of the level's pool.
inline Index even_run(Index rows, Index most) { return rows / (rows / most + 1) + 1; }

/// Local. Calls `work` on runs of the rows, which must not stream. Their zeros are filled in.
template <Space S, class T, class Work>
void for_each_expanded(const LevelIn<S>& leaf, const SparseRows<T>& rows, const Work& work,
                       Expansion form = Expansion::values, Index least_rows = 1) {
  constexpr Index most_bytes = Index{1} << (S == Space::device ? 26 : 22);
  const Index d = rows.x.columns();
  const Index most = round_up(even_run(rows.size(), std::max(most_bytes / Index{sizeof(T)} / d + 1, least_rows)), 4);
  const int lane_bits = S == Space::device && rows.x.stored() > 4 * rows.size() ? 3 : 0;
  Buffer<T> cells{leaf, most * d, Allocation::scratch};
  for (Index first = 0; first < rows.size(); first += most) {
    const SparseRows<T> run = rows.slice({first, std::min(most, rows.size() - first)});
    leaf.backend().zero(cells.data(), run.size() * d * Index{sizeof(T)});
    for_each(leaf, run.size() << lane_bits, ExpandRow<T>{run.x, form, lane_bits, cells.data()});
    work(Rows<T>{{cells.data(), run.size(), d},
                 run.y,
                 run.weights,
                 run.shard_index,
                 run.first_position,
                 run.positions,
                 run.index_step});
  }
}

}  // namespace metamr
