#pragma once

#include <algorithm>
#include <charconv>
#include <string>
#include <string_view>
#include <vector>

#include "data/cells.hpp"
#include "metamr/core/config.hpp"

namespace metamr::detail {

/// How a text file is written.
struct Dialect {
  char separator = ',';
  char newline = '\n';  ///< a carriage return before it counts as a blank
};

/// Takes the first line off `text`, and returns it trimmed.
inline std::string_view take_line(std::string_view& text, char newline) {
  const std::string_view line = text.substr(0, text.find(newline));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return trim(line);
}

struct Cell {
  std::string text;  ///< trimmed, and with its quoting undone
  bool quoted = false;
};

/// Walks over the cells of one line.
class CellCursor {
 public:
  CellCursor(std::string_view line, const Dialect& dialect) : rest_(line), separator_(dialect.separator) {}

  bool done() const { return done_; }

  /// The fast path: takes the next cell only if it is a bare number.
  bool take_number(double& number) {
    const char* const last = rest_.data() + rest_.size();
    const auto [end, error] = std::from_chars(rest_.data(), last, number);
    if (error != std::errc{} || (end != last && *end != separator_)) return false;
    advance(static_cast<std::size_t>(end - rest_.data()));
    return true;
  }

  /// Takes the next cell. Throws CellError for bad quoting.
  void take(Cell& cell);

 private:
  /// Steps over a cell of this length and the separator after it.
  void advance(std::size_t length) {
    done_ = length >= rest_.size();
    rest_.remove_prefix(done_ ? rest_.size() : length + 1);
    ++column_;
  }

  std::string_view rest_;
  char separator_;
  Index column_ = 0;
  bool done_ = false;
};

/// Throws CellError for bad quoting or too many cells.
std::vector<Cell> split_line(std::string_view line, const Dialect& dialect);

}  // namespace metamr::detail
