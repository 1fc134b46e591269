#pragma once

#include <mpi.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "metamr/core/config.hpp"

namespace metamr {

/// The ranks that a call of `outlive_lost_ranks` has left. It is the same on all of them.
struct Survivors {
  MPI_Comm communicator;    ///< has them in their old order, until the work returns
  std::vector<int> lost{};  ///< all so far, in order, by their numbers in the first communicator
  /// The rounds that the latest fit will go on from, by the stages of its Checkpoint. Without stages the name is empty.
  std::map<std::string, Index> held_rounds{};
};

/// Local, after MPI has started. Whether MPI goes on when a rank dies: Open MPI 5 does under `mpiexec --with-ft ulfm`.
bool mpi_survives_lost_ranks();

/// Collective. Calls `work`, which makes its levels on the survivors' communicator, loads its data and runs its fits.
///
/// If a rank dies and MPI survives that, the others' collective calls throw, and `work` is called again on them, even
/// if it had returned. Shipped fits and loops with a Checkpoint then go on from a copy that all ranks hold in memory.
/// With no rank lost, an exception of `work` passes through.
void outlive_lost_ranks(MPI_Comm communicator, const std::function<void(const Survivors&)>& work);

/// Local. Whether this rank has found that the present call of that work cannot finish. A handler should then rethrow.
bool rank_was_lost();

}  // namespace metamr
