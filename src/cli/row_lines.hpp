#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "metamr/core/level.hpp"

// Output of a line for each row, in input order. An empty path stands for standard output.

namespace metamr::cli {

/// Collective. `append(text, row)` adds the line of one of this rank's rows, on any thread.
void write_lines(const Level& level, const std::string& path, Index rows,
                 const std::function<void(std::string&, Index)>& append);

/// Collective.
void write_labels(const Level& level, const std::string& path, const std::vector<std::int32_t>& labels);

}  // namespace metamr::cli
