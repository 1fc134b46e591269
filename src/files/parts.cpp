#include "files/parts.hpp"

#include <algorithm>
#include <array>

#include "core/frames.hpp"
#include "files/arrays/array_table.hpp"
#include "files/containers/containers.hpp"
#include "files/formats.hpp"
#include "files/part_paths.hpp"
#include "files/text/encoding.hpp"

namespace metamr::detail {
namespace {

/// Enough to tell a file's format and encoding.
constexpr Extent telling_bytes{0, 512};

/// So many files of an input stay open on a rank while it loads. Further ones are opened for each pass.
constexpr int lasting_descriptors = 32;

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

/// What a part's surveyor tells all ranks.
struct PartSurvey {
  FileFacts facts{};
  int surveyor = 0;
  bool is_empty = false;
  bool is_text = false;
  bool has_given_encoding = false;
  std::array<char, 12> detected_encoding{};
};

/// Makes the file give UTF-8 if it is text.
PartSurvey survey(InputFile& file, const std::string& array, int rank, const std::string& given_encoding) {
  const std::string start = file.peek(telling_bytes);
  const bool has_names = is_container(file);
  PartSurvey found{.facts = file.facts(), .surveyor = rank, .is_text = !is_array(start) && !has_names};
  if (!array.empty() && !start.empty() && !has_names) {
    fail(file.name(), ": only .npz, HDF5 and safetensors files have named arrays; drop :", array);
  }
  const std::string encoding = found.is_text ? encoding_of(start, given_encoding) : "";
  found.has_given_encoding = encoding == given_encoding;
  encoding.copy(found.detected_encoding.data(), found.detected_encoding.size() - 1);
  recode(file, encoding);
  found.is_empty = file.peek({0, 1}).empty();
  file.close();
  return found;
}

}  // namespace

void broadcast_texts(const Level& level, std::vector<std::string>& texts, int root) {
  std::string frames;
  for (const std::string& each : texts) append_frame(frames, 0, [&](std::string& bytes) { bytes += each; });
  broadcast(level, frames, root);
  texts.clear();
  for_each_frame(frames, [&](Index /*number*/, std::string_view each) { texts.emplace_back(each); });
}

Parts::Parts(const Level& level, const Files& files, const TextOptions& options, const Progress& progress)
    : level_(level), name_(files.name()), options_(options) {
  progress();  // also on a rank that will read nothing for a long time
  check_text_options(options);
  if (files.empty()) fail("no file is named; give the path of the data");
  const std::vector<PartPath> paths = part_paths(files);
  Index count = std::ssize(paths);
  broadcast(level, count);
  if (count != std::ssize(paths)) {
    fail(name_, ": this rank sees ", paths.size(), " parts, and rank 0 ", count, "; every rank needs the same files");
  }
  parts_.resize(count);
  mine_ = even_share(count, level.rank(), level.ranks());
  const ReadContext context{progress, std::make_shared<std::atomic<int>>(lasting_descriptors)};
  const std::vector<PartSurvey> surveys = gather([&](Index part) {
    parts_[part].file = std::make_shared<InputFile>(paths[part].file, context);
    return survey(*file(part), paths[part].array, level.rank(), options.encoding);
  });

  std::vector<Part> kept;
  Extent own{};
  for (Index part = 0; part < count; ++part) {
    const PartSurvey& found = surveys[part];
    if (found.is_empty) continue;
    if (!is_mine(part)) {
      parts_[part].file = std::make_shared<InputFile>(paths[part].file, context, found.facts);
      recode(*file(part), found.has_given_encoding ? options.encoding : found.detected_encoding.data());
    }
    kept.push_back({file(part), paths[part].array, found.surveyor, found.is_text});
    own.first += part < mine_.first ? 1 : 0;
    own.count += is_mine(part) ? 1 : 0;
  }
  parts_ = std::move(kept);
  mine_ = own;
  if (parts_.empty()) fail(name_, ": the file is empty; check the step that wrote it");
}

TextSample Parts::read_sample(Index part) const {
  InputFile& input = *file(part);
  refuse_binary(input.name(), input.peek(telling_bytes));
  TextSample start = detail::read_sample(input, options_);
  input.close();
  refuse_foreign_text(start, options_);
  return start;
}

void Parts::sample_mine() {
  if (std::exchange(is_sampled_, true)) return;
  level_.together([&] {
    for (Index part = mine_.first; part < mine_.end(); ++part) {
      samples_.push_back(is_text(part) ? read_sample(part) : TextSample{});
    }
  });
}

}  // namespace metamr::detail
