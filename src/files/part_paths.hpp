#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "metamr/data/files.hpp"

namespace metamr::detail {

struct PartPath {
  std::filesystem::path file;
  std::string array{};  ///< the NAME of `FILE:NAME`, or empty
};

/// Local. As Files::parts.
std::vector<PartPath> part_paths(const Files& files);

}  // namespace metamr::detail
