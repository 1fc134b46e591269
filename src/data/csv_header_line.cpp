// Tells a header from a first row. Taking one for the other would drop or invent a record unseen, so doubt is an error.

#include <algorithm>
#include <unordered_set>

#include "data/csv_head.hpp"
#include "data/encoding.hpp"

namespace metamr::detail {
namespace {

constexpr std::string_view how_to_say = "say what the line is with --header or --no-header";

/// A first label that recurs nowhere in this many lines looks like a header.
constexpr Index telling_label_sample = 100;

bool is_value(const Cell& cell) { return is_number(cell.text) || marks_missing(cell.text); }

/// Not a number that is mistyped or dressed up, such as `1kg`, `$5` or `<1`, nor a stand-in such as `-` or `#VALUE!`.
bool may_be_name(std::string_view text) {
  constexpr std::string_view minus_sign = "\u2212";
  if (text.starts_with(minus_sign)) text.remove_prefix(minus_sign.size());
  const auto is_letter = [](unsigned char c) { return c >= 0x80 || ((c | 0x20U) >= 'a' && (c | 0x20U) <= 'z'); };
  return !starts_like_number(text) && !starts_with_spreadsheet_error(text) && std::ranges::any_of(text, is_letter);
}

bool is_all_text(const std::vector<Cell>& cells) {
  return std::ranges::all_of(cells, [](const Cell& cell) { return !is_value(cell) && may_be_name(cell.text); });
}

bool shows_wanted_name(const CsvHead& head, const TextHints& hints) {
  std::unordered_set<std::string> wanted;
  for (const std::string& name : hints.names) wanted.insert(folded(name));
  return std::any_of(head.first.begin(), head.first.end(), [&](const Cell& cell) {
    return !cell.text.empty() && !is_value(cell) && wanted.contains(folded(to_utf8(cell.text).value_or("")));
  });
}

/// Whether the line is 0,1,2,... above fractions, as a data frame without names writes it.
bool counts_columns(const CsvHead& head) {
  if (head.first.size() < 3 || head.second.size() != head.first.size()) return false;
  for (std::size_t i = 0; i + 1 < head.first.size(); ++i) {
    if (head.first[i].text != std::to_string(i) || head.second[i].text.find_first_of(".,") == std::string::npos)
      return false;
  }
  return head.first.back().text == std::to_string(head.first.size() - 1) || !is_value(head.first.back());
}

/// A column of text labels looks the same with a header, so the count of lines decides.
bool labels_have_header(const std::string& file, const CsvHead& head, Index lines, Index wanted_rows) {
  if (head.first_recurs) return false;
  if (lines == wanted_rows && head.sampled_rows == lines && lines >= telling_label_sample) {
    fail(file, ", line ", head.first_line, ": ", excerpt(head.first[0].text),
         " occurs only here, so it may be a header with a label missing below; add the label, or a header line");
  }
  return lines != wanted_rows;
}

}  // namespace

bool has_header(const std::string& file, const CsvHead& head, Index lines, const TextHints& hints) {
  if (hints.header != HeaderLine::detect) return hints.header == HeaderLine::present;
  if (shows_wanted_name(head, hints)) return true;
  if (counts_columns(head)) {
    fail(file, ", line ", head.first_line, ": this line counts the columns, so it may be a header; ", how_to_say);
  }

  bool any_value = false;
  bool any_name = false;
  Index above_number = -1;  // the first column with text where the next line has a number
  for (Index column = std::ssize(head.first) - 1; column >= 0; --column) {
    const Cell& cell = head.first[column];
    const bool number_below = column < std::ssize(head.second) && is_number(head.second[column].text);
    const bool quoted_apart = cell.quoted && number_below && !head.second[column].quoted;
    if (cell.text.empty()) continue;
    if (is_value(cell) && !quoted_apart) {
      any_value = true;
    } else {
      any_name |= quoted_apart || may_be_name(cell.text);
      if (number_below) above_number = column;
    }
  }

  if (any_name && !any_value) {
    const bool text_labels = hints.label_rows >= 0 && head.first.size() == 1 && above_number < 0;
    return !text_labels || labels_have_header(file, head, lines, hints.label_rows);
  }
  if (any_name && head.second.size() == head.first.size() && is_all_text(head.second)) {
    fail(file, ", line ", head.first_line, ": this may be a title, as only text follows it; skip it with --skip-lines ",
         head.first_line, ", or correct the next row");
  }
  if (above_number < 0) return false;
  fail(file, ", line ", head.first_line, ", column ", above_number + 1, ": ", excerpt(head.first[above_number].text),
       " is not a number, yet the line does not look like a header; correct the cell, skip a title with --skip-lines, "
       "or ",
       how_to_say);
}

}  // namespace metamr::detail
