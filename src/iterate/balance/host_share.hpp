#pragma once

#include <algorithm>
#include <vector>

#include "data/host_memory.hpp"

namespace metamr::detail {

/// A rank's even share of what is available on its node and in its control group. `ranks` has an entry for each.
inline Index host_share(int rank, const std::vector<HostMemory>& ranks) {
  const auto share_of = [&](MemoryPool HostMemory::*pool) {
    const MemoryPool& own = ranks[rank].*pool;
    return own.available /
           std::ranges::count(ranks, own.key, [&](const HostMemory& other) { return (other.*pool).key; });
  };
  return std::min(share_of(&HostMemory::node), share_of(&HostMemory::group));
}

}  // namespace metamr::detail
