#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "files/io/input_file.hpp"

// Text is read as UTF-8. ICU detects encodings, and iconv converts them.

namespace metamr::detail {

/// That of a file with this beginning: UTF-16, UTF-32 or the `given` one, or empty if it needs no recoding.
/// A byte-order mark goes before `given`.
std::string encoding_of(std::string_view start, const std::string& given);

/// Makes the file give UTF-8. Without an encoding it stays seekable. Reading throws if iconv does not know it.
void recode(InputFile& file, const std::string& encoding);

/// A name or label as UTF-8. One that is not UTF-8 is Windows-1252, which has the same digits and separators.
/// Nothing if it cannot be that either.
std::optional<std::string> to_utf8(std::string_view text);

/// The same in place. Throws CellError for this column.
void make_utf8(std::string& text, Index column);

}  // namespace metamr::detail
