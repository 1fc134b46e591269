#pragma once

#include <cstddef>

#include "metamr/core/job.hpp"

// For a tile map that runs jobs of its own.

namespace metamr {

/// Joins the first cells of one of an accumulator's tables into one of the tile's, which may be shorter.
template <class AnyTile, class AnyAccumulator, std::size_t To, std::size_t From>
void add_table(const AnyTile& tile, Part<To> to, const AnyAccumulator& sums, Part<From> from) {
  const auto table = tile.totals().matrix(to);
  tile.emit(to, View{sums.totals().matrix(from).data(), table.rows() * table.columns()});
}

/// Joins each of an accumulator's tables into the tile's of the same number.
template <class AnyTile, class AnyAccumulator>
void add_tables(const AnyTile& tile, const AnyAccumulator& sums) {
  detail::for_each_part<decltype(sums.totals())::parts>([&](auto i) { add_table(tile, i, sums, i); });
}

}  // namespace metamr
