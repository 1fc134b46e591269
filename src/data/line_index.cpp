#include "data/line_index.hpp"

#include <algorithm>

#include "data/cells.hpp"
#include "metamr/core/collectives.hpp"

namespace metamr::detail {
namespace {

/// What can be said of a piece of text that may begin and end within a line.
struct Scan {
  Index bytes = 0;
  Index newlines = 0;
  Index whole_bytes = 0;   ///< up to and with the last newline
  Index inner_rows = 0;    ///< between the first newline and the last
  bool head_text = false;  ///< whether anything but blanks comes before the first newline
  bool tail_text = false;  ///< the same after the last newline, or in all of a piece without one
};

Scan scan(std::string_view piece, char newline) {
  Scan found{.bytes = std::ssize(piece)};
  std::size_t start = 0;
  for (auto end = piece.find(newline); end != std::string_view::npos; end = piece.find(newline, start)) {
    const bool has_text = !trim(piece.substr(start, end - start)).empty();
    if (found.newlines++ == 0) {
      found.head_text = has_text;
    } else if (has_text) {
      ++found.inner_rows;
    }
    start = end + 1;
  }
  found.whole_bytes = static_cast<Index>(start);
  found.tail_text = !trim(piece.substr(start)).empty();
  return found;
}

std::vector<Scan> scan_share(const Level& level, InputFile& file, Index start, char newline) {
  std::vector<Scan> scans;
  if (!file.seekable()) {
    for (Index offset = start; level.rank() == 0; offset += piece_bytes) {
      scans.push_back(scan(file.peek({offset, piece_bytes}), newline));
      if (scans.back().bytes < piece_bytes) break;
    }
    return scans;
  }
  const Extent share = even_share(divide_up(file.size() - start, piece_bytes), level.rank(), level.ranks());
  std::vector<Extent> pieces;
  for (Index piece = share.first; piece < share.end(); ++piece) {
    const Index offset = start + piece * piece_bytes;
    pieces.push_back({offset, std::min(piece_bytes, file.size() - offset)});
  }
  scans.resize(pieces.size());
  file.visit(pieces, reader_threads(level),
             [&](int /*thread*/, Index piece, std::string_view bytes) { scans[piece] = scan(bytes, newline); });
  return scans;
}

std::vector<Scan> gather(const Level& level, const std::vector<Scan>& mine) {
  const Placement place = place_in_order(level, std::ssize(mine));
  std::vector<Scan> all(place.total);
  std::copy(mine.begin(), mine.end(), all.begin() + place.first);
  merge_bytes(level, all.data(), place.total * Index{sizeof(Scan)});
  return all;
}

}  // namespace

void fail_on_long_line(const std::string& file, Index line) {
  fail(file, ", line ", line, ": the line is longer than ", longest_line >> 20, " MiB; check the file's line ends");
}

std::vector<LineBlock> index_lines(const Level& level, InputFile& file, Index start, char newline) {
  std::vector<LineBlock> blocks;
  LineBlock open{.bytes = {start, 0}, .rows = {}};  // the line that earlier pieces have begun
  for (const Scan& piece : gather(level, scan_share(level, file, start, newline))) {
    if (piece.newlines > 0) {
      open.bytes.count += piece.whole_bytes;
      open.rows.count = (open.rows.count > 0 || piece.head_text ? 1 : 0) + piece.inner_rows;
      blocks.push_back(open);
      open = {{open.bytes.end(), 0}, {open.rows.end(), 0}, open.first_line + piece.newlines};
    }
    open.bytes.count += piece.bytes - piece.whole_bytes;
    if (piece.tail_text) open.rows.count = 1;
    if (open.bytes.count > longest_line) fail_on_long_line(file.name(), open.first_line);
  }
  blocks.push_back(open);
  return blocks;
}

}  // namespace metamr::detail
