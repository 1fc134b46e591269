#pragma once

#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "metamr/core/config.hpp"
#include "metamr/detail/files/excerpt.hpp"
#include "metamr/detail/files/unicode.hpp"

// The text of single cells. Nothing here depends on the locale.

namespace metamr::detail {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_blank(char c) { return c == ' ' || c == '\t'; }

/// Without the spaces, no-break spaces, tabs and carriage returns at its ends.
std::string_view trim(std::string_view text);

/// The whole text as a count: digits only.
std::optional<Index> parse_index(std::string_view text);

/// The whole text as a decimal number, correctly rounded. `nan` and `inf` count, and what overflows is infinite.
std::optional<double> parse_number(std::string_view text);

/// The same with this decimal mark. With '\0' it takes either, unless the mark may group thousands.
std::optional<double> parse_number(std::string_view text, char decimal);

/// With either decimal mark.
inline bool is_number(std::string_view text) { return parse_number(text, '.') || parse_number(text, ','); }

/// 1 for `True`, `TRUE` or `true`, and 0 for the like of `False`.
std::optional<double> parse_truth(std::string_view text);

/// Whether this is one to three digits, a point or a comma, and three digits, so that its value depends on the locale.
bool may_group_thousands(std::string_view text);

/// Such as `1.5abc`.
bool starts_like_number(std::string_view text);

/// The shortest text that reads back as `value`. Whole numbers have no exponent.
std::string format_number(double value);

/// Whether a number is finite as a T.
template <class T>
bool fits(double number) {
  // The least magnitude that rounds to infinity.
  constexpr double limit = std::is_same_v<T, float> ? 0x1.ffffffp127 : std::numeric_limits<double>::infinity();
  return std::abs(number) < limit;
}

/// Throws CellError for a number that does not fit.
[[noreturn]] void refuse_misfit(double number, Index column);

/// For a message: the first few, each in quotes.
std::string list_of(const std::vector<std::string>& names);

/// Whether this is one of the usual spellings of a missing value.
bool marks_missing(std::string_view text);

/// Such as `#N/A` or `#DIV/0!`.
bool starts_with_spreadsheet_error(std::string_view text);

/// Without a pair of single quotes around it.
std::string_view bare_name(std::string_view name);

/// What the spellings of a column's name have in common.
inline std::string name_key(std::string_view name) { return folded(bare_name(name)); }

}  // namespace metamr::detail
