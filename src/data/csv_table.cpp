#include "data/csv_table.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/csv_head.hpp"
#include "data/line_index.hpp"

namespace metamr::detail {
namespace {

/// Whether the first line is one text, above a wider table or above the real header.
bool starts_with_title(const CsvHead& head) {
  if (head.first.size() == 1) return head.second.size() > 1 || head.ends_wide;
  const auto is_filled = [](const Cell& cell) { return !cell.text.empty(); };
  const auto is_number = [](const Cell& cell) { return parse_number(cell.text).has_value(); };
  return std::count_if(head.first.begin(), head.first.end(), is_filled) == 1 &&
         std::none_of(head.second.begin(), head.second.end(), is_number);
}

class CsvTable final : public Table {
 public:
  CsvTable(const Level& level, std::unique_ptr<InputFile> file, const HeaderHints& hints)
      : file_(std::move(file)), shape_{.file = file_->name()} {
    const CsvHead head = read_csv_head(*file_);
    dialect_ = head.dialect;
    first_line_ = head.first_line;
    blocks_ = index_lines(level, *file_, head.start, dialect_.newline);
    const Index lines = blocks_.back().rows.end();
    header_rows_ = has_header(shape_.file, head, lines, hints) ? 1 : 0;
    shape_.rows = lines - header_rows_;
    shape_.columns = std::ssize(head.first);
    if (shape_.rows == 0) fail(shape_.file, ": the file has a header but no rows; check the step that wrote it");
    if (header_rows_ > 0) adopt_names(head);
  }

  const TableShape& shape() const override { return shape_; }

  void read(Extent rows, int threads, RowSink& sink) override {
    if (rows.count == 0) return;
    const Extent wanted{rows.first + header_rows_, rows.count};
    const auto first = std::partition_point(blocks_.begin(), blocks_.end(),
                                            [&](const LineBlock& block) { return block.rows.end() < wanted.first; });
    std::vector<Extent> pieces;
    for (auto block = first; block != blocks_.end() && block->rows.first < wanted.end(); ++block) {
      pieces.push_back(block->bytes);
    }
    file_->visit(pieces, threads, [&](int thread, Index piece, std::string_view text) {
      parse_block(first[piece], text, wanted, thread, sink);
    });
  }

 private:
  /// A thread's memory for one row.
  struct Parsed {
    std::vector<double> numbers;
    Cell label{};
    Cell other{};
  };

  void adopt_names(const CsvHead& head) {
    if (starts_with_title(head)) {
      fail(shape_.file, ", line ", first_line_,
           ": this looks like a title or a comment; remove what is above the table");
    }
    for (const Cell& cell : head.first) {
      if (!is_utf8(cell.text)) {
        fail(shape_.file, ", line ", first_line_, ", column ", shape_.names.size() + 1, ": the name ",
             excerpt(cell.text), " is not UTF-8; save the file as UTF-8");
      }
      shape_.names.push_back(cell.text);
    }
  }

  void parse_block(const LineBlock& block, std::string_view text, Extent wanted, int thread, RowSink& sink) const {
    const std::span<const CellUse> uses = sink.uses();
    Parsed parsed{std::vector<double>(uses.size())};
    Index row = block.rows.first;
    for (Index number = block.first_line; !text.empty() && row < wanted.end(); ++number) {
      const std::string_view line = take_line(text, dialect_.newline);
      if (line.empty()) {
        if (shape_.columns == 1 && row >= wanted.first && row > header_rows_) {
          fail(place(number, 0), ": the cell is empty; fill it in, or remove the line");
        }
        continue;
      }
      try {
        if (row >= wanted.first) {
          parse_row(line, uses, parsed);
          sink.put(thread, row - header_rows_, parsed.numbers.data(), parsed.label.text);
        }
      } catch (const CellError& error) {
        fail(place(number, error.column()), ": ", error.what());
      }
      ++row;
    }
    if (row != std::min(block.rows.end(), wanted.end())) {
      fail(shape_.file, ": the file changed while it was read; wait until it has been written");
    }
  }

  void parse_row(std::string_view line, std::span<const CellUse> uses, Parsed& parsed) const {
    CellCursor cursor{line, dialect_};
    for (Index column = 0; column < shape_.columns; ++column) {
      if (cursor.done()) check_width(line);
      const CellUse use = uses[column];
      if (use == CellUse::number && cursor.take_number(parsed.numbers[column])) continue;
      Cell& cell = use == CellUse::label ? parsed.label : parsed.other;
      cursor.take(cell);
      if (use == CellUse::skip || (use == CellUse::label && !cell.text.empty())) continue;
      const auto number = parse_number(cell.text);
      if (!number || !std::isfinite(*number)) {
        check_width(line);  // a wrong count of cells is the likelier cause
        throw CellError{column, complaint(cell.text, column)};
      }
      parsed.numbers[column] = *number;
    }
    if (!cursor.done()) check_width(line);
  }

  void check_width(std::string_view line) const {
    const Index cells = std::ssize(split_line(line, dialect_));
    if (cells == shape_.columns) return;
    const char* remedy = cells > shape_.columns ? "remove the extra cells, or quote text that holds a comma"
                                                : "complete or remove the line, and check that the file is not cut off";
    if (line.starts_with('#')) remedy = "remove the comment";
    throw CellError{std::min(cells, shape_.columns),
                    text("the line has ", cells, cells == 1 ? " cell" : " cells", ", but line ", first_line_, " has ",
                         shape_.columns, "; ", remedy)};
  }

  std::string complaint(const std::string& cell, Index column) const {
    const bool named = !shape_.names.empty() && !shape_.names[column].empty();
    const std::string or_ignore = text(", or leave the column out with --ignore ",
                                       named ? excerpt(shape_.names[column]) : text(column, " (counted from 0)"));
    if (cell.empty()) return "the cell is empty; fill it in, remove the line" + or_ignore;
    if (marks_missing(cell)) return excerpt(cell) + " marks a missing value; fill it in, remove the line" + or_ignore;
    if (parse_number(cell)) return excerpt(cell) + " is not a finite f64 number; correct it, or remove the line";
    if (named && cell == shape_.names[column]) return "the header is repeated here; remove the line";
    return excerpt(cell) + " is not a number; write it like -1234.5, use --one-hot if it is a class label for linreg" +
           or_ignore;
  }

  std::string place(Index line, Index column) const {
    const bool named = column < std::ssize(shape_.names) && !shape_.names[column].empty();
    return text(shape_.file, ", line ", line, ", column ", column + 1,
                named ? " (" + excerpt(shape_.names[column]) + ")" : "");
  }

  std::unique_ptr<InputFile> file_;
  TableShape shape_;
  Dialect dialect_;
  std::vector<LineBlock> blocks_;
  Index first_line_ = 0;
  Index header_rows_ = 0;
};

}  // namespace

std::unique_ptr<Table> open_csv(const Level& level, std::unique_ptr<InputFile> file, const HeaderHints& hints) {
  return std::make_unique<CsvTable>(level, std::move(file), hints);
}

}  // namespace metamr::detail
