#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <string>
#include <vector>

#include "files/plugins/hdf5_calls.hpp"
#include "files/plugins/plugin.hpp"

// HDF5 gives a fill value for whatever a data set lacks, and reports nothing.

namespace metamr::detail {

[[noreturn]] inline void fail_on_lost_source(const std::string& source) {
  throw StoredFault{0, -1, "its source " + source + " is missing or cut off; copy that too"};
}

/// Tries the places where HDF5 looks for a virtual data set's source.
inline Handle open_source(hid_t set, const std::filesystem::path& file, const std::string& name) {
  namespace fs = std::filesystem;
  const fs::path own = text_from(H5Fget_name, set);
  const fs::path prefix = text_from(H5Pget_virtual_prefix, hid_t{Handle{H5Dget_access_plist(set)}});
  const fs::path relative = file.is_absolute() ? file.filename() : file;
  for (const fs::path& place :
       {file.is_absolute() ? file
        : file == "."      ? own
                           : prefix / file,
        prefix / relative, own.parent_path() / relative, relative, fs::canonical(own).parent_path() / relative}) {
    const hid_t found = H5Fopen(place.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT);
    if (found < 0) continue;
    const Handle source{found};
    if (is_data_set(source, name.c_str())) return Handle{H5Dopen2(source, name.c_str(), H5P_DEFAULT)};
  }
  fail_on_lost_source(file.string() + ':' + name);
}

inline std::string without_escapes(std::string name) {
  for (std::size_t at = name.find("%%"); at != std::string::npos; at = name.find("%%", at + 1)) name.erase(at, 1);
  return name;
}

inline void check_external_files(hid_t set, hid_t layout, hsize_t bytes, std::vector<std::string>& paths) {
  const std::filesystem::path prefix = text_from(H5Pget_efile_prefix, hid_t{Handle{H5Dget_access_plist(set)}});
  for (int i = 0; i < H5Pget_external_count(layout) && bytes > 0; ++i) {
    std::array<char, 4096> name{};
    off_t offset = 0;
    hsize_t size = 0;
    checked(H5Pget_external(layout, i, name.size() - 1, name.data(), &offset, &size));
    size = std::min(size, bytes);
    bytes -= size;
    const std::string& path = paths.emplace_back(prefix / name.data());
    std::error_code error;  // HDF5 names a missing file itself
    if (std::filesystem::file_size(path, error) < offset + size && !error) fail_on_lost_source(path);
  }
}

inline bool lacks_chunks(hid_t set, hid_t layout, hid_t space) {
  std::vector<hsize_t> extents(checked(H5Sget_simple_extent_ndims(space)));
  std::vector<hsize_t> chunk(extents.size());
  checked(H5Sget_simple_extent_dims(space, extents.data(), nullptr));
  checked(H5Pget_chunk(layout, static_cast<int>(chunk.size()), chunk.data()));
  hsize_t chunks = 1;
  for (std::size_t i = 0; i < chunk.size(); ++i) chunks *= (extents[i] - 1) / chunk[i] + 1;
  hsize_t written = 0;
  checked(H5Dget_num_chunks(set, space, &written));
  return written < chunks;
}

/// Whether some values were never written. Adds to `raw_files` the files of external storage, its sources' too.
/// Throws a StoredFault if a file that holds some values is missing.
inline bool has_unwritten_values(hid_t set, std::vector<std::string>& raw_files, int depth = 0) {
  constexpr int most_depth = 8;
  if (depth > most_depth) throw StoredFault{0, -1, "its virtual sources form a loop; write the data set again"};
  const Handle layout{H5Dget_create_plist(set)};
  const Handle space{H5Dget_space(set)};
  hssize_t left = checked(H5Sget_simple_extent_npoints(space));
  if (left == 0) return false;
  if (H5Pget_layout(layout) == H5D_CHUNKED) return lacks_chunks(set, layout, space);
  if (H5Pget_layout(layout) != H5D_VIRTUAL) {
    check_external_files(set, layout, left * H5Tget_size(Handle{H5Dget_type(set)}), raw_files);
    return H5Dget_storage_size(set) == 0 && H5Pget_external_count(layout) == 0;
  }

  std::size_t sources = 0;
  checked(H5Pget_virtual_count(layout, &sources));
  bool has_any = false;
  for (std::size_t i = 0; i < sources; ++i) {
    const std::string file = text_from(H5Pget_virtual_filename, hid_t{layout}, i);
    const std::string name = text_from(H5Pget_virtual_dsetname, hid_t{layout}, i);
    const hssize_t covered = H5Sget_select_npoints(Handle{H5Pget_virtual_vspace(layout, i)});
    left = covered < 0 ? 0 : left - covered;                      // an unlimited source sets the extent itself
    if ((file + name).find("%b") != std::string::npos) continue;  // a pattern, for as many as exist
    const Handle source = open_source(set, without_escapes(file), without_escapes(name));
    has_any |= has_unwritten_values(source, raw_files, depth + 1);
  }
  return has_any || left > 0;
}

}  // namespace metamr::detail
