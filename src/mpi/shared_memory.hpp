#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "mpi/communicator.hpp"

namespace metamr::detail {

/// Collective. Zeroed memory that all ranks see. Unlike an MPI window, it is given up without waiting for the others.
/// Null on all ranks if they span several nodes, the system refuses, or `prepare` returns false on any.
std::shared_ptr<std::byte> share_memory(const Communicator& ranks, Index bytes,
                                        const std::function<bool(std::byte*)>& prepare = {});

}  // namespace metamr::detail
