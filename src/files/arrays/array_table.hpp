#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "files/table/table.hpp"

namespace metamr::detail {

/// How a binary file stores a number or a text.
struct ElementType {
  /// As in NumPy: f for floating point, i for signed, u for unsigned, b for Boolean, S for bytes, U for UTF-32.
  /// B is bfloat16.
  char kind = 'f';
  Index bytes = 0;
  bool big_endian = false;

  bool is_text() const { return kind == 'S' || kind == 'U'; }
};

/// Fills `to` with elements that start `stride` bytes apart, at any alignment.
using Decoder = void (*)(const char* from, Index stride, std::span<double> to);

/// Null for a type that is no number that can be read.
Decoder decoder_for(ElementType type);

/// An element of a text type, without its padding. UTF-32 becomes UTF-8.
std::string decode_text(ElementType type, const char* from);

/// Makes a stored text UTF-8. Throws CellError for this column if it is empty.
void check_stored_label(std::string& label, Index column);

inline constexpr const char* text_is_no_number =
    "it holds text, not numbers; use --one-hot if it is a class label for linreg, or leave the column out with "
    "--ignore";

/// What the header of a binary file declares. The first dimension counts rows; the others are flattened.
struct ArrayLayout {
  Index offset = 0;  ///< of the first element
  ElementType element{};
  std::vector<Index> dimensions{};
  bool column_major = false;
  std::optional<std::uint32_t> checksum{};  ///< the CRC-32 of the whole file
};

/// Throws for dimensions that make no table.
TableShape array_shape(const std::string& file, const std::vector<Index>& dimensions);

/// Whether a file that starts so is .npy or IDX.
bool is_array(std::string_view start);

/// For such a file. Throws if its header is damaged.
ArrayLayout read_array_header(InputFile& file);

std::unique_ptr<Table> open_array(std::shared_ptr<InputFile> file, const ArrayLayout& layout);

}  // namespace metamr::detail
