#pragma once

#include <memory>
#include <string>
#include <vector>

#include "files/plugins/plugin.hpp"

// The formats that name their arrays or columns: .npz, HDF5, Parquet and safetensors. All calls are local.

namespace metamr::detail {

bool is_container(InputFile& file);

/// Whether the file is HDF5, and reading that array may read the regular file `other` too.
bool may_link_to(const std::string& file, const std::string& array, const std::string& other);

/// The table of such a file. `array` may be empty if it has only one.
std::unique_ptr<Table> open_container(const std::shared_ptr<InputFile>& file, const std::string& array);

/// The place of the wanted name, or of the only one. Throws an error that lists them.
Index choose_array(const std::string& file, const std::string& wanted, const std::vector<std::string>& names);

struct PluginFormat {
  const char* file;     ///< such as "an HDF5 file"
  const char* plugin;   ///< its name, without prefix and extension
  const char* library;  ///< that it needs
  const char* option;   ///< of CMake
};

/// Loads it for good. Throws an error that names what is missing.
const void* plugin_for(const std::string& file, const PluginFormat& format);

[[noreturn]] void fail_to_open(const std::string& file, const char* format, const char* why);

std::unique_ptr<Table> open_npz(const std::shared_ptr<InputFile>& file, const std::string& array);
std::unique_ptr<Table> open_safetensors(const std::shared_ptr<InputFile>& file, const std::string& array);
std::unique_ptr<Table> open_by_plugin(const std::shared_ptr<InputFile>& file, const std::string& array,
                                      const PluginFormat& format);

}  // namespace metamr::detail
