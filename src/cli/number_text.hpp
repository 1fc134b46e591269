#pragma once

#include <array>
#include <charconv>
#include <string>

namespace metamr::cli {

/// Appends the shortest text that reads back as the same value.
template <class T>
void append_number(std::string& text, T value) {
  std::array<char, 32> digits{};
  text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
}

}  // namespace metamr::cli
