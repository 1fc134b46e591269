#include "cli/npy.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>

#include "cli/number_text.hpp"
#include "metamr/core/error.hpp"

namespace metamr::cli {
namespace {

constexpr std::string_view magic_and_version{"\x93NUMPY\x01\x00", 8};
constexpr std::size_t prefix_bytes = magic_and_version.size() + 2;

std::string prefix_for(std::size_t header_bytes) {
  return detail::text(magic_and_version, static_cast<char>(header_bytes - prefix_bytes), '\0');
}

template <class T>
NpyLabels numbers(const char* type, const std::vector<std::string>& labels) {
  NpyLabels array{type, {}};
  for (const std::string& label : labels) append_bytes(array.elements.emplace_back(), *number_in<T>(label));
  return array;
}

NpyLabels strings(const std::vector<std::string>& labels) {
  NpyLabels array;
  std::size_t longest = sizeof(char32_t);
  for (const std::string& label : labels) {
    std::string& element = array.elements.emplace_back();
    for (const char32_t letter : std::filesystem::path{label}.u32string()) append_bytes(element, letter);
    longest = std::max(longest, element.size());
  }
  for (std::string& element : array.elements) element.resize(longest);
  array.type = detail::text("<U", longest / sizeof(char32_t));
  return array;
}

}  // namespace

std::string npy_header(std::string_view type, const std::vector<Index>& shape, std::size_t bytes) {
  const std::string sides = shape.size() == 1 ? detail::text(shape[0], ',') : detail::text(shape[0], ", ", shape[1]);
  std::string header =
      detail::text(prefix_for(bytes), "{'descr': '", type, "', 'fortran_order': False, 'shape': (", sides, "), }");
  header.resize(bytes - 1, ' ');
  return header + '\n';
}

bool has_padded_npy_header(std::string_view start, std::size_t bytes) {
  return start.starts_with(prefix_for(bytes) + "{'descr': '") &&
         start.find_first_not_of(' ', npy_header_bytes - 1) == bytes - 1;
}

NpyLabels npy_labels(const std::vector<std::string>& labels) {
  const auto is_whole = [](const std::string& label) { return number_in<std::int64_t>(label).has_value(); };
  const auto is_exact = [](const std::string& label) {
    return std::abs(number_in<double>(label).value_or(NAN)) < 0x1p53;
  };
  if (std::ranges::all_of(labels, is_whole)) return numbers<std::int64_t>("<i8", labels);
  return std::ranges::all_of(labels, is_exact) ? numbers<double>("<f8", labels) : strings(labels);
}

}  // namespace metamr::cli
