#include "cli/row_lines.hpp"

#include <optional>
#include <utility>

#include "cli/number_text.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/threads.hpp"
#include "metamr/data/output_file.hpp"

namespace metamr::cli {

void write_lines(const Level& level, const std::string& path, Index rows,
                 const std::function<void(std::string&, Index)>& append) {
  std::vector<std::string> parts(level.threads());
  on_threads(level.threads(), [&](int thread) {
    const Extent mine = even_share(rows, thread, level.threads());
    std::string part;
    for (Index row = mine.first; row < mine.end(); ++row) append(part, row);
    parts[thread] = std::move(part);
  });
  std::string lines;
  for (std::string& part : parts) lines += std::exchange(part, {});

  std::optional<OutputFile> out;
  if (level.rank() == 0) out = path.empty() ? OutputFile::standard_output() : OutputFile{path};
  gather_in_order(level, lines, [&](std::string_view piece) { out->write(piece); });
  if (out) out->commit();
}

void write_labels(const Level& level, const std::string& path, const std::vector<std::int32_t>& labels) {
  write_lines(level, path, std::ssize(labels), [&](std::string& text, Index row) {
    append_number(text, labels[row]);
    text += '\n';
  });
}

}  // namespace metamr::cli
