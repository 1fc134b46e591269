// Lists a zip archive by libzip. The members are then read as any file is, by several threads and ranks.

#include <zip.h>

#include "files/plugins/plugin.hpp"

namespace metamr::detail {
namespace {

/// libzip has no call that tells where a member's bytes are, but reading the first of them shows it.
Index start_of(zip_t* archive, zip_source_t* source, zip_uint64_t index) {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file{zip_fopen_index(archive, index, ZIP_FL_COMPRESSED),
                                                               zip_fclose};
  char first = 0;
  if (!file || zip_fread(file.get(), &first, 1) != 1) fail("its directory is damaged");
  return zip_source_tell(source) - 1;
}

ZipMember member_of(zip_t* archive, zip_source_t* source, zip_uint64_t index) {
  zip_stat_t info{};
  if (zip_stat_index(archive, index, 0, &info) != 0) fail(zip_strerror(archive));
  ZipMember member{.name = info.name, .size = static_cast<Index>(info.size), .checksum = info.crc};
  if (info.encryption_method != ZIP_EM_NONE) return member;
  if (info.comp_method == ZIP_CM_STORE) member.packing = ZipMember::Packing::stored;
  if (info.comp_method == ZIP_CM_DEFLATE) member.packing = ZipMember::Packing::deflated;
  if (info.comp_size > 0) member.bytes = {start_of(archive, source, index), static_cast<Index>(info.comp_size)};
  return member;
}

std::vector<ZipMember> members_of(const std::string& path) {
  zip_source_t* const source = zip_source_file_create(path.c_str(), 0, -1, nullptr);
  if (source == nullptr) fail("it cannot be opened");
  const std::unique_ptr<zip_t, void (*)(zip_t*)> archive{zip_open_from_source(source, ZIP_RDONLY, nullptr),
                                                         zip_discard};
  if (!archive) {
    zip_source_free(source);  // an archive would own it
    fail("it has no sound directory");
  }
  std::vector<ZipMember> members(zip_get_num_entries(archive.get(), 0));
  for (std::size_t i = 0; i < members.size(); ++i) members[i] = member_of(archive.get(), source, i);
  return members;
}

}  // namespace

const void* metamr_plugin_3() {
  static constexpr ZipPlugin plugin{members_of};
  return &plugin;
}

}  // namespace metamr::detail
