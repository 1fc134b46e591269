#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "files/io/input_file.hpp"
#include "files/text/lines.hpp"
#include "metamr/data/files.hpp"

// The beginning of a text file, and what it tells of the format. It is the same on every rank.

namespace metamr::detail {

struct TextSample {
  std::string file;
  Index offset = 0;  ///< after any byte-order mark, skipped lines and sep= line
  Index first_line = 1;
  std::string text{};  ///< whole lines
  bool is_whole_file = false;
  char declared_separator = 0;
};

/// Local. Long enough to show some rows, if the file has any.
TextSample read_sample(InputFile& file, const TextOptions& options);

/// The first rows, which vote on the format and the separator.
std::vector<std::string_view> voters(std::string_view text, const Dialect& dialect,
                                     bool (*abstains)(std::string_view) = nullptr);

/// The comment mark: as the options say, or none if most lines start with a mark and no space, as with ids like `#7`.
std::optional<char> comment_of(std::string_view text, const TextOptions& options);

/// `detect` for a sample that could be in any format, as its lines are single words. Throws if it is ambiguous.
TextFormat format_of(const TextSample& sample, const TextOptions& options);

}  // namespace metamr::detail
