#pragma once

#include "metamr/core/config.hpp"

namespace metamr::detail::matrix_tuning {

/// Floats that are summed one after another. Their error is then within 2e-6 even if all round the same way.
inline constexpr Index longest_chain = 64;

inline constexpr int tile_rows = 6;
inline constexpr Index panel_bytes = Index{16} << 10;   ///< of the model, which stay in the first cache
inline constexpr Index block_bytes = Index{192} << 10;  ///< of rows, scores and weights, which stay in the second
inline constexpr Index most_block_bytes = Index{4} << 20;
inline constexpr Index most_block_rows = 252;
inline constexpr Index most_centres_in_place = 32;
inline constexpr Index clashing_stride = 256;  ///< rows a multiple of these bytes apart would crowd the cache's sets

/// Distances are expanded only beyond all of these. Up to them, differences cost less than the expansion's checks.
inline constexpr Index most_direct_centres = 16;
inline constexpr Index most_direct_columns = 16;
inline constexpr Index most_direct_rows = 64;

/// Where the threads' own totals would take more than this in all, they share one table.
inline constexpr Index private_tables_bytes = Index{64} << 20;

/// Finding the columns that sparse rows use costs, for each entry, as much as this many cells of the model. Up to a
/// cache line of cells, a column costs in proportion to them.
inline constexpr Index cells_per_entry = 2;
inline constexpr Index cells_per_line = 8;
inline constexpr Index sparse_block_entries = 32768;

}  // namespace metamr::detail::matrix_tuning
