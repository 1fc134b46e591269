#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "metamr/core/config.hpp"

// Where data is stored, and how it is written.

namespace metamr {

/// One path or several, whose rows follow each other. A folder stands for the parts in it, in natural order.
/// `PATH:NAME` names an array of an .npz, HDF5 or safetensors file, or of each such part of a folder.
class Files {
 public:
  Files() = default;
  Files(std::initializer_list<std::filesystem::path> paths) : paths_(paths) {}
  Files(std::vector<std::filesystem::path> paths) : paths_(std::move(paths)) {}
  Files(const std::vector<std::string>& paths) : paths_(paths.begin(), paths.end()) {}

  /// An empty path stands for no file.
  template <std::convertible_to<std::filesystem::path> Path>
  Files(const Path& path) : paths_{std::filesystem::path{path}} {
    if (paths_.front().empty()) paths_.clear();
  }

  bool empty() const { return paths_.empty(); }
  const std::vector<std::filesystem::path>& paths() const { return paths_; }

  /// For messages: the first path, and how many follow.
  std::string name() const;

  /// Local. The paths, with each folder replaced by its files, less hidden ones, markers and checksums.
  /// None has a `:NAME`. Throws for a folder without a part.
  std::vector<std::filesystem::path> parts() const;

  /// Local. Whether a new file at this path would be among the parts of a folder.
  bool would_include(const std::filesystem::path& file) const;

  /// Local. Whether a part may keep values in that other file, as HDF5 can. Throws as `parts` does.
  bool may_link_to(const std::filesystem::path& file) const;

 private:
  std::vector<std::filesystem::path> paths_;
};

enum class TextFormat : std::uint8_t {
  detect,
  delimited,  ///< CSV, TSV and the like
  libsvm,
  records,  ///< an id, a tab, and values with colons or commas between them
};

/// Whether the first line of a text file names its columns.
enum class HeaderLine : std::uint8_t { detect, present, absent };

/// What is left unset is told from the file; where that leaves doubt, the error names the option to set.
struct TextOptions {
  TextFormat format = TextFormat::detect;
  std::optional<char> delimiter{};    ///< a space stands for any run of spaces and tabs
  std::optional<char> decimal{};      ///< a point or a comma
  std::optional<char> comment{};      ///< what a comment line starts with, or '\0' if there are none
  std::optional<Index> skip_lines{};  ///< above the table of each part, blank ones included
  std::string encoding{};             ///< any name that iconv knows; a byte-order mark overrides it
  std::optional<int> index_base{};    ///< of LIBSVM: 0 or 1
  std::optional<Index> features{};    ///< of LIBSVM: the width, which may exceed the file's last column
};

}  // namespace metamr
