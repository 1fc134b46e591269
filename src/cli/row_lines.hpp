#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "metamr/data/load.hpp"

// Output of a line for each row, in input order. An empty path stands for standard output.

namespace metamr::cli {

/// The rows of this rank that get a line.
struct OutputRows {
  Holding holding{};
  RowIds ids{};
};

/// Appends a cell that a spreadsheet shows as it is: one that it would run as a formula gets an apostrophe first.
void append_cell(std::string& text, std::string_view cell);

/// Collective. A line has the row's id, if any, and what `append(text, position)` adds on any thread.
void write_lines(const Level& level, const std::string& path, const OutputRows& rows,
                 const std::function<void(std::string&, Index)>& append);

/// Collective.
void write_labels(const Level& level, const std::string& path, const OutputRows& rows,
                  const std::vector<std::int32_t>& labels);

}  // namespace metamr::cli
