#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "metamr/core/config.hpp"

// The text of single cells. Nothing here depends on the locale.

namespace metamr::detail {

/// Without the spaces, tabs and carriage returns at its ends.
std::string_view trim(std::string_view text);

/// The whole text as a count: digits only.
std::optional<Index> parse_index(std::string_view text);

/// The whole text as a decimal number, correctly rounded. `nan` and `inf` count, and what overflows is infinite.
std::optional<double> parse_number(std::string_view text);

/// The shortest text that reads back as `value`. Whole numbers have no exponent.
std::string format_number(double value);

/// Whether this is one of the usual spellings of a missing value.
bool marks_missing(std::string_view text);

bool is_utf8(std::string_view text);

/// The text in quotes for a message: shortened, and with what a terminal would not show escaped.
std::string excerpt(std::string_view text);

}  // namespace metamr::detail
