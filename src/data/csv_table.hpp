#pragma once

#include <memory>

#include "data/input_file.hpp"
#include "data/table.hpp"

namespace metamr::detail {

/// Collective, within a guard. Counts the lines, so that rows can later be parsed straight into their places.
std::unique_ptr<Table> open_csv(const Level& level, std::unique_ptr<InputFile> file, const HeaderHints& hints);

}  // namespace metamr::detail
