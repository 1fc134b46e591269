#pragma once

#include <string>
#include <vector>

#include "data/csv_line.hpp"
#include "data/input_file.hpp"
#include "data/table.hpp"

namespace metamr::detail {

/// What the beginning of a text file shows.
struct CsvHead {
  Index start = 0;  ///< the bytes of the byte-order mark
  Dialect dialect{};
  Index first_line = 0;  ///< the number of the first line that is not blank
  std::vector<Cell> first{};
  std::vector<Cell> second{};  ///< empty if there is no such line, or if it is broken
  Index sampled_rows = 0;
  bool ends_wide = false;     ///< whether the last sampled line has a separator and no quote
  bool first_recurs = false;  ///< whether a later sampled line repeats the first
};

/// Local. Throws for a file without a row, and for one in a dialect that cannot be read.
CsvHead read_csv_head(InputFile& file);

/// Whether the first of a file's `lines` that are not blank is a header. Throws where that cannot be told.
bool has_header(const std::string& file, const CsvHead& head, Index lines, const HeaderHints& hints);

}  // namespace metamr::detail
