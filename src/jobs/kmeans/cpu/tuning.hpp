#pragma once

#include "metamr/core/config.hpp"
#include "metamr/detail/cpu/tuning.hpp"

namespace metamr::kmeans::cpu::tuning {

inline constexpr Index block_bytes = 768 << 10;  // of f32 rows, which stay in the second-level cache
inline constexpr Index most_block_rows = 512;
inline constexpr Index claims_per_thread = 16;  // skipping makes blocks uneven, so threads claim them as they go
inline constexpr Index rows_fetched_ahead = 6;

inline constexpr Index lane_screen_clusters = 16;
inline constexpr Index lane_screen_columns = 128;  // beyond which its tile leaves the first-level cache
inline constexpr int lane_screen_vectors = 4;      // with a pair of centres, enough sums to hide their latency

inline constexpr Index pairs_per_recheck = 16;   // that the screen scores while f64 measures one
inline constexpr double parts_told_apart = 256;  // of a squared distance, by the form of differences

inline constexpr Index least_group = 32;  // centres: a whole number of panels at any vector width
inline constexpr Index most_group = 1 << 16;
inline constexpr Index unbounded_group = 256;  // without bounds, only a recheck's cost and the cache limit a group
inline constexpr Index unbounded_group_bytes = 128 << 10;

inline constexpr Index elements_per_thread = detail::cpu_tuning::elements_per_thread;
inline constexpr Index moves_per_table_row = 8;  // fewer do not pay for clearing and joining a private table
inline constexpr Index private_table_bytes = 64 << 20;

}  // namespace metamr::kmeans::cpu::tuning
