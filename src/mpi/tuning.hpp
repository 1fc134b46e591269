#pragma once

#include "metamr/core/config.hpp"

// Fixed, so that a job takes the same path in every run. docs/performance.md has the measurements behind them.

namespace metamr::detail::exchange_tuning {

/// The most that can ride along with the header. Every rank is always ready to receive this much.
inline constexpr Index meeting_bytes = Index{16} << 10;

/// The most that does ride along. Every step sends it whole, so with more steps halving pays sooner.
constexpr Index small_table_bytes(int ranks) { return ranks <= 4 ? meeting_bytes : meeting_bytes / 2; }

/// From this size on, device tables go straight to an MPI that takes them.
inline constexpr Index direct_bytes = Index{2} << 20;

/// Host tables are joined a segment at a time: it stays in cache, and staging copies overlap the messages.
inline constexpr Index segment_bytes = Index{2} << 20;

}  // namespace metamr::detail::exchange_tuning
