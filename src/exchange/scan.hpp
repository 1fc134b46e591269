#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "metamr/core/level.hpp"

// What a rank needs to know of all others, without a value from each. The calls are collective, on host memory, and
// take log2(ranks) steps. A leaf sends nothing.

namespace metamr::detail {

/// As Exchange::scan.
Scanned<std::string> scan_bytes(const Level& level, std::string own, JoinBytes join);

/// As Exchange::deliver.
std::vector<Message> deliver(const Level& level, std::vector<Message> messages);

template <class T>
requires std::is_trivially_copyable_v<T> std::string to_bytes(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// `T{}` if there are none.
template <class T>
requires std::is_trivially_copyable_v<T> T from_bytes(std::string_view bytes) {
  T value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

/// `join(lower, higher)` is associative, and must not throw. On rank 0, `before` is `T{}`.
template <class T, class Join>
Scanned<T> scan_ranks(const Level& level, const T& own, const Join& join) {
  if (level.ranks() == 1) return {{}, own};
  const auto [before, all] = scan_bytes(level, to_bytes(own), [&](std::string_view lower, std::string_view higher) {
    return to_bytes<T>(join(from_bytes<T>(lower), from_bytes<T>(higher)));
  });
  return {from_bytes<T>(before), from_bytes<T>(all)};
}

}  // namespace metamr::detail
