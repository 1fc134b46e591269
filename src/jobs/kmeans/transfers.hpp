#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "jobs/upload.hpp"
#include "metamr/core/buffer.hpp"
#include "metamr/core/collectives.hpp"

// Moves a few values between a level's memory, its host and the other ranks.

namespace metamr::kmeans {

/// Local and blocking. The values as the host can read them, until the level's next transfer or exchange.
template <class Value>
View<const Value> peek(const Level& level, const Value* values, Index count) {
  if (level.space() == Space::host || count == 0) return {values, count};
  const Index bytes = count * Index{sizeof(Value)};
  std::byte* const pinned = level.backend().staging(bytes);
  level.backend().copy(pinned, values, bytes);
  level.fence();
  return {reinterpret_cast<const Value*>(pinned), count};
}

/// Collective. All ranks' host values, one rank's after another's.
template <class Value>
std::vector<Value> concatenate(const Level& level, View<const Value> mine) {
  if (level.ranks() == 1) return {mine.begin(), mine.end()};
  const std::string own(reinterpret_cast<const char*>(mine.begin()), reinterpret_cast<const char*>(mine.end()));
  std::vector<Value> all;
  for (const std::string& bytes : all_gather(level, own)) {
    if (bytes.empty()) continue;
    const std::size_t before = all.size();
    all.resize(before + bytes.size() / sizeof(Value));
    std::memcpy(all.data() + before, bytes.data(), bytes.size());
  }
  return all;
}

}  // namespace metamr::kmeans
