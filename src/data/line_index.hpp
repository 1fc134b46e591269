#pragma once

#include <string>
#include <vector>

#include "data/input_file.hpp"

namespace metamr::detail {

inline constexpr Index longest_line = Index{64} << 20;

/// A run of whole lines of a text file.
struct LineBlock {
  Extent bytes;
  Extent rows;  ///< the lines that are not blank, counted from 0
  Index first_line = 1;
};

/// Collective, within a guard. Cuts the text from byte `start` on into blocks that any rank or thread can parse.
/// Each rank scans a share of a plain file; rank 0 scans a gzipped one. All get the same blocks, at any rank count.
std::vector<LineBlock> index_lines(const Level& level, InputFile& file, Index start, char newline);

[[noreturn]] void fail_on_long_line(const std::string& file, Index line);

}  // namespace metamr::detail
