#include "files/text/text_sample.hpp"

#include <algorithm>

#include "files/table/limits.hpp"
#include "files/text/cell_cursor.hpp"
#include "files/text/line_index.hpp"
#include "metamr/core/error.hpp"

namespace metamr::detail {
namespace {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
constexpr Index first_sample_bytes = piece_bytes / 16;

/// A sample grows until it has this many rows, or two if they are long.
constexpr Index wanted_rows = 8;
constexpr Index long_rows_bytes = Index{1} << 20;

/// Nothing if the bytes are too few.
std::optional<TextSample> sample_of(TextSample sample, std::string_view bytes, const TextOptions& options) {
  while (bytes.substr(sample.offset).starts_with(byte_order_mark)) sample.offset += std::ssize(byte_order_mark);
  bytes.remove_prefix(sample.offset);
  const Index unended = sample.is_whole_file ? 0 : std::ssize(bytes) - static_cast<Index>(whole_lines(bytes));
  bytes.remove_suffix(unended);

  const Dialect plain{.quotes = false, .comment = comment_of(bytes, options)};
  Index start = 0;
  Index rows = 0;
  LineCursor cursor{bytes, plain};
  for (Index number = 1; !cursor.done(); ++number) {
    const std::string_view line = cursor.take();
    if (std::ssize(line) > longest_line) fail_on_long_line(sample.file, number);
    const std::string_view bare = line.starts_with('"') ? line.substr(1, 5) : line;
    const bool declares = number == sample.first_line && bare.size() == 5 && folded(bare).starts_with("sep=");
    if (declares) sample.declared_separator = bare[4];
    if (declares || number <= options.skip_lines.value_or(0)) {
      start = cursor.offset();
      sample.first_line = number + 1;
    } else if (kind_of(line, plain) == LineKind::row) {
      ++rows;
    }
  }
  if (unended > longest_line) fail_on_long_line(sample.file, cursor.line_ends() + 1);
  if (!sample.is_whole_file && rows < (std::ssize(bytes) > long_rows_bytes ? 2 : wanted_rows)) return std::nullopt;
  sample.offset += start;
  sample.text = bytes.substr(start);
  return sample;
}

bool is_lone_number(std::string_view row) { return parse_number(trim(row.substr(0, row.find('#')))).has_value(); }

/// Such as `3:0.5` or `qid:7`.
bool is_pair(std::string_view word) {
  const auto colon = word.find(':');
  return colon != std::string_view::npos && (parse_index(word.substr(0, colon)) || word.starts_with("qid:")) &&
         parse_number(word.substr(colon + 1));
}

bool looks_like_libsvm(std::string_view line) {
  CellCursor cursor{line.substr(0, line.find('#')), {.separator = ' ', .quotes = false}};
  Cell label;
  Cell word;
  cursor.take(label);
  Index pairs = is_pair(label.text) ? 1 : 0;
  for (int i = 0; i < 3 && !cursor.done(); ++i) {
    cursor.take(word);
    pairs += is_pair(word.text) ? 1 : 0;
  }
  return pairs > 1 || (pairs == 1 && (parse_number(label.text) || is_pair(label.text)));
}

/// The values of an id, one tab, and several cells that are mostly numbers; otherwise nothing.
std::string_view values_of_record(std::string_view line) {
  line = trim(line);
  if (std::count(line.begin(), line.end(), '\t') != 1) return {};
  const std::string_view id = line.substr(0, line.find('\t'));
  if (id.ends_with(',') || id.ends_with(';') || (is_number(id) && !parse_number(id))) return {};
  const LineProfile profile = profile_of(line, {.quotes = false, .ids = true});
  return profile.width > 1 && 2 * profile.values >= profile.width ? line.substr(id.size() + 1) : std::string_view{};
}

/// Such as `1,5`, `1.234,5` or `1,234.5`.
bool may_be_one_number(std::string_view values) {
  for (std::size_t mark = values.find_first_of(".,");
       mark < values.size() && may_group_thousands(values.substr(0, mark + 4)); mark = values.find_first_of(".,")) {
    values.remove_prefix(mark + 1);
  }
  return is_number(values);
}

}  // namespace

std::vector<std::string_view> voters(std::string_view text, const Dialect& dialect,
                                     bool (*abstains)(std::string_view)) {
  constexpr std::size_t most = 200;
  std::vector<std::string_view> rows;
  for (LineCursor cursor{text, dialect}; !cursor.done() && rows.size() < most;) {
    const std::string_view line = cursor.take();
    if (kind_of(line, dialect) == LineKind::row && (abstains == nullptr || !abstains(line))) rows.push_back(line);
  }
  return rows;
}

std::optional<char> comment_of(std::string_view text, const TextOptions& options) {
  if (options.comment) return options.comment;
  const Dialect plain{.quotes = false};
  Index lead = 0;
  bool last_is_marked = false;
  for (LineCursor cursor{text, plain}; !cursor.done();) {
    const std::string_view line = trim(cursor.take());
    if (line.empty()) continue;
    const std::size_t mark = comment_mark(line, plain);
    last_is_marked = mark > 0 && mark < line.size() && line[mark] != ' ' && line[mark] != line[0];
    lead += last_is_marked ? 1 : -1;
  }
  return last_is_marked && lead > 0 ? std::optional{'\0'} : std::nullopt;
}

TextSample read_sample(InputFile& file, const TextOptions& options) {
  for (Index size = first_sample_bytes; size <= longest_head; size *= 2) {
    const std::string bytes = file.peek({0, size});
    const TextSample start{.file = file.name(), .is_whole_file = std::ssize(bytes) < size};
    if (auto sample = sample_of(start, bytes, options)) return *std::move(sample);
  }
  fail(file.name(), ": no table starts within the first ", longest_head >> 20, " MiB; remove what is above it");
}

TextFormat format_of(const TextSample& sample, const TextOptions& options) {
  if (options.format != TextFormat::detect) return options.format;
  if (options.delimiter || sample.declared_separator != 0) return TextFormat::delimited;
  Index lines = 0;
  Index sparse = 0;
  Index records = 0;
  Index plain_pairs = 0;  // whose values might be one number
  Index tabbed_text = 0;
  for (const std::string_view row :
       voters(sample.text, {.quotes = false, .comment = comment_of(sample.text, options)}, is_lone_number)) {
    const std::string_view values = values_of_record(row);
    const bool tabbed = row.find('\t') != std::string_view::npos;
    if (!values.empty() || std::any_of(row.begin(), row.end(), is_digit)) ++lines;
    if (values.empty() && tabbed && row.find_first_of(":,") == std::string_view::npos) ++tabbed_text;
    sparse += looks_like_libsvm(row) ? 1 : 0;
    records += values.empty() ? 0 : 1;
    plain_pairs += may_be_one_number(values) ? 1 : 0;
  }
  const auto doubt = [&](const char* other, const char* option) {
    fail(sample.file, ", line ", sample.first_line, ": the lines may be ids with two values, or ", other,
         "; say which with --format records or ", option);
  };
  if (sparse > 0 && 2 * sparse >= lines && sparse >= records) {
    if (records == lines) doubt("LIBSVM", "--format libsvm");
    return TextFormat::libsvm;
  }
  if (records == 0 || 2 * records < lines) return lines == 0 ? TextFormat::detect : TextFormat::delimited;
  if (plain_pairs < records || options.decimal == '.') return TextFormat::records;
  if (tabbed_text == 0 && !options.decimal) doubt("two columns with a decimal comma", "--decimal ,");
  return TextFormat::delimited;
}

}  // namespace metamr::detail
