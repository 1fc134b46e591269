#pragma once

#include <vector>

#include "metamr/core/buffer.hpp"

namespace metamr::smooth {

/// A copy of host values in memory from the level's pool, so that a short fit on a GPU does not wait for allocations.
template <class T>
Buffer<T> pooled(const Level& level, const std::vector<T>& values) {
  Buffer<T> buffer{level, std::ssize(values), Allocation::scratch};
  buffer.assign(values);
  return buffer;
}

}  // namespace metamr::smooth
