#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "metamr/core/level.hpp"

// Only rank 0 prints.

namespace metamr::cli {

/// Local. To standard output; throws if that fails.
void print(const Level& level, std::string_view text);

/// Local. A line on standard error.
void notice(const Level& level, const std::string& message);

/// Collective. Throws if an output cannot be written, or is one of the inputs or another output.
/// Empty paths are passed over.
void check_outputs(const Level& level, const std::vector<std::string>& outputs, std::vector<std::string> inputs);

/// Collective. "cpu", "cuda" or "mixed".
std::string device_name(const Level& level);

/// Such as "1 rank" and "2 ranks".
std::string counted(Index count, std::string_view noun);

}  // namespace metamr::cli
