#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>

#include "metamr/core/level.hpp"

// Linux grants more memory than it has, and later kills a process without a word. So a load asks first.

namespace metamr::detail {

/// Memory that all processes with the same key draw on.
struct MemoryPool {
  std::uint64_t key = 0;
  Index available = std::numeric_limits<Index>::max();  ///< file caches count as available
};

struct HostMemory {
  MemoryPool node;
  MemoryPool group;  ///< the tightest control group above this process
};

/// Local. Reads `proc` and `sys` under `root`. What they do not tell has no limit.
HostMemory host_memory(const std::filesystem::path& root = "/");

/// Collective. If the ranks of some node or control group cannot all take their bytes, how much is lacking, in words.
/// `most` bounds what counts as available on this rank's node.
std::optional<std::string> memory_shortage(const Level& level, double bytes, std::optional<Index> most);

/// The same for a rank that has this memory.
std::optional<std::string> memory_shortage(const Level& level, const HostMemory& memory, double bytes);

}  // namespace metamr::detail
