#include "files/containers/containers.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>

#include "files/text/cells.hpp"

namespace metamr::detail {
namespace {

using namespace std::string_view_literals;

enum class Container : std::uint8_t { none, zip, hdf5, parquet, safetensors };

constexpr PluginFormat hdf5_format{"an HDF5 file", "hdf5", "the HDF5 library", "METAMR_WITH_HDF5"};
constexpr PluginFormat parquet_format{"a Parquet file", "parquet", "Arrow's Parquet library", "METAMR_WITH_PARQUET"};

/// It may follow a block of the writer's own, of 512 bytes times a power of 2. MATLAB's arrays are transposed.
bool has_hdf5_signature(std::string_view start) {
  for (std::size_t offset = 0; offset < start.size(); offset = std::max<std::size_t>(2 * offset, 512)) {
    if (start.substr(offset).starts_with("\x89HDF")) return !start.starts_with("MATLAB");
  }
  return false;
}

Container container_of(InputFile& file) {
  const std::string start = file.peek({0, 4096 + 8});
  if (start.starts_with("PK\x03\x04")) return Container::zip;
  if (has_hdf5_signature(start)) return Container::hdf5;
  // A header of text may start with PAR1 too, but no control character follows there.
  if (start.size() > 4 && start.starts_with("PAR1") && start[4] >= '\x10' && start[4] < ' ') return Container::parquet;
  return start.size() > 5 && start.substr(5).starts_with("\0\0\0{\""sv) ? Container::safetensors : Container::none;
}

bool is_hdf5(const std::string& path) {
  InputFile file{path};
  return file.seekable() && container_of(file) == Container::hdf5;
}

}  // namespace

bool is_container(InputFile& file) { return container_of(file) != Container::none; }

bool may_link_to(const std::string& file, const std::string& array, const std::string& other) try {
  if (!is_hdf5(file)) return false;
  if (is_hdf5(other)) return true;  // links and patterns of names can lead to any
  const auto& plugin = *static_cast<const TablePlugin*>(plugin_for(file, hdf5_format));
  const auto is_other = [&](const std::string& path) {
    std::error_code error;
    return std::filesystem::equivalent(path, other, error);
  };
  return std::ranges::any_of(array.empty() ? plugin.arrays(file) : std::vector{array}, [&](const std::string& name) {
    const std::unique_ptr<StoredTable> table = plugin.open(file, name);
    return table && std::ranges::any_of(table->raw_files(), is_other);
  });
} catch (const Error&) {  // reported when it is read
  return false;
}

std::unique_ptr<Table> open_container(const std::shared_ptr<InputFile>& file, const std::string& array) {
  if (!file->seekable()) fail(file->name(), ": this is a gzipped .npz, HDF5, Parquet or safetensors file; unpack it");
  const Container container = container_of(*file);
  if (container == Container::zip) return open_npz(file, array);
  if (container == Container::safetensors) return open_safetensors(file, array);
  return open_by_plugin(file, array, container == Container::hdf5 ? hdf5_format : parquet_format);
}

Index choose_array(const std::string& file, const std::string& wanted, const std::vector<std::string>& names) {
  if (names.empty()) fail(file, ": the file holds no array; check the step that wrote it");
  if (wanted.empty() && names.size() == 1) return 0;
  const auto found = std::ranges::find(names, wanted);
  if (found != names.end()) return found - names.begin();
  fail(file, wanted.empty() ? ": the file holds several arrays" : ": there is no array " + excerpt(wanted),
       "; write FILE:NAME with one of ", list_of(names));
}

const void* plugin_for(const std::string& file, const PluginFormat& format) {
  // This is dlopen, but for that AddressSanitizer wraps dlopen, and so hides the caller's run path.
  void* const library = ::dlmopen(LM_ID_BASE, text("libmetamr_", format.plugin, ".so").c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* const entry = library != nullptr ? ::dlsym(library, "metamr_plugin_3") : nullptr;
  if (entry != nullptr) return reinterpret_cast<decltype(&metamr_plugin_3)>(entry)();
  fail(file, ": this is ", format.file, ", and its reader is missing (", ::dlerror(), "); install ", format.library,
       " and build metamr with ", format.option, "=ON, or export the table as CSV or .npy");
}

void fail_to_open(const std::string& file, const char* format, const char* why) {
  fail(file, ": this is ", format, ", but it is damaged, cut off or still being written (", why,
       "); copy or download it again");
}

}  // namespace metamr::detail
