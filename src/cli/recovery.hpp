#pragma once

#include <string>

#include "cli/options.hpp"
#include "metamr/mpi/survivors.hpp"

namespace metamr::cli {

/// The `kind` of its files.
inline constexpr const char* checkpoint_kind = "checkpoint";

/// Collective. The job's checkpoint options. If they have a path, SIGINT and SIGTERM save first from now on, and
/// --force without --resume empties the file.
CheckpointOptions begin_recovery(const Level& level, const JobOptions& job);

/// Local. For `go_on_without_lost_ranks`.
void note_milestone(Milestone milestone);

/// Collective. Gives notice of them, fills in the job's losses, and fits the options that name ranks to the survivors.
void go_on_without_lost_ranks(const Level& world, const Survivors& survivors, JobOptions& job);

/// Such as "rank 2 was lost".
std::string describe_losses(const std::vector<int>& ranks);

/// Local. A notice from within a fit. If nobody reads it, a signal ends the wait: Open MPI's launcher stops reading
/// as soon as it is signalled itself.
void tell_progress(const Level& level, const CheckpointOptions& checkpoint, const std::string& message);

/// Collective. Whether a signal ended the fit, which then has no result to give. Says so.
bool ended_by_signal(const Level& level, const JobOptions& job, const Report& report);

/// Local. That of a run without an error: 0, unless `ended_by_signal` found one. If the launcher may have sent it, rank
/// 0 of several aborts instead of returning.
int exit_status(const Level& world);

}  // namespace metamr::cli
