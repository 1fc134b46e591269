#include "metamr/data/tensor_file.hpp"

#include <zlib.h>

#include <array>
#include <bit>
#include <iomanip>
#include <nlohmann/json.hpp>

#include "files/io/input_file.hpp"
#include "files/text/cells.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/data/output_file.hpp"

namespace metamr {
namespace {

using detail::fail;
using nlohmann::json;

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr const char* metadata_key = "__metadata__";
constexpr std::array reserved_keys{"format", "format_version", "kind", "checksum"};
constexpr Index length_bytes = 8;
constexpr Index longest_header = 100'000'000;  // the safetensors limit

bool fits_its_shape(const Tensor& tensor) {
  Index bytes = detail::dtype_bytes(tensor.dtype);
  if (bytes == 0) return false;
  for (const Index size : tensor.shape) {
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) return false;
  }
  return bytes == std::ssize(tensor.bytes);
}

/// Covers the header's content, with sorted keys and no spaces, and then the data.
std::string checksum(const json& header_without_it, const std::vector<std::string_view>& data) {
  uLong sum = 0;
  const auto add = [&](std::string_view bytes) {
    if (!bytes.empty()) sum = crc32_z(sum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  };
  add(header_without_it.dump());
  for (const std::string_view bytes : data) add(bytes);
  return detail::text("crc32:", std::hex, std::setw(8), std::setfill('0'), sum);
}

int version_of(std::string_view kind) { return kind == "checkpoint" ? tensor_file_version : 1; }

json metadata_of(const TensorFile& content) {
  json metadata = content.metadata;
  for (const char* key : reserved_keys) {
    if (metadata.contains(key)) fail("the metadata key '", key, "' is reserved");
  }
  metadata["format"] = "metamr";
  metadata["format_version"] = std::to_string(version_of(content.kind));
  metadata["kind"] = content.kind;
  return metadata;
}

void write_file(const TensorFile& content, const std::filesystem::path& path) {
  json header{{metadata_key, metadata_of(content)}};
  for (const auto& [name, tensor] : content.tensors) {
    if (name == metadata_key) fail("the tensor name '", name, "' is reserved");
    if (!fits_its_shape(tensor)) fail("the tensor '", name, "' does not have the bytes of its type and shape");
  }
  std::vector<std::string_view> data;
  std::size_t offset = 0;
  for (const Index width : {8, 4, 1}) {  // the widest first, so that all are aligned
    for (const auto& [name, tensor] : content.tensors) {
      if (detail::dtype_bytes(tensor.dtype) != width) continue;
      header[name] = {
          {"dtype", tensor.dtype}, {"shape", tensor.shape}, {"data_offsets", {offset, offset + tensor.bytes.size()}}};
      offset += data.emplace_back(tensor.bytes).size();
    }
  }
  const std::string sum = checksum(header, data);
  header[metadata_key]["checksum"] = sum;
  std::string text = header.dump();
  const Index length = round_up(std::ssize(text), length_bytes);
  if (length > longest_header) fail("cannot write ", path.string(), ": its names and metadata exceed 100 MB");
  text.resize(length, ' ');

  OutputFile file{path};
  file.write({reinterpret_cast<const char*>(&length), length_bytes});
  file.write(text);
  for (const std::string_view bytes : data) file.write(bytes);
  file.commit();
}

[[noreturn]] void fail_as_damaged(const std::string& file, std::string_view why) {
  fail(file, ": the file is damaged: ", why, "; copy it again, or remove it and train anew");
}

/// The end of the header, from the first bytes of a file of this size.
Index header_end(const std::string& file, std::string_view start, Index size) {
  if (size == 0) fail(file, ": the file is empty; copy it again, or remove it and train anew");
  Index length = -1;
  if (std::ssize(start) > length_bytes) start.copy(reinterpret_cast<char*>(&length), length_bytes);
  if (length < 2 || length > longest_header || start[length_bytes] != '{') {
    fail(file,
         ": this is not a model file or a checkpoint, or its beginning is damaged; give a file that metamr saved");
  }
  if (length > size - length_bytes) fail_as_damaged(file, "it is cut off");
  return length_bytes + length;
}

std::string read_file(const std::filesystem::path& path) {
  detail::InputFile file{path};
  const Index size = file.size();
  header_end(file.name(), file.peek({0, length_bytes + 1}), size);  // a data file given by mistake may be huge
  return file.peek({0, size});
}

void check_origin(const std::string& file, const json& header) {
  const json metadata = header.value(metadata_key, json::object());
  if (metadata.value("format", "") != "metamr") {
    fail(file, ": this safetensors file was not saved by metamr, or is damaged; give a file that metamr saved");
  }
  const auto version = detail::parse_index(metadata.value("format_version", ""));
  if (!version || *version < 1) fail_as_damaged(file, "it has no format version");
  if (const int latest = version_of(metadata.value("kind", "")); *version > latest) {
    fail(file, ": it has format version ", *version, ", but this metamr reads up to ", latest, "; use a newer metamr");
  }
}

TensorFile parse_file(const std::string& file, std::string_view bytes) {
  const Index end = header_end(file, bytes, std::ssize(bytes));
  const std::string_view data = bytes.substr(end);
  const auto check_value = [&](int depth, json::parse_event_t /*event*/, json& value) {
    // Copies and dumps recurse, and converting a huge fraction to a count is undefined.
    if (depth > 3 || value.is_number_float()) fail_as_damaged(file, "its header is malformed");
    return true;
  };
  json header = json::parse(bytes.substr(length_bytes, end - length_bytes), check_value);
  check_origin(file, header);

  json& metadata = header.at(metadata_key);
  const std::string stored_sum = metadata.at("checksum");
  metadata.erase("checksum");
  TensorFile content{.kind = metadata.at("kind"), .metadata = metadata};
  for (const char* key : reserved_keys) content.metadata.erase(key);

  std::size_t used = 0;
  for (const auto& [name, entry] : header.items()) {
    if (name == metadata_key) continue;
    const std::array<std::size_t, 2> offsets = entry.at("data_offsets");
    if (offsets[1] > data.size()) fail_as_damaged(file, "it is cut off");
    if (offsets[0] > offsets[1] || offsets[1] - offsets[0] > data.size() - used) {
      fail_as_damaged(file, "its tensors overlap");
    }
    Tensor tensor{entry.at("dtype"), entry.at("shape"), std::string{data.substr(offsets[0], offsets[1] - offsets[0])}};
    if (!fits_its_shape(tensor)) fail_as_damaged(file, "a tensor does not have the bytes of its type and shape");
    used += tensor.bytes.size();
    content.tensors.emplace(name, std::move(tensor));
  }
  if (checksum(header, {data}) != stored_sum) fail_as_damaged(file, "its checksum does not match");
  return content;
}

}  // namespace

Index detail::dtype_bytes(std::string_view dtype) {
  if (dtype == "F64" || dtype == "I64" || dtype == "U64") return 8;
  if (dtype == "F32" || dtype == "I32" || dtype == "U32") return 4;
  return dtype == "U8" ? 1 : 0;
}

void save_tensors(const Level& level, const TensorFile& content, const std::filesystem::path& path) {
  level.together([&] {
    try {
      if (level.rank() == 0) write_file(content, path);
    } catch (const json::type_error&) {
      fail("cannot write ", path.string(), ": a name or a metadata entry is not UTF-8");
    }
  });
}

TensorFile load_tensors(const Level& level, const std::filesystem::path& path) {
  return level.together([&] {
    std::string bytes = level.rank() == 0 ? read_file(path) : "";
    broadcast(level, bytes);
    try {
      return parse_file(path, bytes);
    } catch (const json::exception&) {
      fail_as_damaged(path, "its header is malformed");
    }
  });
}

TensorFile load_tensors(const Level& level, const std::filesystem::path& path, std::string_view kind) {
  TensorFile content = load_tensors(level, path);
  level.guard([&] {
    if (content.kind == kind) return;
    fail(path.string(), ": it holds a ", detail::excerpt(content.kind), ", not a '", kind, "'");
  });
  return content;
}

}  // namespace metamr
