#pragma once

#include <string>
#include <vector>

#include "metamr/core/config.hpp"

namespace metamr {

/// What a table's columns are called. Each list is empty where the source had no names.
struct Schema {
  std::vector<std::string> features;
  std::vector<std::string> targets;
  std::vector<std::string> classes;  ///< for one-hot targets: the label that each target column stands for
  std::vector<Index> roles{};        ///< of each source column, named or not: a target's number, or see load.hpp
};

}  // namespace metamr
