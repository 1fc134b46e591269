#include "cli/row_lines.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "cli/number_text.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/threads.hpp"
#include "metamr/data/output_file.hpp"

namespace metamr::cli {
namespace {

using Append = std::function<void(std::string&, Index)>;

/// Such as -1 or +2.5e3, which a spreadsheet takes for a value.
bool is_signed_number(std::string_view cell) {
  double value = 0;
  const char* const end = cell.data() + cell.size();
  const bool has_sign = cell.size() > 1 && (cell[0] == '-' || cell[0] == '+') && cell[1] != '-';
  return has_sign && cell.find_first_not_of("0123456789.eE+-") == std::string_view::npos &&
         std::from_chars(cell.data() + 1, end, value).ptr == end;
}

std::string lines_of(const Level& level, Index rows, const Append& append) {
  std::vector<std::string> parts(level.threads());
  on_threads(level.threads(), [&](int thread) {
    const Extent mine = even_share(rows, thread, level.threads());
    std::string part;
    for (Index row = mine.first; row < mine.end(); ++row) append(part, row);
    parts[thread] = std::move(part);
  });
  std::string lines;
  for (std::string& part : parts) lines += std::exchange(part, {});
  return lines;
}

/// Collective. For rows that ranks hold in turns: the lines of this rank's run of them.
std::string lines_in_order(const Level& level, Holding holding, const Append& append) {
  const Extent run = even_share(place_in_order(level, holding.count).total, level.rank(), level.ranks());
  std::vector<std::string> lines(run.count);
  move_records(
      level, holding, {run.first, run.count}, [&](Index row, std::string& bytes) { append(bytes, row); },
      [&](Index row, std::string_view bytes) { lines[row] = bytes; });
  return lines_of(level, run.count, [&](std::string& text, Index row) { text += lines[row]; });
}

}  // namespace

void append_cell(std::string& text, std::string_view cell) {
  const std::string_view start = cell.substr(std::min(cell.find_first_not_of(" \t\r\n"), cell.size()));
  const auto starts_with = [&](std::string_view mark) { return start.starts_with(mark); };
  const std::initializer_list<std::string_view> marks{"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"};
  // Some locales split at semicolons and tabs.
  const bool quoted = cell.find_first_of(",;\"\t\r\n") != std::string_view::npos;
  if (quoted) text += '"';
  if (std::ranges::any_of(marks, starts_with) && !is_signed_number(start)) text += '\'';
  for (const char c : cell) text.append(c == '"' ? 2 : 1, c);
  if (quoted) text += '"';
}

void write_lines(const Level& level, const std::string& path, const OutputRows& rows, const Append& append) {
  const Append append_line = [&](std::string& text, Index row) {
    if (!rows.ids.empty()) {
      append_cell(text, rows.ids[row]);
      text += ',';
    }
    append(text, row);
    text += '\n';
  };
  const std::string lines = rows.holding.step == 1 ? lines_of(level, rows.holding.count, append_line)
                                                   : lines_in_order(level, rows.holding, append_line);
  std::optional<OutputFile> out;
  if (level.rank() == 0) out = path.empty() ? OutputFile::standard_output() : OutputFile{path};
  gather_in_order(level, lines, [&](std::string_view piece) { out->write(piece); });
  if (out) out->commit();
}

void write_labels(const Level& level, const std::string& path, const OutputRows& rows,
                  const std::vector<std::int32_t>& labels) {
  write_lines(level, path, rows, [&](std::string& text, Index row) { append_number(text, labels[row]); });
}

}  // namespace metamr::cli
