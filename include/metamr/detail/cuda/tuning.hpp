#pragma once

#include "metamr/core/config.hpp"

// Measured on an H100 and an H200; see docs/performance.md. Fixed, so that a job sums in the same order in every run.

namespace metamr::detail::cuda_tuning {

inline constexpr int warp = 32;
inline constexpr int packet_bytes = 16;  ///< one load
inline constexpr int batch_bytes = 64;   ///< of rows, that a lane loads at once
inline constexpr int least_batches = 2;  ///< for each team of a short job

/// Teams within a warp, for rows of up to 32 × this many columns.
inline constexpr int narrow_columns = 8;
inline constexpr int narrow_threads = 256;
inline constexpr int narrow_blocks_per_multiprocessor = 2;
inline constexpr int light_total_bytes = 48;  ///< in a lane, with which one block more fits

/// Teams of a whole block, or of a cluster of blocks where the GPU has them.
inline constexpr int wide_bytes = 64;  ///< of a row, per lane
inline constexpr int wide_threads = 512;
inline constexpr int most_cluster_blocks = 8;

/// Teams that leave the row in memory, for rows wider than that.
inline constexpr int streaming_threads = 1024;
inline constexpr int striding_columns = 4;  ///< that such a lane, or one that logs, loads at once

inline constexpr Index records_per_chain = 2048;  ///< summed one after another by a team, at most
inline constexpr Index shared_table_bytes = Index{44} << 10;
inline constexpr Index static_shared_bytes = 2048;              ///< left for a kernel's own variables
inline constexpr Index partial_table_bytes = Index{128} << 20;  ///< over all teams

/// Up to this much of partial tables, the last block to finish joins them, which saves a launch.
inline constexpr Index joined_by_last_block_bytes = Index{32} << 10;
inline constexpr int join_threads = 256;

/// Value maps.
inline constexpr int value_threads = 256;
inline constexpr int value_tile = 8 * value_threads;            ///< the records of an array that a block loads at once
inline constexpr Index value_block_records = 128 * value_tile;  ///< at most, which keeps chains of sums short

// The one team of an update. These are set by reasoning.

inline constexpr Index least_grid_team_length = 1 << 15;  ///< below it, one block is quicker than a grid's barriers
inline constexpr int most_team_blocks = 256;
inline constexpr int steps_per_barrier = 4;  ///< the columns that a lane gets through in as long

/// Matrix maps.
inline constexpr int weigh_threads = 128;
inline constexpr Index block_table_bytes = Index{160} << 20;   ///< of the blocked route's scores and weights together
inline constexpr Index blocked_total_bytes = Index{48} << 20;  ///< of its partial totals, if one table is no larger
inline constexpr Index side_table_bytes = Index{64} << 20;     ///< over all teams

// Keyed sums in fixed point. These are set by reasoning.

inline constexpr int fixed_threads = 768;
inline constexpr int least_fixed_warps = 8;
inline constexpr Index most_fixed_width = 4;  ///< of an emitted row: lanes share longer ones better in a log

// Logged emits. These are set by reasoning, and have not been swept.

inline constexpr int log_threads = 256;
inline constexpr int log_blocks_per_multiprocessor = 3;
inline constexpr Index log_bytes = Index{124} << 20;
inline constexpr Index sort_scratch_bytes = Index{4} << 20;
inline constexpr int least_log_slots = 16;      ///< for each team, in device memory
inline constexpr int short_job_slots = 256;     ///< a short job clears and scans no more, unless its records ask for it
inline constexpr int least_shared_slots = 4;    ///< for each team, in shared memory
inline constexpr int sorted_tile = 8;           ///< sorted rows that one thread joins
inline constexpr Index many_records = 1 << 16;  ///< enough to pay for one more wait
inline constexpr Index records_per_probed = 1 << 18;
inline constexpr Index most_probed_records = 16;
inline constexpr int most_idle_factor = 4;  ///< by which a team may grow so that private tables fit
inline constexpr Index dense_share = 4;     ///< a record that emits to one key in this many is better off without a log

}  // namespace metamr::detail::cuda_tuning
