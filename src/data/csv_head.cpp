// Finds where a table starts. A line above it is dropped only if it can be neither a row nor the header.

#include "data/csv_head.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "data/encoding.hpp"

namespace metamr::detail {
namespace {

constexpr std::size_t profiled_lines = 200;

struct SampledLine {
  std::string_view text;
  Index offset = 0;
  Index number = 0;
  LineProfile profile{};
  bool after_gap = false;
  std::string_view comment_above{};
};

using Lines = std::span<const SampledLine>;

/// The most common width among the lines with values, or 0.
Index usual_width(Lines lines) {
  std::map<Index, Index> counts;
  Index usual = 0;
  for (const SampledLine& line : lines) {
    if (line.profile.values > 0 && ++counts[line.profile.width] >= counts[usual]) usual = line.profile.width;
  }
  return usual;
}

/// Whether a line that is narrower than the table may be dropped above one that has no header.
bool is_bare_title(const SampledLine& line, bool above_gap, const Dialect& dialect) {
  if (dialect.ids) return line.profile.values == 0 && !starts_like_number(line.text);
  if (line.profile.value_comes_first) return false;
  if (above_gap)
    return dialect.separator == ' ' ? line.profile.values <= 1
                                    : line.profile.width == 1 && !starts_like_number(line.text);
  return line.profile.width == 1 && std::none_of(line.text.begin(), line.text.end(), is_digit);
}

std::size_t count_titles(Lines lines, Index width, const Dialect& dialect) {
  const auto is_data = [&](const SampledLine& line) { return line.profile.values > 0 && line.profile.width >= width; };
  const auto data = static_cast<std::size_t>(std::find_if(lines.begin(), lines.end(), is_data) - lines.begin());
  if (data == 0 || data == lines.size()) return 0;
  const SampledLine& above = lines[data - 1];
  const bool is_header = above.profile.width >= width && above.profile.filled >= width - 1 &&
                         !(lines[data].after_gap && above.profile.width > width);
  if (!is_header) {
    const auto bare = [&](const SampledLine& line) { return is_bare_title(line, lines[data].after_gap, dialect); };
    return std::all_of(lines.begin(), lines.begin() + data, bare) ? data : 0;
  }
  // Of two lines with a name for each column, either might be the header, unless a gap parts them.
  const auto is_title = [&](const SampledLine& line) {
    const bool full = line.profile.width >= width && line.profile.filled >= std::max<Index>(width - 1, 2);
    const bool prose = dialect.separator == ' ' && line.profile.width != width;
    return !line.profile.value_comes_first && (above.after_gap || prose || (!full && width > 1));
  };
  return std::all_of(lines.begin(), lines.begin() + data - 1, is_title) ? data - 1 : 0;
}

/// In `#,a,b` the mark is itself a name. In `# of rooms,area` it is part of one, if that name is wanted.
bool mark_starts_name(std::string_view comment, const Dialect& dialect, const std::vector<std::string>& wanted) {
  if (dialect.separator == ' ') return false;
  const std::size_t end = comment.find(dialect.separator);
  const std::string first = folded(to_utf8(trim(comment.substr(0, end))).value_or(""));
  return end == comment_mark(comment, dialect) ||
         std::ranges::any_of(wanted, [&](const std::string& name) { return folded(name) == first; });
}

std::vector<Cell> names_in_comment(std::string_view comment, const Dialect& dialect, const TextHints& hints) {
  if (comment.empty()) return {};
  if (!mark_starts_name(comment, dialect, hints.names)) comment.remove_prefix(comment_mark(comment, dialect));
  const LineProfile profile = profile_of(comment, dialect);
  if (profile.width != dialect.columns || profile.filled != profile.width || profile.values > 0) return {};
  try {
    std::vector<Cell> names = split_line(comment, dialect);
    names.resize(dialect.columns);
    return names;
  } catch (const CellError&) {
    return {};
  }
}

std::vector<SampledLine> sampled_lines(const TextSample& sample, const Dialect& dialect) {
  std::vector<SampledLine> lines;
  SampledLine next;
  for (LineCursor cursor{sample.text, dialect}; !cursor.done();) {
    next.offset = sample.offset + cursor.offset();
    next.number = sample.first_line + cursor.line_ends();
    next.text = cursor.take();
    const LineKind kind = kind_of(next.text, dialect);
    next.after_gap |= kind == LineKind::blank;
    if (kind == LineKind::comment) next.comment_above = next.text;
    if (kind != LineKind::row || (cursor.in_quote() && !sample.is_whole_file && !lines.empty())) continue;
    if (lines.size() < profiled_lines) next.profile = profile_of(next.text, dialect);
    lines.push_back(std::exchange(next, {}));
    if (lines.size() == std::size_t{1} << 16U) break;
  }
  return lines;
}

/// Reading starts at the first row, and so would pass over these.
void refuse_doubtful_comments(const TextSample& sample, const CsvHead& head) {
  LineCursor cursor{std::string_view{sample.text}.substr(0, head.offset - sample.offset), head.dialect};
  for (Index number = sample.first_line; !cursor.done(); number = sample.first_line + cursor.line_ends()) {
    if (kind_of(cursor.take(), head.dialect) != LineKind::doubtful) continue;
    fail(sample.file, ", line ", number, ", column 1: ", doubtful_line);
  }
}

}  // namespace

std::optional<CsvHead> head_of(const TextSample& sample, TextFormat format, const TextHints& hints) {
  CsvHead head{.dialect = dialect_of(sample, format, hints)};
  Dialect& dialect = head.dialect;
  const std::vector<SampledLine> all = sampled_lines(sample, dialect);
  if (all.empty()) return std::nullopt;
  const Index width = usual_width(all);
  const std::size_t titles = hints.text.skip_lines ? 0 : count_titles(all, width, dialect);
  const Lines lines = Lines{all}.subspan(titles);
  const SampledLine& first = lines.front();
  if (titles > 0 && width == 2 && first.profile.values > 0 && !first.after_gap && !dialect.ids) {
    fail(sample.file, ", line ", all[titles - 1].number, ": this may be a title, or the header of one column",
         dialect.separator == ',' ? " with decimal commas; give --decimal , or" : "; name both columns, or give",
         " --skip-lines ", first.number - 1);
  }

  head.offset = first.offset;
  head.first_line = first.number;
  head.sampled_rows = std::ssize(lines);
  for (const SampledLine& line : lines) {
    dialect.columns = std::max(dialect.columns, std::min(line.profile.width, first.profile.cells));
    head.first_recurs |= &line != &first && trim(line.text) == trim(first.text);
  }
  dialect.columns = std::max<Index>(dialect.columns, 1);
  dialect.text_comes_first = dialect.ids || !lines[lines.size() > 1 ? 1 : 0].profile.value_comes_first;
  try {
    head.first = split_line(first.text, dialect);
    head.first.resize(dialect.columns);
    if (lines.size() > 1) head.second = split_line(lines[1].text, dialect);
    if (head.second.size() > head.first.size()) head.second.resize(dialect.columns);
  } catch (const CellError& error) {
    // A broken second line is reported when the rows are read.
    if (head.first.empty()) {
      fail(sample.file, ", line ", head.first_line, ", column ", error.column() + 1, ": ", error.what());
    }
  }
  if (first.profile.values == 0) return head;
  if (dialect.columns > 1 && hints.header != HeaderLine::absent) {
    head.commented = names_in_comment(first.comment_above, dialect, hints);
  }
  if (dialect.columns > 1) refuse_doubtful_comments(sample, head);
  return head;
}

}  // namespace metamr::detail
