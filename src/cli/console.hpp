#pragma once

#include <string>
#include <string_view>

#include "metamr/core/level.hpp"

// Only rank 0 prints.

namespace metamr::cli {

/// Local. To standard output; throws if that fails.
void print(const Level& level, std::string_view text);

/// Local. A line on standard error.
void notice(const Level& level, const std::string& message);

/// Collective. "cpu", "cuda" or "mixed".
std::string device_name(const Level& level);

/// Such as "1 rank" and "2 ranks".
std::string counted(Index count, std::string_view noun);

}  // namespace metamr::cli
