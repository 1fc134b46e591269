#pragma once

#include <bit>
#include <string>
#include <string_view>
#include <vector>

#include "metamr/core/config.hpp"

// Writing NumPy's .npy format: a header, and then the values in C order.

namespace metamr::cli {

static_assert(std::endian::native == std::endian::little, "the types in our .npy headers are little-endian");

/// NumPy's own length of a header, in which any shape of two dimensions fits.
inline constexpr std::size_t npy_header_bytes = 128;

/// `type` is as NumPy spells it, such as "<f8". The header is padded to `bytes`, a multiple of 64 up to 256.
std::string npy_header(std::string_view type, const std::vector<Index>& shape, std::size_t bytes = npy_header_bytes);

/// Whether a file that starts like this has a header of `bytes`, though it would fit in the usual length.
bool has_padded_npy_header(std::string_view start, std::size_t bytes);

template <class T>
void append_bytes(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

/// An array's type, and the element that stands for each label.
struct NpyLabels {
  std::string type;
  std::vector<std::string> elements;
};

/// As int64 if all the labels are whole numbers, as float64 if all are numbers, and otherwise as Unicode strings.
NpyLabels npy_labels(const std::vector<std::string>& labels);

}  // namespace metamr::cli
