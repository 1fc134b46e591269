#include "files/text/line_index.hpp"

#include <algorithm>

#include "core/joiners.hpp"
#include "exchange/scan.hpp"
#include "files/table/limits.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/threads.hpp"

namespace metamr::detail {
namespace {

/// What is read beyond a piece, in the hope that its last line ends there.
constexpr Index overhang_bytes = piece_bytes / 64;

/// What unpacking costs beside scanning, for each stored byte.
constexpr Index unpacking_cost = 16;

/// Of a run of lines. Lines are counted from its start.
struct Scan {
  Index part = 0;
  Extent bytes{};
  Index line_ends = 0;
  Index rows = 0;
  Index colons = 0;
  Index rest_bytes = 0;  ///< of a row that began before, in a quoted cell
  Index rest_line_ends = 0;
  Index open_bytes = 0;  ///< of a last row whose quote does not close
  Index open_line = 0;
  bool too_long = false;  ///< of the line at `open_line`
};

Scan scan(const TextPart& part, Index number, Index offset, std::string_view text, bool in_quote) {
  Scan found{.part = number, .bytes = {offset, std::ssize(text)}};
  LineCursor cursor{text, part.dialect};
  if (in_quote) cursor.take(true);
  found.rest_bytes = cursor.offset();
  found.rest_line_ends = cursor.line_ends();
  Index start = 0;
  while (!cursor.done() && !found.too_long) {
    start = cursor.offset();
    found.open_line = cursor.line_ends();
    const std::string_view line = cursor.take();
    found.too_long = std::ssize(line) > longest_line;
    found.rows += counts_as_row(kind_of(line, part.dialect)) ? 1 : 0;
  }
  found.line_ends = cursor.line_ends();
  if (cursor.in_quote()) found.open_bytes = std::ssize(text) - start;
  if (part.counts_colons) found.colons = std::count(text.begin(), text.end(), ':');
  return found;
}

/// Where the first line after position `at` starts, or npos if the text does not show it.
std::size_t next_line(std::string_view text, std::size_t at) {
  const auto end = std::find_if(text.begin() + at, text.end(), [](char c) { return c == '\n' || c == '\r'; });
  if (end == text.end() || (*end == '\r' && end + 1 == text.end())) return std::string_view::npos;
  return end - text.begin() + (*end == '\r' && end[1] == '\n' ? 2 : 1);
}

/// A piece of a seekable file, or all of another.
struct Task {
  Index part = 0;
  Extent bytes;
  Index cost_before = 0;
};

class Scanner {
 public:
  Scanner(std::span<TextPart> parts, bool in_quote) : parts_(parts), in_quote_(in_quote) {}

  std::vector<Scan> run(std::span<const Task> tasks) {
    for (const Task& task : tasks) {
      InputFile& file = *parts_[task.part].file;
      file.seekable() ? scan_piece(task) : scan_stream(task.part);
      if (!file.seekable() || task.bytes.end() == file.size()) file.close();
    }
    return std::move(scans_);
  }

 private:
  /// Appends up to `count` bytes to the buffer, which starts at `offset`. Returns whether there were that many.
  bool extend(InputFile& file, Index offset, Index count) {
    if (buffer_.size() < held_ + count) buffer_.resize(held_ + count);
    const Index got = file.read_some(offset + static_cast<Index>(held_), std::span{buffer_}.subspan(held_, count));
    held_ += got;
    return got == count;
  }

  std::string_view held() const { return {buffer_.data(), held_}; }

  /// Takes the lines that start within the piece.
  void scan_piece(const Task& task) {
    const TextPart& part = parts_[task.part];
    const Index lead = task.bytes.first > part.offset ? 1 : 0;
    const Index offset = task.bytes.first - lead;
    const auto last = static_cast<std::size_t>(lead + task.bytes.count - 1);
    held_ = 0;
    bool more = extend(*part.file, offset, lead + task.bytes.count + overhang_bytes);
    if (held_ <= last) fail_on_change(part.file->name());
    const std::size_t start = lead > 0 ? next_line(held(), 0) : 0;
    if (start > last) return;
    while (more && next_line(held(), last) == std::string_view::npos && held_ - last <= longest_line + 1) {
      more = extend(*part.file, offset, std::min(static_cast<Index>(held_), longest_line / 4));
    }
    const std::string_view text = held().substr(0, next_line(held(), last)).substr(start);
    scans_.push_back(scan(part, task.part, offset + static_cast<Index>(start), text, in_quote_));
  }

  void scan_stream(Index number) {
    const TextPart& part = parts_[number];
    held_ = 0;
    bool more = true;
    for (Index offset = part.offset; more;) {
      more = extend(*part.file, offset, std::clamp(static_cast<Index>(held_), piece_bytes, longest_line / 4));
      const bool too_long = held_ - whole_lines(held()) > longest_line + 1;
      const std::string_view text = more && !too_long ? held().substr(0, whole_lines(held())) : held();
      if (text.empty()) continue;
      scans_.push_back(scan(part, number, offset, text, in_quote_));
      if (too_long) return;
      offset += std::ssize(text);
      held_ = std::copy(text.end(), held().end(), buffer_.begin()) - buffer_.begin();
    }
  }

  std::span<TextPart> parts_;
  bool in_quote_;
  std::string buffer_;
  std::size_t held_ = 0;
  std::vector<Scan> scans_;
};

/// Share number `share` of the tasks, by cost.
std::span<const Task> share_of(std::span<const Task> tasks, Index share, Index shares) {
  if (tasks.empty()) return tasks;
  const Index base = tasks.front().cost_before;
  const Extent costs = even_share(tasks.back().cost_before - base + 1, share, shares);
  const auto first_from = [&](Index cost) {
    return std::ranges::lower_bound(tasks, base + cost, {}, &Task::cost_before);
  };
  return {first_from(costs.first), first_from(costs.end())};
}

/// Local.
std::vector<Scan> scan_own_share(const Level& level, std::span<TextPart> parts, bool in_quote) {
  std::vector<Task> tasks;
  Index cost = 0;
  for (Index number = 0; number < std::ssize(parts); ++number) {
    const InputFile& file = *parts[number].file;
    if (!file.seekable()) {
      tasks.push_back({number, {}, cost});
      cost += unpacking_cost * file.stored_bytes();
    }
    for (Index at = parts[number].offset; file.seekable() && at < file.stored_bytes(); at += piece_bytes) {
      tasks.push_back({number, {at, std::min(piece_bytes, file.stored_bytes() - at)}, cost});
      cost += tasks.back().bytes.count;
    }
  }
  const std::span<const Task> mine = share_of(tasks, level.rank(), level.ranks());
  const auto threads = static_cast<int>(std::min<Index>(reader_threads(level.threads()), std::ssize(mine)));
  std::vector<std::vector<Scan>> found(threads);
  on_threads(threads, [&](int thread) {
    found[thread] = Scanner{parts, in_quote}.run(share_of(mine, thread, threads));
  });
  std::vector<Scan> own;
  for (const std::vector<Scan>& scans : found) own.insert(own.end(), scans.begin(), scans.end());
  return own;
}

/// Collective.
std::vector<Scan> gather_scans(const Level& level, const std::vector<Scan>& own) {
  const Placement place = place_in_order(level, std::ssize(own));
  std::vector<Scan> all(place.total);
  std::ranges::copy(own, all.begin() + place.first);
  merge_bytes(level, all.data(), place.total * Index{sizeof(Scan)});
  return all;
}

/// Some adjacent scans.
struct Stretch {
  Index scans = 0;
  bool is_plain = true;  ///< no line is too long, and none goes on in a quoted cell
  Index last_part = -1;
  Index rows = 0;  ///< in that part, as are the line ends
  Index line_ends = 0;
};

Stretch join_stretches(const Stretch& lower, const Stretch& higher) {
  Stretch both = higher.scans > 0 ? higher : lower;
  if (lower.last_part == higher.last_part) {
    both.rows = lower.rows + higher.rows;
    both.line_ends = lower.line_ends + higher.line_ends;
  }
  both.scans = lower.scans + higher.scans;
  both.is_plain = lower.is_plain && higher.is_plain;
  return both;
}

/// Adds the blocks of the scans that follow `before`, which is plain. Collective if they are not: they are then all.
void cut_blocks(const Level& level, std::span<TextPart> parts, const std::vector<Scan>& plain, Stretch before) {
  // A run that starts within a quoted cell reads differently. That is rare, so it is scanned for only when needed.
  std::vector<Scan> quoted;
  Index open_line = 0;
  Index open_bytes = 0;
  for (std::size_t i = 0; i < plain.size(); ++i) {
    const TextPart& part = parts[plain[i].part];
    if (plain[i].part != before.last_part) {
      before = {.last_part = plain[i].part};
      open_bytes = 0;
    }
    const Index line = part.first_line + before.line_ends;
    if (open_bytes > 0 && quoted.empty()) quoted = gather_scans(level, scan_own_share(level, parts, true));
    if (open_bytes > 0 && quoted.size() != plain.size()) fail_on_change(part.file->name());
    const Scan& run = open_bytes > 0 ? quoted[i] : plain[i];
    if (open_bytes + run.rest_bytes > longest_line) fail_on_long_line(part.file->name(), open_line);
    if (run.too_long) fail_on_long_line(part.file->name(), line + run.open_line);
    if (run.rest_bytes > 0) part.blocks->back().bytes.count += run.rest_bytes;
    if (run.rest_bytes < run.bytes.count) {
      const Extent bytes{run.bytes.first + run.rest_bytes, run.bytes.count - run.rest_bytes};
      part.blocks->push_back({bytes, {before.rows, run.rows}, line + run.rest_line_ends, run.colons});
      before.rows += run.rows;
      open_line = line + run.open_line;
      open_bytes = run.open_bytes;
    } else {
      open_bytes = run.open_bytes > 0 ? open_bytes + run.open_bytes : 0;
    }
    before.line_ends += run.line_ends;
  }
}

}  // namespace

void fail_on_long_line(const std::string& file, Index line) {
  fail(file, ", line ", line, ": the line is longer than ", longest_line >> 20,
       " MiB; check the file's line ends and quotes");
}

void fail_on_change(const std::string& file) {
  fail(file, ": the file changed while it was read; wait until it has been written");
}

void index_lines(const Level& level, std::span<TextPart> parts) {
  const std::vector<Scan> own = scan_own_share(level, parts, false);
  Stretch mine;
  for (const Scan& run : own) {
    mine = join_stretches(mine, {1, run.open_bytes == 0 && !run.too_long, run.part, run.rows, run.line_ends});
  }
  const auto [before, all] = scan_ranks(level, mine, join_stretches);
  // Many ranks want each of a few blocks, which then cost less to gather than to fetch.
  const bool gathers = level.ranks() == 1 || !all.is_plain || all.scans * all.scans <= level.ranks();
  gathers ? cut_blocks(level, parts, gather_scans(level, own), {}) : cut_blocks(level, parts, own, before);

  std::vector<Index> rows(parts.size());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    for (const LineBlock& block : *parts[i].blocks) rows[i] += block.rows.count;
  }
  if (!gathers) {
    const ArrayJoiner<Index> sum{std::ssize(rows)};
    exchange_of(level)->all_reduce({}, reinterpret_cast<std::byte*>(rows.data()), Space::host, sum);
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    parts[i].all_rows = rows[i];
    parts[i].has_all_blocks = gathers;
  }
}

std::span<const LineBlock> TextPart::blocks_of(Extent wanted) const {
  if (wanted.count == 0) return {};
  const auto first =
      std::ranges::partition_point(*blocks, [&](const LineBlock& block) { return block.rows.end() < wanted.first; });
  const std::span<const LineBlock> found{first, std::partition_point(first, blocks->end(), [&](const LineBlock& block) {
                                           return block.rows.first < wanted.end();
                                         })};
  if (found.empty() || found.front().rows.first > wanted.first || found.back().rows.end() < wanted.end()) {
    fail(file->name(), ": this rank has not located its rows");
  }
  return found;
}

void TextPart::visit(Extent wanted, int threads,
                     const std::function<void(int, const LineBlock&, std::string_view)>& visit) const {
  const std::span<const LineBlock> chosen = blocks_of(wanted);
  std::vector<Extent> pieces;
  for (const LineBlock& block : chosen) pieces.push_back(block.bytes);
  file->visit(pieces, threads,
              [&](int thread, Index piece, std::string_view text) { visit(thread, chosen[piece], text); });
}

}  // namespace metamr::detail
