#pragma once

#include <vector>

#include "metamr/core/buffer.hpp"

namespace metamr {

/// Local and blocking. A copy in the level's pool, which spares a GPU the wait of an allocation.
template <class T>
Buffer<T> upload(const Level& level, const std::vector<T>& values) {
  Buffer<T> buffer{level, std::ssize(values), Allocation::scratch};
  buffer.assign(values);
  return buffer;
}

}  // namespace metamr
