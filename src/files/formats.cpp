#include "files/formats.hpp"

#include <algorithm>
#include <optional>

#include "files/arrays/array_table.hpp"
#include "files/text/encoding.hpp"
#include "metamr/core/collectives.hpp"

namespace metamr {
namespace detail {
namespace {

void check_text_options(const TextOptions& text) {
  const auto is_mark = [](char c) { return c == '\t' || (c >= ' ' && c <= '~' && !is_digit(c)); };
  const auto among = [](char c, std::string_view set) { return set.find(c) != std::string_view::npos; };
  if (text.delimiter && (!is_mark(*text.delimiter) || among(*text.delimiter, "\".+-eE"))) {
    fail("--delimiter cannot be a quote, a line end, or part of a number");
  }
  if (text.decimal && !among(*text.decimal, ".,")) fail("--decimal must be a point or a comma");
  if (text.comment.value_or(0) != 0 && (!is_mark(*text.comment) || among(*text.comment, "\".+- \t"))) {
    fail("--comment cannot be a quote, a blank, or the start of a number");
  }
  if (text.skip_lines.value_or(0) < 0) fail("--skip-lines cannot be negative");
  if (text.index_base.value_or(0) != 0 && text.index_base != 1) fail("--index-base must be 0 or 1");
  if (text.features && (*text.features < 1 || *text.features > most_sparse_columns)) {
    fail("--features must be from 1 to ", most_sparse_columns);
  }
}

/// The layout of a binary file, or nothing for text.
std::optional<ArrayLayout> recognise(InputFile& file) {
  const std::string start = file.peek({0, 512});
  if (is_array(start)) return read_array_header(file);
  refuse_binary(file.name(), start);
  return std::nullopt;
}

TextSample sample_of_table(InputFile& file, const TextOptions& options) {
  TextSample sample = read_sample(file, options);
  refuse_foreign_text(sample, options);
  return sample;
}

bool repeats_names(const CsvHead& head, const std::vector<std::string>& names) {
  return std::ranges::equal(head.first, names, [](const Cell& cell, const std::string& name) {
    return name_key(to_utf8(cell.text).value_or("")) == name_key(name);
  });
}

/// Collective. The tables of text files with these heads, in their order.
std::vector<std::unique_ptr<Table>> open_texts(const Level& level, std::vector<TextPart> parts,
                                               const std::vector<CsvHead>& heads, TextHints hints) {
  index_lines(level, parts);
  Index spare_lines = -hints.label_rows;
  for (const TextPart& part : parts) spare_lines += part.rows();
  std::vector<std::unique_ptr<Table>> tables;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const CsvHead& head = heads[i];
    const Index lines = parts[i].rows();
    if (hints.label_rows >= 0) hints.label_rows = std::max<Index>(0, lines - (i == 0 && spare_lines != 0 ? 1 : 0));
    const bool header = (i > 0 && repeats_names(head, tables.front()->shape().names)) ||
                        (head.commented.empty() && has_header(parts[i].file->name(), head, lines, hints));
    tables.push_back(open_csv(std::move(parts[i]), head, header, hints));
    // A file that was split has its header in the first part only.
    if (hints.header == HeaderLine::present) hints.header = HeaderLine::detect;
    hints.continues_table |= header || lines > 1;
  }
  return tables;
}

}  // namespace

InputFiles open_parts(const Level& level, const Files& files, const TextOptions& options, const Progress& progress) {
  check_text_options(options);
  InputFiles parts;
  std::vector<Index> mine;
  level.together([&] {
    if (files.empty()) fail("no file is named; give the path of the data");
    for (const std::filesystem::path& path : files.parts()) {
      auto part = std::make_unique<InputFile>(path, progress);
      const std::string start = part->peek({0, 512});
      if (!is_array(start)) decode_as_text(*part, start, options.encoding);
      if (part->peek({0, 1}).empty()) continue;
      part->close();
      mine.push_back(part->fingerprint());
      parts.push_back(std::move(part));
    }
    if (parts.empty()) fail(files.name(), ": the file is empty; check the step that wrote it");
  });
  level.together([&] {
    std::vector<Index> first = mine;
    broadcast(level, first);
    if (first == mine) return;
    const Index odd = std::ranges::mismatch(mine, first).in1 - mine.begin();
    fail(first.size() == mine.size() ? parts[odd]->name() : files.name(),
         ": this rank's file differs from rank 0's; every rank needs the same whole file");
  });
  return parts;
}

bool holds_libsvm(const InputFiles& parts, const LoadOptions& options) {
  for (const auto& part : parts) {
    const TextFormat format =
        recognise(*part) ? TextFormat::delimited : format_of(sample_of_table(*part, options.text), options.text);
    part->close();
    if (format != TextFormat::detect) return format == TextFormat::libsvm;
  }
  return options.like && options.like->libsvm && options.like->libsvm->features > 1;
}

std::unique_ptr<Table> open_table(const Level& level, const std::string& name, InputFiles parts, TextHints hints) {
  std::vector<std::unique_ptr<Table>> tables;  // null for text, which is indexed all at once
  std::vector<TextPart> texts;
  std::vector<CsvHead> heads;
  TextFormat format = TextFormat::detect;
  for (auto& part : parts) {
    if (const auto layout = recognise(*part)) {
      tables.push_back(open_array(level, std::move(part), *layout));
      continue;
    }
    const TextSample sample = sample_of_table(*part, hints.text);
    part->close();
    // A short part may show less than the first did.
    if (format == TextFormat::detect) format = format_of(sample, hints.text);
    auto head = head_of(sample, format, hints);
    if (!head) continue;
    if (hints.decimal == 0) hints.decimal = head->dialect.decimal;
    tables.emplace_back();
    texts.push_back({std::move(part), head->dialect, head->offset, head->first_line});
    heads.push_back(*std::move(head));
  }
  if (tables.empty())
    fail(name, ": the file is empty but for blank, skipped and comment lines; check the step that wrote it");
  auto next = tables.begin();
  for (auto& text : open_texts(level, std::move(texts), heads, std::move(hints))) {
    *(next = std::find(next, tables.end(), nullptr)) = std::move(text);
  }
  auto table = join_tables(name, std::move(tables));
  if (table->shape().rows == 0) fail(name, ": the file has a header but no rows; check the step that wrote it");
  return table;
}

}  // namespace detail

Dtype natural_dtype(const Level& level, const Files& files, const LoadOptions& options) {
  return level.together([&] {
    for (const auto& part : detail::open_parts(level, files, options.text, {options.on_progress})) {
      const auto layout = detail::recognise(*part);
      part->close();
      if (!layout || layout->element.bytes > (layout->element.kind == 'f' ? 4 : 1)) return Dtype::f64;
    }
    return Dtype::f32;
  });
}

bool is_sparse(const Level& level, const Files& files, const LoadOptions& options) {
  return level.together([&] {
    return detail::holds_libsvm(detail::open_parts(level, files, options.text, {options.on_progress}), options);
  });
}

}  // namespace metamr
