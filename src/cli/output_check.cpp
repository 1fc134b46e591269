#include "cli/output_check.hpp"

#include <filesystem>
#include <functional>
#include <utility>

#include "cli/earlier_rows.hpp"
#include "cli/existing_file.hpp"
#include "cli/output_format.hpp"
#include "cli/picture.hpp"
#include "cli/recovery.hpp"
#include "cli/round_log.hpp"
#include "cli/trace_file.hpp"
#include "metamr/data/output_file.hpp"
#include "metamr/data/tensor_file.hpp"

namespace metamr::cli {
namespace {

namespace fs = std::filesystem;

/// Enough of a file to tell its kind.
constexpr std::size_t start_bytes = 256;

/// Whether writing `output` would destroy `other`, through any spelling or link. Either may not exist yet.
bool overwrites(const fs::path& output, const fs::path& other) {
  std::error_code error;
  if (fs::exists(output, error)) return fs::is_regular_file(output, error) && fs::equivalent(output, other, error);
  return OutputFile::destination(output) == OutputFile::destination(other);
}

bool holds_model(const Level& leaf, const std::string& path) {
  try {
    return load_tensors(leaf, path).kind != checkpoint_kind;
  } catch (const Error&) {
    return false;
  }
}

/// `check_content` runs on rank 0, for a file that the output would replace.
void check_output(const Level& level, const std::string& path, const OutputKind& kind, bool force,
                  const std::function<void()>& check_content) {
  level.together([&] {
    if (level.rank() != 0 || path.empty()) return;
    if (!OutputFile::replaces_content(path)) return check_extension(path, kind);
    if (force) return;
    check_content();
    if (kind.extensions != model_output.extensions) check_extension(path, kind);  // tensors may keep any name
  });
}

void check_checkpoint(const Level& level, const CheckpointOptions& checkpoint, bool force) {
  const std::string& path = checkpoint.path;
  check_output(level, path, checkpoint_output, force && !checkpoint.resume, [&] {
    if (!checkpoint.resume) {
      detail::fail("the checkpoint ", path, " exists already; add --resume to go on from it, name another, ",
                   "or add --force to replace it");
    }
    load_tensors(level.local(), path, checkpoint_kind);
  });
}

}  // namespace

void check_paths(const Level& level, const std::vector<std::string>& outputs, const InputOptions& input,
                 std::vector<std::string> more_inputs) {
  level.together([&] {
    if (level.rank() != 0) return;
    std::vector<std::string> used = input_paths(input, more_inputs);
    more_inputs.insert(more_inputs.end(), input.files.begin(), input.files.end());
    for (const std::string& output : outputs) {
      if (output.empty()) continue;
      for (const std::string& other : used) {
        if (other.empty() || !overwrites(output, other)) continue;
        detail::fail("writing ", output, " would overwrite ", other, ", which this run also uses; choose another path");
      }
      if (Files{more_inputs}.may_link_to(output))
        detail::fail("will not replace ", output, ", as an HDF5 input may link to it; choose another path");
      if (Files{more_inputs}.would_include(output)) {
        detail::fail(output,
                     " is in a folder of data, so the next run would read it as a part; choose another folder, ",
                     "or start its name with _");
      }
      OutputFile::check(output);
      used.push_back(output);
    }
  });
}

void check_picture(const Level& level, const std::string& path, bool force) {
  check_output(level, path, picture_output, force, [&] {
    if (!starts_grey_png(ExistingFile{path}.read(start_bytes))) refuse_to_replace(path, "is no grey PNG picture");
  });
}

RowFile check_row_file(const Level& level, RowFile file, const InputOptions& input, bool force) {
  check_output(level, file.path, row_output, force,
               [&] { file.must_match = could_be_data(file, input_paths(input, {})); });
  return file;
}

void check_outputs(const Level& level, const JobOptions& job, const std::vector<std::string>& more_outputs,
                   std::vector<std::string> more_inputs) {
  const OutputOptions& output = job.output;
  std::vector<std::string> outputs{output.model, output.log, output.trace, job.checkpoint.path};
  outputs.insert(outputs.end(), more_outputs.begin(), more_outputs.end());
  more_inputs.insert(more_inputs.end(), {job.input.labels, output.test, output.test_labels});
  check_paths(level, outputs, job.input, std::move(more_inputs));
  check_output(level, output.model, model_output, output.force, [&] {
    if (!holds_model(level.local(), output.model)) refuse_to_replace(output.model, "is no model of metamr");
  });
  check_output(level, output.log, log_output, output.force, [&] {
    if (!starts_log(ExistingFile{output.log}.read(start_bytes))) refuse_to_replace(output.log, "is no log of rounds");
  });
  check_output(level, output.trace, trace_output, output.force, [&] {
    if (!ExistingFile{output.trace}.read(start_bytes).starts_with(trace_start))
      refuse_to_replace(output.trace, "is no trace");
  });
  if (job.losses.reached < Milestone::checkpoint_taken) check_checkpoint(level, job.checkpoint, output.force);
}

}  // namespace metamr::cli
