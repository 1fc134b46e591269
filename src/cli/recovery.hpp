#pragma once

#include "cli/options.hpp"

namespace metamr::cli {

/// Local. The job's checkpoint options. If they have a path, SIGINT and SIGTERM save first from now on.
CheckpointOptions begin_recovery(const Level& level, const JobOptions& job);

/// Collective. Whether a signal ended the fit, which then has no result to give. Says so.
bool ended_by_signal(const Level& level, const JobOptions& job, const Report& report);

/// The signal that `ended_by_signal` found, alike on all ranks, or 0.
int ending_signal();

}  // namespace metamr::cli
