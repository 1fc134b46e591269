#pragma once

#include <string>

#include "cli/options.hpp"

namespace metamr::cli {

/// Local. The job's checkpoint options. If they have a path, SIGINT and SIGTERM save first from now on.
CheckpointOptions begin_recovery(const Level& level, const JobOptions& job);

/// Local. A notice from within a fit. If nobody reads it, a signal ends the wait: Open MPI's launcher stops reading
/// as soon as it is signalled itself.
void tell_progress(const Level& level, const CheckpointOptions& checkpoint, const std::string& message);

/// Collective. Whether a signal ended the fit, which then has no result to give. Says so.
bool ended_by_signal(const Level& level, const JobOptions& job, const Report& report);

/// The signal that `ended_by_signal` found, alike on all ranks, or 0.
int ending_signal();

}  // namespace metamr::cli
