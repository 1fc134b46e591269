#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "files/arrays/array_table.hpp"
#include "files/text/cells.hpp"

namespace metamr::detail {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";

std::string header_bytes(InputFile& file, Extent bytes) {
  std::string content = file.peek(bytes);
  if (std::ssize(content) < bytes.count) {
    fail(file.name(), ": the file is cut off within its header; copy or download it again");
  }
  return content;
}

Index header_integer(InputFile& file, Index offset, ElementType type) {
  double value = 0;
  decoder_for(type)(header_bytes(file, {offset, type.bytes}).data(), type.bytes, {&value, 1});
  return static_cast<Index>(value);
}

/// What follows a key in the text of a Python dictionary; empty without the key.
std::string_view value_after(std::string_view dictionary, const std::string& key) {
  const auto at = std::min(dictionary.find("'" + key + "'"), dictionary.find('"' + key + '"'));
  const auto colon = dictionary.find(':', at);
  return colon == std::string_view::npos ? std::string_view{} : trim(dictionary.substr(colon + 1));
}

std::optional<std::vector<Index>> parse_shape(std::string_view text) {
  const auto close = text.find(')');
  if (!text.starts_with('(') || close == std::string_view::npos) return std::nullopt;
  std::vector<Index> dimensions;
  for (text = trim(text.substr(1, close - 1)); !text.empty();) {
    const auto comma = std::min(text.find(','), text.size());
    std::string_view digits = trim(text.substr(0, comma));
    if (digits.ends_with('L')) digits.remove_suffix(1);  // Python 2
    const auto size = parse_index(digits);
    if (!size) return std::nullopt;
    dimensions.push_back(*size);
    text = trim(text.substr(std::min(comma + 1, text.size())));
  }
  return dimensions;
}

ElementType parse_type(std::string_view text, const std::string& file) {
  if (text.starts_with('[')) fail(file, ": the array has named fields; save it as a plain array of numbers");
  const std::string_view code = text.substr(1, text.find(text.front(), 1) - 1);  // such as <f8
  if (code == "|O")
    fail(file, ": the array holds Python objects; save labels .astype(str), and numbers .astype(float)");
  ElementType type;
  if (code.size() >= 3 && std::string_view{"<>|="}.find(code[0]) != std::string_view::npos) {
    type = {.kind = code[1], .bytes = parse_index(code.substr(2)).value_or(0), .big_endian = code[0] == '>'};
  }
  if (type.is_text() && type.bytes > 0 && type.bytes <= longest_npy_header) {
    type.bytes *= type.kind == 'U' ? 4 : 1;
  } else if (type.kind == 'B' || decoder_for(type) == nullptr) {
    fail(file, ": elements of type ", excerpt(code), " cannot be read; save the array as float32 or float64");
  }
  return type;
}

std::optional<ElementType> idx_type(char code) {
  constexpr std::string_view codes = "\x08\x09\x0b\x0c\x0d\x0e";
  constexpr std::array<ElementType, 6> types{
      {{'u', 1, true}, {'i', 1, true}, {'i', 2, true}, {'i', 4, true}, {'f', 4, true}, {'f', 8, true}}};
  const std::size_t place = codes.find(code);
  return place < types.size() ? std::optional{types[place]} : std::nullopt;
}

ArrayLayout read_npy_header(InputFile& file) {
  const Index version = header_integer(file, 6, {'u', 1});
  if (version < 1 || version > 3) {
    fail(file.name(), ": .npy version ", version, " cannot be read; save the array in version 1, 2 or 3");
  }
  const Index length_bytes = version == 1 ? 2 : 4;
  const Extent text{8 + length_bytes, header_integer(file, 8, {'u', length_bytes})};
  if (text.count > longest_npy_header) {
    fail(file.name(), ": the .npy header is longer than ", longest_npy_header >> 20, " MiB; save the array again");
  }
  const std::string dictionary = header_bytes(file, text);

  const std::string_view type = value_after(dictionary, "descr");
  const std::string_view order = value_after(dictionary, "fortran_order");
  const auto dimensions = parse_shape(value_after(dictionary, "shape"));
  if (type.empty() || !dimensions || !(order.starts_with("True") || order.starts_with("False"))) {
    fail(file.name(), ": the .npy header is damaged; save the array again");
  }
  return {text.end(), parse_type(type, file.name()), *dimensions, order.starts_with("True")};
}

ArrayLayout read_idx_header(InputFile& file) {
  const Index dimensions = header_integer(file, 3, {'u', 1});
  ArrayLayout layout{.offset = 4 + 4 * dimensions, .element = idx_type(header_bytes(file, {2, 1})[0]).value()};
  for (Index i = 0; i < dimensions; ++i) layout.dimensions.push_back(header_integer(file, 4 + 4 * i, {'u', 4, true}));
  return layout;
}

}  // namespace

bool is_array(std::string_view start) {
  return start.starts_with(npy_magic) || (start.size() >= 4 && start[0] == 0 && start[1] == 0 && idx_type(start[2]));
}

ArrayLayout read_array_header(InputFile& file) {
  return file.peek({0, std::ssize(npy_magic)}) == npy_magic ? read_npy_header(file) : read_idx_header(file);
}

}  // namespace metamr::detail
