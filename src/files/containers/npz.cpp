// An .npz file is a zip archive of .npy files.

#include <algorithm>

#include "files/arrays/array_table.hpp"
#include "files/containers/containers.hpp"

namespace metamr::detail {
namespace {

constexpr PluginFormat zip_format{"a zip archive, such as an Excel .xlsx workbook or an .npz file", "zip", "libzip",
                                  "METAMR_WITH_NPZ"};
constexpr std::string_view npy_extension = ".npy";

std::vector<ZipMember> arrays_in(const std::string& file) {
  const auto& plugin = *static_cast<const ZipPlugin*>(plugin_for(file, zip_format));
  std::vector<ZipMember> members;
  try {
    members = plugin.members(file);
  } catch (const Error& error) {
    fail_to_open(file, zip_format.file, error.what());
  }
  std::erase_if(members, [](const ZipMember& member) { return !member.name.ends_with(npy_extension); });
  for (ZipMember& member : members) member.name.resize(member.name.size() - npy_extension.size());
  if (!members.empty()) return members;
  fail(file, ": this is a zip archive without arrays, such as an Excel .xlsx workbook; unpack it, or export the table ",
       "as CSV or .npy");
}

void refuse_sparse_matrix(const std::string& file, const std::vector<std::string>& names) {
  const auto has = [&](const char* name) { return std::ranges::count(names, name) > 0; };
  if (!has("format") || !has("shape") || !has("data")) return;
  fail(file, ": this is a sparse matrix of SciPy; write it as LIBSVM, with sklearn.datasets.dump_svmlight_file");
}

}  // namespace

std::unique_ptr<Table> open_npz(const std::shared_ptr<InputFile>& file, const std::string& array) {
  const std::vector<ZipMember> members = arrays_in(file->name());
  std::vector<std::string> names(members.size());
  std::ranges::transform(members, names.begin(), &ZipMember::name);
  refuse_sparse_matrix(file->name(), names);
  const ZipMember& member = members[choose_array(file->name(), array, names)];
  file->narrow_to(member.name, member.bytes);
  if (member.packing == ZipMember::Packing::other) {
    fail(file->name(), ": it is encrypted, or packed by another method than deflate; save it with numpy.savez");
  }
  if (member.packing == ZipMember::Packing::deflated) {
    file->add_filter(std::bind_front(inflated, file->name(), member.size), member.size);
  }
  if (!is_array(file->peek({0, 16}))) fail(file->name(), ": the .npy header is damaged; save the array again");
  ArrayLayout layout = read_array_header(*file);
  layout.checksum = member.checksum;
  return open_array(file, layout);
}

}  // namespace metamr::detail
