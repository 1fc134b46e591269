#pragma once

#include <cstdint>
#include <vector>

#include "metamr/core/config.hpp"

namespace metamr::detail {

/// What a lossy sum keeps for each cell of its array. Both numbers are 0 outside the cache lines that are marked as
/// live, so a round reads and writes little more than the array's own values.
struct HeldBack {
  static constexpr Index line_cells = 8;

  HeldBack(Index cells, bool has_totals)
      : owed(round_up(cells, line_cells)), totals(has_totals ? owed.size() : 0), live(divide_up(cells, line_cells)) {}

  void mark(Index cell) { live[static_cast<std::size_t>(cell) / line_cells] = 1; }

  std::vector<double> owed;    ///< beside a round's values: with increments, minus all that was sent
  std::vector<double> totals;  ///< with increments
  std::vector<std::uint8_t> live;
};

}  // namespace metamr::detail
