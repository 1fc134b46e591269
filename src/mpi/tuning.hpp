#pragma once

#include "metamr/core/config.hpp"

// Fixed, so that a job takes the same path in every run. docs/performance.md has the measurements behind them.

namespace metamr::detail::exchange_tuning {

/// The most that rides along with the header. Every step sends it whole, so halving is faster above this.
inline constexpr Index barrier_bytes = Index{16} << 10;

/// From this size on, device tables go straight to an MPI that takes them.
inline constexpr Index direct_bytes = Index{6} << 20;

/// A packed sum of up to this size is made by recursive doubling.
inline constexpr Index doubled_bytes = Index{32} << 10;

/// Messages to one rank of up to this size in all pass through other ranks, which costs less than a message of their
/// own.
inline constexpr Index relayed_bytes = Index{4} << 10;

/// Host tables are joined a segment at a time: it stays in cache, and staging copies overlap the messages.
inline constexpr Index segment_bytes = Index{2} << 20;

}  // namespace metamr::detail::exchange_tuning
