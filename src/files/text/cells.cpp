#include "files/text/cells.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdlib>

#include "files/table/table.hpp"

namespace metamr::detail {

std::string_view trim(std::string_view text) {
  const auto blank = [](char c) { return c == ' ' || c == '\t' || c == '\r'; };
  constexpr std::string_view no_break = "\u00a0";
  while (!text.empty() && (blank(text.front()) || text.starts_with(no_break))) {
    text.remove_prefix(blank(text.front()) ? 1 : no_break.size());
  }
  while (!text.empty() && (blank(text.back()) || text.ends_with(no_break))) {
    text.remove_suffix(blank(text.back()) ? 1 : no_break.size());
  }
  return text;
}

std::optional<Index> parse_index(std::string_view text) {
  Index value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || text.starts_with('-')) return std::nullopt;
  return value;
}

std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) return std::nullopt;
  if (error == std::errc{}) return value;
  // Beyond the range of a double, only strtod tells 0 from infinity.
  static auto* const plain = newlocale(LC_NUMERIC_MASK, "C", nullptr);
  return strtod_l(std::string{text}.c_str(), nullptr, plain);
}

std::optional<double> parse_number(std::string_view text, char decimal) {
  const auto mark = std::find_if(text.begin(), text.end(), [](char c) { return c == '.' || c == ','; });
  if (mark == text.end()) return parse_number(text);
  if (decimal == 0 ? may_group_thousands(text) : *mark != decimal) return std::nullopt;
  if (*mark == '.') return parse_number(text);
  if (mark + 1 == text.end() || !is_digit(mark[1])) return std::nullopt;
  thread_local std::string pointed;
  pointed.assign(text)[mark - text.begin()] = '.';
  return parse_number(pointed);
}

std::optional<double> parse_truth(std::string_view text) {
  if (text == "True" || text == "TRUE" || text == "true") return 1;
  if (text == "False" || text == "FALSE" || text == "false") return 0;
  return std::nullopt;
}

bool may_group_thousands(std::string_view text) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  if (text.size() < 5 || text.size() > 7 || text[0] == '0') return false;
  const char mark = text[text.size() - 4];
  return (mark == '.' || mark == ',') && std::count_if(text.begin(), text.end(), is_digit) + 1 == std::ssize(text);
}

bool starts_like_number(std::string_view text) {
  const auto digit = text.find_first_not_of("+-.");
  return digit != std::string_view::npos && is_digit(text[digit]);
}

std::string format_number(double value) {
  std::array<char, 32> text{};
  char* const last = text.data() + text.size();
  const bool whole = std::abs(value) < 0x1p63 && value == std::trunc(value);
  return {text.data(), whole ? std::to_chars(text.data(), last, static_cast<Index>(value)).ptr
                             : std::to_chars(text.data(), last, value).ptr};
}

void refuse_misfit(double number, Index column) {
  throw CellError{column, std::isfinite(number)
                              ? format_number(number) + " is too large for f32; use --dtype f64, or rescale the column"
                              : text(std::isnan(number) ? "NaN" : "infinity",
                                     " is not a finite number; correct the value, or remove the row")};
}

std::string list_of(const std::vector<std::string>& names) {
  constexpr std::size_t most = 12;
  std::string list;
  for (std::size_t i = 0; i < std::min(most, names.size()); ++i) list += (i > 0 ? ", " : "") + excerpt(names[i]);
  return names.size() > most ? list + ", ..." : list;
}

bool marks_missing(std::string_view text) {
  constexpr std::array<std::string_view, 9> marks{"NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "\\N", "?"};
  return std::find(marks.begin(), marks.end(), text) != marks.end();
}

bool starts_with_spreadsheet_error(std::string_view text) {
  if (!text.starts_with('#')) return false;
  const auto end = std::min(text.find_first_not_of("#/0ABCDEFGHIJKLMNOPQRSTUVWXYZ"), text.size());
  return text.starts_with("#N/A") || (end > 3 && end < text.size() && (text[end] == '!' || text[end] == '?'));
}

std::string_view bare_name(std::string_view name) {
  const bool quoted = name.size() > 1 && name.starts_with('\'') && name.ends_with('\'');
  return quoted ? name.substr(1, name.size() - 2) : name;
}

}  // namespace metamr::detail
