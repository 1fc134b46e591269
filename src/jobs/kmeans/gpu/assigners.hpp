#pragma once

#include <memory>

#include "jobs/kmeans/assigner.hpp"

// The GPU's two ways to label rows. Both take a shard that is not empty.

namespace metamr::kmeans::gpu {

/// Whether a warp can keep a whole tally in shared memory, with a lane for each column.
bool fits_one_pass(Index clusters, Index columns);

/// Labels in f32 and tallies in the same pass over the rows.
template <class T>
std::unique_ptr<Assigner> make_one_pass(const DeviceLevel& leaf, const Rows<T>& rows, const AssignerOptions& options);

/// Screens an f16 copy of the rows on tensor cores, and then tallies the rows that moved.
template <class T>
std::unique_ptr<Assigner> make_screened(const DeviceLevel& leaf, const Rows<T>& rows, const AssignerOptions& options);

}  // namespace metamr::kmeans::gpu
