#include "metamr/data/files.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "files/containers/containers.hpp"
#include "files/part_paths.hpp"
#include "files/text/cells.hpp"
#include "metamr/core/error.hpp"

namespace metamr {
namespace {

namespace fs = std::filesystem;

/// Sorts part-2 before part-10: each run of digits loses its leading zeros, and follows its length.
std::pair<std::string, std::string> natural_key(const fs::path& path) {
  const std::string name = path.filename();
  std::string key;
  for (std::string_view rest = name; !rest.empty();) {
    const std::size_t digits = std::min(rest.find_first_not_of("0123456789"), rest.size());
    std::string_view unit = rest.substr(0, std::max<std::size_t>(digits, 1));
    rest.remove_prefix(unit.size());
    while (unit.size() > 1 && unit.front() == '0') unit.remove_prefix(1);
    if (digits > 0) key += {'0', static_cast<char>(unit.size())};
    key += unit;
  }
  return {key, name};
}

bool is_part(const fs::path& path) {
  const std::string name = detail::folded(path.filename().string());
  const auto starts = [&](const char* mark) { return name.starts_with(mark); };
  const auto ends = [&](const char* mark) { return name.ends_with(mark); };
  return std::ranges::none_of(std::initializer_list<const char*>{".", "_", "~$", "readme"}, starts) &&
         std::ranges::none_of(std::initializer_list<const char*>{".crc", ".md5", ".sha256", "~"}, ends) &&
         name != "thumbs.db" && name != "desktop.ini";
}

std::vector<fs::path> parts_in(const fs::path& folder) {
  std::vector<fs::path> parts;
  std::error_code error;
  for (fs::directory_iterator entry{folder, error}; !error && entry != fs::directory_iterator{};
       entry.increment(error)) {
    if (is_part(entry->path())) parts.push_back(entry->path());
  }
  if (error) detail::fail(folder.string(), ": cannot list it: ", error.message(), "; check its permissions");
  if (parts.empty()) detail::fail(folder.string(), ": the folder holds no data file; check the step that wrote it");
  std::ranges::sort(parts, {}, natural_key);
  return parts;
}

/// Parts `FILE:NAME` at the first colon that follows the path of a file or a folder, unless all of it is such a path.
detail::PartPath split_name(const fs::path& path) {
  const std::string& whole = path.native();
  std::error_code error;
  std::size_t colon = whole.find(':');
  if (colon == std::string::npos || fs::exists(path, error)) return {path};
  while (colon != std::string::npos && !fs::exists(whole.substr(0, colon), error)) colon = whole.find(':', colon + 1);
  return colon == std::string::npos ? detail::PartPath{path}
                                    : detail::PartPath{whole.substr(0, colon), whole.substr(colon + 1)};
}

}  // namespace

std::string Files::name() const {
  if (paths_.size() <= 1) return empty() ? "" : paths_.front().string();
  return detail::text(paths_.front().string(), " and ", paths_.size() - 1, " more");
}

std::vector<detail::PartPath> detail::part_paths(const Files& files) {
  std::vector<PartPath> all;
  for (const fs::path& given : files.paths()) {
    const auto [path, array] = split_name(given);
    std::error_code error;
    for (const fs::path& part : fs::is_directory(path, error) ? parts_in(path) : std::vector{path})
      all.push_back({part, array});
  }
  return all;
}

std::vector<fs::path> Files::parts() const {
  std::vector<fs::path> all;
  for (const detail::PartPath& part : detail::part_paths(*this)) all.push_back(part.file);
  return all;
}

bool Files::would_include(const fs::path& file) const {
  std::error_code error;
  const fs::path folder = fs::absolute(file, error).parent_path();
  const auto is_its_folder = [&](const fs::path& given) {
    return fs::equivalent(split_name(given).file, folder, error);
  };
  return is_part(file) && std::ranges::any_of(paths_, is_its_folder);
}

bool Files::may_link_to(const fs::path& file) const {
  std::error_code error;
  if (!fs::is_regular_file(file, error)) return false;
  return std::ranges::any_of(detail::part_paths(*this), [&](const detail::PartPath& part) {
    return fs::is_regular_file(part.file, error) && detail::may_link_to(part.file, part.array, file);
  });
}

}  // namespace metamr
