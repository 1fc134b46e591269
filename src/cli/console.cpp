#include "cli/console.hpp"

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "metamr/core/collectives.hpp"
#include "metamr/data/output_file.hpp"

namespace metamr::cli {
namespace {

namespace fs = std::filesystem;

/// Whether writing `output` would destroy `other`, through any spelling or link. Either may not exist yet.
bool overwrites(const fs::path& output, const fs::path& other) {
  std::error_code error;
  if (fs::exists(output, error)) return fs::is_regular_file(output, error) && fs::equivalent(output, other, error);
  const fs::path resolved = fs::weakly_canonical(fs::absolute(output), error);
  return !error && resolved == fs::weakly_canonical(fs::absolute(other), error);
}

}  // namespace

void print(const Level& level, std::string_view text) {
  if (level.rank() == 0) OutputFile::standard_output().write(text);
}

void notice(const Level& level, const std::string& message) {
  if (level.rank() == 0) std::cerr << "metamr: " + message + "\n";
}

void check_outputs(const Level& level, const std::vector<std::string>& outputs, std::vector<std::string> inputs) {
  level.together([&] {
    for (const std::string& output : outputs) {
      if (level.rank() != 0 || output.empty()) continue;
      for (const std::string& other : inputs) {
        if (other.empty() || !overwrites(output, other)) continue;
        detail::fail("writing ", output, " would overwrite ", other, ", which this run also uses; choose another path");
      }
      OutputFile::check(output);
      inputs.push_back(output);
    }
  });
}

std::string device_name(const Level& level) {
  const std::vector<Space> spaces = all_gather(level, level.space());
  const auto gpus = std::count(spaces.begin(), spaces.end(), Space::device);
  if (gpus == 0) return "cpu";
  return gpus == level.ranks() ? "cuda" : "mixed";
}

std::string counted(Index count, std::string_view noun) {
  return detail::text(count, ' ', noun, count == 1 ? "" : "s");
}

}  // namespace metamr::cli
