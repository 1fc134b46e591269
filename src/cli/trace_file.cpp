#include "cli/trace_file.hpp"

#include <optional>

#include "cli/console.hpp"
#include "cli/number_text.hpp"
#include "metamr/core/trace_recorder.hpp"

namespace metamr::cli {
namespace {

/// Each rank is a process, and times are in microseconds. The library's names need no escapes.
std::string trace_lines(int rank, const std::vector<TraceEvent>& events) {
  const std::string process = detail::text("{\"pid\":", rank);
  std::string lines = detail::text(rank == 0 ? "" : ",\n", process,
                                   R"(,"ph":"M","name":"process_name","args":{"name":"rank )", rank, "\"}}");
  for (const TraceEvent& event : events) {
    const std::string_view name = std::string_view{*event.name}.substr(event.name->find(' ') + 1);
    lines.append(",\n").append(process).append(R"(,"ph":"X","name":")").append(name).append(R"(","tid":)");
    lines.append(std::to_string(event.thread)).append(",\"ts\":");
    append_number(lines, static_cast<double>(event.start.count()) / 1000);
    append_number(lines.append(",\"dur\":"), static_cast<double>(event.length.count()) / 1000);
    lines += '}';
  }
  return lines;
}

}  // namespace

void with_trace(const Level& level, const std::string& path, const std::function<void()>& work) {
  if (path.empty()) return work();
  level.meet();  // the ranks' clocks start together
  const TraceRecorder recorder;
  work();
  const std::string lines = trace_lines(level.rank(), recorder.events());
  if (level.meet({.records = recorder.has_left_out() ? 1 : 0}).records > 0) {
    notice(level, path + " has only the first million events of a rank");
  }
  std::optional<OutputFile> file;
  if (level.rank() == 0) file.emplace(path).write(trace_start);
  gather_in_order(level, lines, [&](std::string_view piece) { file->write(piece); });
  if (!file) return;
  file->write("\n]}\n");
  file->commit();
}

}  // namespace metamr::cli
