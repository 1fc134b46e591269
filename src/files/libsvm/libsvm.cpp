#include "files/libsvm/libsvm.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "exchange/scan.hpp"
#include "files/text/encoding.hpp"
#include "files/text/text_sample.hpp"

namespace metamr::detail {
namespace {

/// Empty at the end of the line, or of what comes before a comment.
std::string_view take_word(std::string_view& line) {
  const auto first = std::find_if_not(line.begin(), line.end(), is_blank);
  const auto last = std::find_if(first, line.end(), [](char c) { return is_blank(c) || c == '#'; });
  line = {last, line.end()};
  return {first, last};
}

}  // namespace

/// Parses each block into a segment with space for as many entries as it has colons, and then closes the gaps.
template <class T>
class LibsvmFile::Parser {
 public:
  Parser(const LibsvmFile& file, Extent rows, const RowSink& labels) : file_(file), rows_(rows), labels_(labels) {}

  /// Local.
  Tally parse(int threads) {
    const std::vector<PartRead> reads = reads_of(file_.starts_, rows_);
    std::vector<Index> first_segment(file_.parts_.size());
    Index entries = 0;
    for (const PartRead& read : reads) {
      first_segment[read.part] = std::ssize(segments_);
      for (const LineBlock& block : file_.parts_[read.part].blocks_of(read.rows)) {
        segments_.push_back({.entries = {entries, block.colons}});
        entries += block.colons;
      }
    }
    file_.progress_.grow(x_.offsets, rows_.count + 1);
    file_.progress_.grow(x_.indices, entries);
    file_.progress_.grow(x_.values, entries);

    run_reads(reads, threads, [&](const PartRead& read) {
      const TextPart& part = file_.parts_[read.part];
      const LineBlock* const first = part.blocks_of(read.rows).data();
      part.visit(read.rows, read.threads, [&](int thread, const LineBlock& block, std::string_view text) {
        Segment& segment = segments_[first_segment[read.part] + (&block - first)];
        segment = parse_block(read, block, text, read.first_thread + thread, segment);
      });
      part.file->close();
    });
    Tally all;
    for (const Segment& segment : segments_) all.add(segment.tally);
    return all;
  }

  SparseEntries<T> finish(LibsvmLayout layout) {
    Index kept = 0;
    for (const Segment& segment : segments_) {
      file_.progress_();
      for (Index i = segment.entries.first; i < segment.entries.first + segment.used; ++i, ++kept) {
        x_.indices[kept] = x_.indices[i] - layout.index_base;
        x_.values[kept] = x_.values[i];
      }
    }
    x_.indices.resize(kept);
    x_.values.resize(kept);
    std::partial_sum(x_.offsets.begin(), x_.offsets.end(), x_.offsets.begin());
    x_.columns = layout.features;
    return std::move(x_);
  }

 private:
  struct Segment {
    Extent entries;
    Index used = 0;
    Tally tally{};
  };

  struct Pair {
    Index index;
    double value;
    Index column;  ///< the word's position in its line
  };

  Segment parse_block(const PartRead& read, const LineBlock& block, std::string_view text, int thread,
                      Segment segment) {
    const TextPart& part = file_.parts_[read.part];
    std::vector<Pair> pairs;
    part.for_lines(block, text, read.rows, [&](Index row, Index number, std::string_view line, LineKind kind) {
      if (!counts_as_row(kind)) return;
      try {
        if (row == 0 || row + 1 == part.rows()) refuse_stray_word(line);
        const bool labelled = take_label(line, thread, read.part_row + row);
        take_pairs(line, labelled ? 1 : 0, pairs);
      } catch (const CellError& error) {
        fail(part.file->name(), ", line ", number, ", column ", error.column() + 1, ": ", error.what());
      }
      for (; !pairs.empty() && is_beyond(pairs.back().index); pairs.pop_back()) {
        segment.tally.unseen += pairs.back().value != 0 ? 1 : 0;
      }
      if (segment.used + std::ssize(pairs) > segment.entries.count) fail_on_change(part.file->name());
      x_.offsets[read.part_row + row + 1 - rows_.first] = store(pairs, segment);
    });
    return segment;
  }

  /// A title or a closing line would pass for a row of zeros with a text label.
  void refuse_stray_word(std::string_view line) const {
    const std::string_view word = take_word(line);
    if (!take_word(line).empty() || word.find(':') != std::string_view::npos || is_number(word)) return;
    if (std::ranges::count(file_.known_classes_, to_utf8(word)) > 0) return;
    throw CellError{0, excerpt(word) + " stands alone, so it may be no row; remove it, skip a title with " +
                           "--skip-lines, or add a pair such as 1:0 if it is a label"};
  }

  /// Returns whether the line has one.
  bool take_label(std::string_view& line, int thread, Index row) const {
    std::string_view rest = line;
    std::string label{take_word(rest)};
    const CellUse use = labels_.uses[0];
    const bool labelled = !label.empty() && label.find(':') == std::string::npos;
    if (labelled) line = rest;
    if (use == CellUse::skip) return labelled;
    if (!labelled) throw CellError{0, "the line has no label; add one, or give the targets with --labels"};
    const auto number = parse_number(label, file_.shape_.decimal);
    if (!number && label.find(',') != std::string::npos) {
      throw CellError{0, excerpt(label) + " is not a number; give one label for each line, with a decimal point"};
    }
    if (!number && use == CellUse::number) {
      throw CellError{0, excerpt(label) + " is not a number; correct it, or use --one-hot if it is a class label"};
    }
    make_utf8(label, 0);
    if (number) std::ranges::replace(label, ',', '.');
    const double value = number.value_or(0);
    labels_.put({thread, row, &value, label});
    return true;
  }

  /// In ascending order.
  void take_pairs(std::string_view line, Index column, std::vector<Pair>& pairs) const {
    pairs.clear();
    for (std::string_view word = take_word(line); !word.empty(); word = take_word(line), ++column) {
      if (pairs.empty() && word.starts_with("qid:") && word.find(':', 4) == std::string_view::npos) continue;
      const auto colon = std::min(word.find(':'), word.size() - 1);
      const auto index = word[colon] == ':' ? parse_index(word.substr(0, colon)) : std::nullopt;
      const auto value = parse_number(word.substr(colon + 1), file_.shape_.decimal);
      if (!index || !value) {
        throw CellError{column, excerpt(word) + " is no pair of an index and a number; write it like 3:0.5, " +
                                    "and check that the file is not cut off"};
      }
      if (!fits<T>(*value)) refuse_misfit(*value, column);
      check_index(*index, column);
      pairs.push_back({*index, *value, column});
    }
    if (!std::ranges::is_sorted(pairs, {}, &Pair::index)) std::ranges::stable_sort(pairs, {}, &Pair::index);
    const auto twin = std::ranges::adjacent_find(pairs, {}, &Pair::index);
    if (twin == pairs.end()) return;
    throw CellError{twin[1].column, text("index ", twin->index, " occurs twice in the line; keep one of its values")};
  }

  bool is_beyond(Index index) const { return file_.width_ && index - file_.base_.value_or(1) >= *file_.width_; }

  void check_index(Index index, Index column) const {
    if (index >= most_sparse_columns) {
      throw CellError{column, text("index ", index, " is not below ", most_sparse_columns, "; renumber the features")};
    }
    if (index < file_.base_.value_or(0)) {
      throw CellError{column, file_.follows_model_ ? "index 0 occurs, but the model's data counted from 1; give "
                                                     "--index-base 0, in training too if both files count so"
                                                   : "index 0 occurs, but indices count from 1; give --index-base 0"};
    }
    if (!is_beyond(index) || file_.skips_unseen_) return;
    throw CellError{column, text("index ", index, " is beyond the ", *file_.width_,
                                 file_.follows_model_ ? " features of the model; remove it, or check --index-base"
                                                      : " features; remove it, or raise --features")};
  }

  /// Returns how many entries were not 0.
  Index store(const std::vector<Pair>& pairs, Segment& segment) {
    if (pairs.empty()) return 0;
    segment.tally.add({pairs.front().index, pairs.back().index});
    const Index before = segment.used;
    for (const Pair& pair : pairs) {
      if (pair.value == 0) continue;
      x_.indices[segment.entries.first + segment.used] = static_cast<ColumnIndex>(pair.index);
      x_.values[segment.entries.first + segment.used++] = static_cast<T>(pair.value);
    }
    return segment.used - before;
  }

  const LibsvmFile& file_;
  Extent rows_;
  const RowSink& labels_;
  std::vector<Segment> segments_;
  SparseEntries<T> x_;
};

LibsvmFile::LibsvmFile(Parts& parts, std::optional<Index> width, const LoadOptions& options)
    : progress_{options.on_progress},
      shape_{.file = parts.name(), .columns = 1, .decimal = options.text.decimal.value_or('.')},
      base_(options.text.index_base),
      width_(width),
      follows_model_(options.like.has_value()),
      skips_unseen_(options.like && options.like->libsvm),
      known_classes_(options.like && options.classes.empty() ? options.like->classes : options.classes) {
  if (!options.targets.empty() || options.weights || !options.ignore.empty()) {
    fail(shape_.file, ": a LIBSVM file has one label and numbered features; drop --target, --weights and --ignore");
  }
  if (!base_ && options.like && options.like->libsvm) base_ = options.like->libsvm->index_base;
  const Dialect dialect{.separator = ' ', .quotes = false, .comment = options.text.comment};
  parts.sample_mine();
  const auto beginnings = parts.gather([&](Index part) {
    if (!parts.is_text(part))
      fail(parts.file(part)->name(), ": it is binary, and other parts are LIBSVM; load them apart");
    return std::array{parts.sample(part).offset, parts.sample(part).first_line};
  });
  parts.drop_samples();
  for (Index part = 0; part < parts.size(); ++part) {
    parts_.push_back({parts.file(part), dialect, beginnings[part][0], beginnings[part][1], true});
  }
  index_lines(parts.level(), parts_);
  for (const TextPart& part : parts_) starts_.push_back(starts_.back() + part.rows());
  shape_.rows = starts_.back();
  if (shape_.rows == 0) fail(shape_.file, ": the file has no rows; check the step that wrote it");
}

void LibsvmFile::locate(const Level& level, Extent rows) { fetch_blocks(level, parts_, reads_of(starts_, rows)); }

Index LibsvmFile::most_entries(Extent rows) const {
  Index entries = 0;
  for (const PartRead& read : reads_of(starts_, rows)) {
    for (const LineBlock& block : parts_[read.part].blocks_of(read.rows)) entries += block.colons;
  }
  return entries;
}

bool LibsvmFile::settle(const Level& level, Tally mine) {
  const auto join = [](Tally lower, Tally higher) {
    lower.add(higher);
    return lower;
  };
  const Tally all = scan_ranks(level, mine, join).all;
  unseen_values_ = all.unseen;
  if (!base_ && follows_model_ && all.least > 0 && all.greatest > 0 && all.greatest < width_) {
    fail(shape_.file, ": its indices may count from 0 or from 1; say which with --index-base");
  }
  if (!base_) base_ = all.least == 0 ? 0 : 1;
  if (!width_ && all.greatest < 0) fail(shape_.file, ": no line has a feature; check the step that wrote it");
  if (!width_) width_ = all.greatest + 1 - *base_;
  return all.greatest - *base_ < *width_;
}

template <class T>
SparseEntries<T> LibsvmFile::read(const Level& level, Extent rows, const RowSink& labels) {
  Parser<T> parser{*this, rows, labels};
  if (settle(level, parser.parse(reader_threads(level.threads())))) return parser.finish(layout());
  // Only now is the base known, so another pass finds the line to blame.
  level.together([&] { Parser<T>{*this, rows, labels}.parse(reader_threads(level.threads())); });
  fail_on_change(shape_.file);
}

template SparseEntries<float> LibsvmFile::read(const Level&, Extent, const RowSink&);
template SparseEntries<double> LibsvmFile::read(const Level&, Extent, const RowSink&);

}  // namespace metamr::detail
