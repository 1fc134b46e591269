#include "data/csv_head.hpp"

#include <algorithm>
#include <optional>

#include "data/line_index.hpp"

namespace metamr::detail {
namespace {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

/// Nothing if the sample is too short to show two whole lines.
std::optional<CsvHead> parse_head(const std::string& file, std::string_view sample, bool whole_file) {
  CsvHead head;
  if (sample.starts_with(byte_order_mark)) head.start = byte_order_mark.size();
  sample.remove_prefix(head.start);
  if (sample.find('\n') == std::string_view::npos && trim(sample).find('\r') != std::string_view::npos) {
    head.dialect.newline = '\r';
  }
  if (!whole_file) sample = sample.substr(0, sample.rfind(head.dialect.newline) + 1);

  std::string_view first;
  std::string_view second;
  for (Index number = 1; !sample.empty(); ++number) {
    const std::string_view line = take_line(sample, head.dialect.newline);
    if (line.empty()) continue;
    head.first_recurs |= line == first;
    head.ends_wide =
        line.find(head.dialect.separator) != std::string_view::npos && line.find('"') == std::string_view::npos;
    if (++head.sampled_rows == 2) second = line;
    if (head.sampled_rows > 1) continue;
    first = line;
    head.first_line = number;
  }
  if (!whole_file && second.empty()) return std::nullopt;
  if (first.empty()) fail(file, ": the file is empty but for blank lines; check the step that wrote it");

  try {
    head.first = split_line(first, head.dialect);
    if (!second.empty()) head.second = split_line(second, head.dialect);
  } catch (const CellError& error) {
    // A broken second line is reported when the rows are read.
    if (head.first.empty()) fail(file, ", line ", head.first_line, ", column ", error.column() + 1, ": ", error.what());
  }
  return head;
}

bool holds_bare(const std::vector<Cell>& cells, char mark) {
  return std::any_of(cells.begin(), cells.end(),
                     [&](const Cell& cell) { return !cell.quoted && cell.text.find(mark) != std::string::npos; });
}

/// Whether the line is one cell that starts with a number and a space.
bool is_spaced_numbers(const std::vector<Cell>& cells) {
  if (cells.size() != 1 || !holds_bare(cells, ' ')) return false;
  const std::string_view line = cells[0].text;
  const auto space = line.find(' ');
  const std::string_view rest = trim(line.substr(space));
  return parse_number(line.substr(0, space)) && parse_number(rest.substr(0, rest.find_first_of(" :")));
}

void refuse_other_dialects(const std::string& file, const CsvHead& head) {
  const auto refuse = [&](const char* separators) {
    fail(file, ", line ", head.first_line, ": the cells are separated by ", separators,
         "; save the file with commas between cells and points in numbers");
  };
  const auto separates = [&](char mark) {
    return holds_bare(head.first, mark) && (head.first.size() == 1 || holds_bare(head.second, mark));
  };
  if (head.first[0].text.starts_with("sep=")) {
    fail(file, ", line ", head.first_line, ": a sep= line cannot be read; remove it, and put commas between cells");
  }
  if (separates(';')) refuse("semicolons");
  if (separates('\t')) refuse("tabs");
  if (separates('|')) refuse("vertical bars");
  if (is_spaced_numbers(head.first) || is_spaced_numbers(head.second)) refuse("spaces");
}

}  // namespace

CsvHead read_csv_head(InputFile& file) {
  for (Index bytes = Index{64} << 10;; bytes *= 2) {
    const std::string sample = file.peek({0, bytes});
    if (auto head = parse_head(file.name(), sample, std::ssize(sample) < bytes)) {
      refuse_other_dialects(file.name(), *head);
      return *std::move(head);
    }
    if (bytes > longest_line) fail_on_long_line(file.name(), sample.find('\n') == std::string::npos ? 1 : 2);
  }
}

}  // namespace metamr::detail
