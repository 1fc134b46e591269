#pragma once

#include <optional>
#include <string>
#include <vector>

#include "metamr/core/config.hpp"

namespace metamr {

/// How LIBSVM data numbers its features, which later files must do alike.
struct LibsvmLayout {
  Index features = 0;
  int index_base = 1;

  bool operator==(const LibsvmLayout&) const = default;
};

/// What a table's columns are called. Each list is empty where the source had no names.
struct Schema {
  std::vector<std::string> features{};
  std::vector<std::string> targets{};
  std::vector<std::string> classes{};    ///< the label that each one-hot column or class number stands for
  std::vector<Index> roles{};            ///< of each source column, named or not: a target's number, or see load.hpp
  std::optional<LibsvmLayout> libsvm{};  ///< takes the place of `features` and `roles`
  bool class_numbers = false;            ///< the one target column holds places in `classes`. Files do not store this
};

}  // namespace metamr
