#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "files/io/input_file.hpp"
#include "files/table/table.hpp"
#include "files/text/lines.hpp"
#include "metamr/core/level.hpp"

namespace metamr::detail {

[[noreturn]] void fail_on_long_line(const std::string& file, Index line);
[[noreturn]] void fail_on_change(const std::string& file);

/// A run of whole lines of a text file.
struct LineBlock {
  Extent bytes;
  Extent rows;  ///< the lines that count as rows, from 0
  Index first_line = 1;
  Index colons = 0;  ///< counted only where `TextPart::counts_colons` is set
};

/// The lines of a file from some point on.
struct TextPart {
  std::shared_ptr<InputFile> file;
  Dialect dialect;
  Index offset = 0;
  Index first_line = 1;
  bool counts_colons = false;
  Index all_rows = 0;
  bool has_all_blocks = true;  ///< on all ranks, or on none
  std::shared_ptr<std::vector<LineBlock>> blocks = std::make_shared<std::vector<LineBlock>>();  ///< copies share them

  Index rows() const { return all_rows; }

  /// The blocks that hold these rows, and any blank lines just above them. Throws unless they were fetched.
  std::span<const LineBlock> blocks_of(Extent wanted) const;

  /// Local. Reads those blocks on threads; `visit` gets the thread's number, a block and its text.
  void visit(Extent wanted, int threads,
             const std::function<void(int, const LineBlock&, std::string_view)>& visit) const;

  /// Calls `take(row, line_number, line, kind)` for a block's wanted rows, and for the other lines above each of them.
  template <class Take>
  void for_lines(const LineBlock& block, std::string_view text, Extent wanted, const Take& take) const {
    Index row = block.rows.first;
    for (LineCursor cursor{text, dialect}; !cursor.done() && row < wanted.end();) {
      const Index number = block.first_line + cursor.line_ends();
      const std::string_view line = cursor.take();
      const LineKind kind = kind_of(line, dialect);
      if (row >= wanted.first) take(row, number, line, kind);
      row += counts_as_row(kind) ? 1 : 0;
    }
    if (row != std::min(block.rows.end(), wanted.end())) fail_on_change(file->name());
  }
};

/// Collective, within a guard. Counts the parts' rows, and cuts them into blocks that any rank or thread can parse, the
/// same at any count of either. Ranks and threads share out the pieces of seekable files, and the other files whole.
/// A rank may be left with only the blocks that it has cut.
void index_lines(const Level& level, std::span<TextPart> parts);

/// Collective, within a guard, and once after `index_lines`. Gives this rank the blocks of its reads, which are
/// adjacent and in order.
void fetch_blocks(const Level& level, std::span<TextPart> parts, const std::vector<PartRead>& reads);

}  // namespace metamr::detail
