#include "cli/console.hpp"

#include <algorithm>
#include <iostream>

#include "metamr/core/collectives.hpp"
#include "metamr/data/output_file.hpp"

namespace metamr::cli {

void print(const Level& level, std::string_view text) {
  if (level.rank() == 0) OutputFile::standard_output().write(text);
}

void notice(const Level& level, const std::string& message) {
  if (level.rank() == 0) std::cerr << "metamr: " + message + "\n";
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
