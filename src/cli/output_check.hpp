#pragma once

#include <string>
#include <vector>

#include "cli/options.hpp"
#include "cli/row_output.hpp"

// Checks of the outputs, before any data is read. All are collective, throw on all ranks, and pass over an empty path.

namespace metamr::cli {

/// Throws if an output cannot be written, is one of the inputs or another output, or would become an input's part.
void check_paths(const Level& level, const std::vector<std::string>& outputs, const InputOptions& input,
                 std::vector<std::string> more_inputs);

/// Throws if a file of another kind is there, or if the extension names another format. `force` allows both for a file
/// that is there.
void check_picture(const Level& level, const std::string& path, bool force);

/// The same for rows of output, which replace only earlier ones. Returns `file`, with `must_match` settled.
RowFile check_row_file(const Level& level, RowFile file, const InputOptions& input, bool force);

/// The paths of all that a job reads and writes, and what its model, log and checkpoint replace.
void check_outputs(const Level& level, const JobOptions& job, const std::vector<std::string>& more_outputs = {},
                   std::vector<std::string> more_inputs = {});

}  // namespace metamr::cli
