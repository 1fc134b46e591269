#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/row_output.hpp"

namespace metamr::cli {

enum class ExistingRows : std::uint8_t {
  output,  ///< of an earlier run
  data,    ///< or anything else that the command would not have written
  either,  ///< they have the form both of this run's output and of its input, such as a column of numbers
};

/// Local. What the file at `file.path` holds, by its first lines and those of the input.
ExistingRows judge_existing_rows(const RowFile& file, const std::vector<std::string>& input_parts);

}  // namespace metamr::cli
