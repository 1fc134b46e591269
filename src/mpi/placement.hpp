#pragma once

#include <vector>

#include "core/cores.hpp"
#include "metamr/detail/core/runtime.hpp"

// How the ranks of one node divide its cores and GPUs. Each list has an entry for each rank.

namespace metamr::detail {

/// Each core, and each control group's quota, is split evenly among the ranks that may use it. So any binding is
/// respected. It is 0 for a rank with less than a core to itself.
int cores_of(int rank, const std::vector<std::vector<int>>& cores, const std::vector<std::vector<CoreQuota>>& quotas);

/// Each rank takes the least used of the GPUs that it may choose from, which are none for a CPU rank. Those with the
/// fewest choose first.
GpuShare gpu_of(int rank, const std::vector<std::vector<GpuId>>& choices);

}  // namespace metamr::detail
