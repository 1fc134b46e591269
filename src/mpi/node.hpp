#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "metamr/detail/core/runtime.hpp"
#include "mpi/communicator.hpp"

// What the ranks on one node share.

namespace metamr::detail {

/// Collective. What falls to this rank. It marks `ranks` as crowded if that is less than a core.
NodeShare share_node(Communicator& ranks, const std::vector<GpuId>& gpu_choices);

/// Collective. Zeroed memory that all ranks see. Unlike an MPI window, it is given up without waiting for the others.
/// Null on all ranks if they span several nodes, the system refuses, or `prepare` returns false on any.
std::shared_ptr<std::byte> share_memory(const Communicator& ranks, Index bytes,
                                        const std::function<bool(std::byte*)>& prepare = {});

}  // namespace metamr::detail
