#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "files/table/table.hpp"

namespace metamr::detail {

/// How a binary file stores a number.
struct ElementType {
  char kind = 'f';  ///< as in NumPy: f for floating point, i for signed, u for unsigned, b for Boolean
  Index bytes = 0;
  bool big_endian = false;
};

/// Fills `to` with elements that start `stride` bytes apart, at any alignment.
using Decoder = void (*)(const char* from, Index stride, std::span<double> to);

/// Null for a type that cannot be read.
Decoder decoder_for(ElementType type);

/// What the header of a binary file declares. The first dimension counts rows; the others are flattened.
struct ArrayLayout {
  Index offset = 0;  ///< of the first element
  ElementType element{};
  std::vector<Index> dimensions{};
  bool column_major = false;
};

/// Whether a file that starts so is .npy or IDX.
bool is_array(std::string_view start);

/// For such a file. Throws if its header is damaged.
ArrayLayout read_array_header(InputFile& file);

std::unique_ptr<Table> open_array(std::shared_ptr<InputFile> file, const ArrayLayout& layout);

}  // namespace metamr::detail
