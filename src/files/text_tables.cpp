#include "files/text_tables.hpp"

#include <algorithm>
#include <utility>

#include "files/text/encoding.hpp"

namespace metamr::detail {
namespace {

bool repeats_names(const CsvHead& head, const std::vector<std::string>& names) {
  return std::ranges::equal(head.first, names, [](const Cell& cell, const std::string& name) {
    return name_key(to_utf8(cell.text).value_or("")) == name_key(name);
  });
}

/// What counting a part's lines takes.
struct TableStart {
  bool exists = false;
  Dialect dialect{};
  Index offset = 0;
  Index first_line = 0;
};

}  // namespace

TextTables::TextTables(Parts& parts, TextHints hints)
    : parts_(parts), hints_(std::move(hints)), heads_(parts.mine().count), place_(parts.size(), -1) {
  bool has_text = false;
  for (Index part = 0; part < parts.size(); ++part) has_text |= parts.is_text(part);
  if (!has_text) return;
  find_heads();
  count_lines();
  if (texts_.size() > 1) settle_headers();
}

/// A short part may show less of its format and its decimal mark than an earlier one did.
std::optional<CsvHead> TextTables::head_from(Index part, const TextSample& sample) const {
  TextHints hints = hints_;
  if (part > decimal_.part) hints.decimal = decimal_.value;
  return head_of(sample, part > format_.part ? format_.value : format_of(sample, hints.text), hints);
}

void TextTables::find_heads() {
  parts_.sample_mine();
  const bool has_several = parts_.size() > 1;
  if (has_several) {
    format_ = parts_.first<TextFormat>([&](Index part) {
      const TextFormat shown = parts_.is_text(part) ? format_of(parts_.sample(part), hints_.text) : TextFormat::detect;
      return shown != TextFormat::detect ? std::optional{shown} : std::nullopt;
    });
  }
  if (has_several && hints_.decimal == 0) {
    decimal_ = parts_.first<char>([&](Index part) {
      std::optional<CsvHead>& head = own_head(part);
      if (parts_.is_text(part)) head = head_from(part, parts_.sample(part));
      return head && head->dialect.decimal != 0 ? std::optional{head->dialect.decimal} : std::nullopt;
    });
  }
  for (Index part = parts_.mine().first; part < parts_.mine().end(); ++part) {
    if (!parts_.is_text(part) || (own_head(part) && part <= decimal_.part)) continue;
    parts_.file(part)->progress()();
    own_head(part) = head_from(part, parts_.sample(part));
  }
  parts_.drop_samples();
}

void TextTables::count_lines() {
  const std::vector<TableStart> starts = parts_.gather([&](Index part) {
    const std::optional<CsvHead>& head = own_head(part);
    return head ? TableStart{true, head->dialect, head->offset, head->first_line} : TableStart{};
  });
  for (Index part = 0; part < parts_.size(); ++part) {
    const TableStart& start = starts[part];
    if (!start.exists) continue;
    place_[part] = std::ssize(texts_);
    texts_.push_back({parts_.file(part), start.dialect, start.offset, start.first_line});
  }
  index_lines(parts_.level(), texts_);
  spare_lines_ = -hints_.label_rows;
  for (const TextPart& text : texts_) spare_lines_ += text.rows();
}

void TextTables::settle_headers() {
  const Index first = std::ranges::find(place_, 0) - place_.begin();
  if (parts_.is_mine(first)) {
    const CsvHead& head = *own_head(first);
    first_names_ = open_csv(texts_.front(), head, starts_with_header(first, head), hints_for(first))->shape().names;
  }
  broadcast_texts(parts_.level(), first_names_, parts_.surveyor(first));
  shows_header_ = parts_
                      .first<bool>([&](Index part) {
                        const bool shows = has_table(part) && (texts_[place_[part]].rows() > 1 ||
                                                               starts_with_header(part, *own_head(part)));
                        return shows ? std::optional{true} : std::nullopt;
                      })
                      .part;
}

TextHints TextTables::hints_for(Index part) const {
  const bool is_first = place_[part] == 0;
  TextHints hints = hints_;
  if (hints.label_rows >= 0) {
    hints.label_rows = std::max<Index>(0, texts_[place_[part]].rows() - (is_first && spare_lines_ != 0 ? 1 : 0));
  }
  // A file that was split has its header in the first part only.
  if (!is_first && hints.header == HeaderLine::present) hints.header = HeaderLine::detect;
  hints.continues_table = part > shows_header_;
  return hints;
}

bool TextTables::starts_with_header(Index part, const CsvHead& head) const {
  const TextPart& text = texts_[place_[part]];
  return (place_[part] > 0 && repeats_names(head, first_names_)) ||
         (head.commented.empty() && has_header(text.file->name(), head, text.rows(), hints_for(part)));
}

void TextTables::locate(const std::vector<PartRead>& reads) {
  std::vector<PartRead> lines;
  for (const PartRead& read : reads) {
    // A header takes a line, and only those who open a part know whether it has one.
    if (has_table(read.part))
      lines.push_back({.part = place_[read.part], .rows = {read.rows.first, read.rows.count + 1}});
  }
  fetch_blocks(parts_.level(), texts_, lines);
}

std::unique_ptr<Table> TextTables::open(Index part) {
  const std::optional<CsvHead> head =
      parts_.is_mine(part) ? std::exchange(own_head(part), {}) : head_from(part, parts_.read_sample(part));
  if (!head) fail_on_change(parts_.file(part)->name());
  const bool header = starts_with_header(part, *head);
  return open_csv(texts_[place_[part]], *head, header, hints_for(part));
}

}  // namespace metamr::detail
