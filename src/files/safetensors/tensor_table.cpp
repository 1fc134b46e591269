// A tensor of a safetensors file from elsewhere, as a table.

#include <array>
#include <nlohmann/json.hpp>

#include "files/arrays/array_table.hpp"
#include "files/containers/containers.hpp"
#include "files/text/cells.hpp"

namespace metamr::detail {
namespace {

/// From a name such as F32, BF16, I64 or U8.
ElementType tensor_element(const std::string& dtype, const std::string& file) {
  if (dtype == "BOOL") return {'b', 1};
  if (dtype == "BF16") return {'B', 2};
  ElementType type;
  if (!dtype.empty() && !dtype.starts_with('B'))
    type = {folded(dtype)[0], parse_index(dtype.substr(1)).value_or(0) / 8};
  if (decoder_for(type) != nullptr) return type;
  fail(file, ": elements of type ", excerpt(dtype), " cannot be read; save the tensor as float32 or float64");
}

std::unique_ptr<Table> open_tensor(const std::shared_ptr<InputFile>& file, const std::string& array) {
  constexpr Index length_bytes = sizeof(Index);
  Index length = 0;
  file->read(0, {reinterpret_cast<char*>(&length), length_bytes});
  if (length < 0 || length > longest_head) fail_to_open(file->name(), "a safetensors file", "its header is too long");
  const auto is_plain = [](int depth, nlohmann::json::parse_event_t /*event*/, nlohmann::json& value) {
    return depth <= 3 && !value.is_number_float();
  };
  nlohmann::json header = nlohmann::json::parse(file->peek({length_bytes, length}), is_plain);
  if (array.empty() && header.value("__metadata__", nlohmann::json::object()).value("format", "") == "metamr") {
    fail(file->name(), ": this is a safetensors file, such as a model; check the order of the files");
  }
  header.erase("__metadata__");
  std::vector<std::string> names;
  for (const auto& entry : header.items()) names.push_back(entry.key());
  const std::string& name = names[choose_array(file->name(), array, names)];
  const nlohmann::json& tensor = header.at(name);
  const std::array<Index, 2> offsets = tensor.at("data_offsets");
  const bool is_within = offsets[0] >= 0 && offsets[0] <= offsets[1] && offsets[1] <= file->size();
  file->narrow_to(name,
                  is_within ? Extent{length_bytes + length + offsets[0], offsets[1] - offsets[0]} : Extent{-1, 0});
  return open_array(file,
                    {.element = tensor_element(tensor.at("dtype"), file->name()), .dimensions = tensor.at("shape")});
}

}  // namespace

std::unique_ptr<Table> open_safetensors(const std::shared_ptr<InputFile>& file, const std::string& array) {
  try {
    return open_tensor(file, array);
  } catch (const nlohmann::json::exception&) {
    fail_to_open(file->path(), "a safetensors file", "its header is malformed");
  }
}

}  // namespace metamr::detail
