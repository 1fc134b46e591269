#include "data/csv_line.hpp"

#include "data/table.hpp"

namespace metamr::detail {

void CellCursor::take(Cell& cell) {
  const std::string_view bare = rest_.substr(0, rest_.find(separator_));
  cell.quoted = trim(bare).starts_with('"');
  if (!cell.quoted) {
    cell.text = trim(bare);
    advance(bare.size());
    return;
  }
  cell.text.clear();
  std::size_t position = rest_.find('"') + 1;
  for (;;) {
    const std::size_t quote = rest_.find('"', position);
    if (quote == std::string_view::npos) {
      throw CellError{column_, "the quote does not close on this line; close it, or remove the cell's line break"};
    }
    cell.text += rest_.substr(position, quote - position);
    position = quote + 1;
    if (!rest_.substr(position).starts_with('"')) break;
    cell.text += rest_[position++];
  }
  const std::size_t end = std::min(rest_.find(separator_, position), rest_.size());
  const std::string_view after = trim(rest_.substr(position, end - position));
  if (!after.empty()) {
    throw CellError{column_, excerpt(after) +
                                 " follows the closing quote; put commas between cells, and double a quote within one"};
  }
  cell.text = std::string{trim(cell.text)};
  advance(end);
}

std::vector<Cell> split_line(std::string_view line, const Dialect& dialect) {
  std::vector<Cell> cells;
  for (CellCursor cursor{line, dialect}; !cursor.done();) {
    if (std::ssize(cells) == most_columns) {
      throw CellError{most_columns, text("a row may have at most ", most_columns, " cells; check the line ends")};
    }
    cursor.take(cells.emplace_back());
  }
  return cells;
}

}  // namespace metamr::detail
