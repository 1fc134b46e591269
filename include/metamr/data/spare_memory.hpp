#pragma once

#include <optional>
#include <string>

#include "metamr/core/level.hpp"

namespace metamr {

/// Collective. If the ranks of some node cannot each take their `bytes` of host memory, how much is lacking, in words.
/// Ask before a large allocation: Linux grants more than it has, and later kills the process without a word.
std::optional<std::string> lack_of_memory(const Level& level, double bytes);

}  // namespace metamr
