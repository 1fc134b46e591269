#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "metamr/data/partition.hpp"

namespace metamr::detail {

/// What long work calls between short steps, on any thread, so that its caller can end it by throwing.
struct Progress {
  std::function<void()> call{};

  void operator()() const {
    if (call) call();
  }

  /// The same for one item in many.
  void at(Index item) const {
    if (item % 256 == 0) (*this)();
  }

  /// The first touch of gigabytes takes seconds.
  template <class Value>
  void grow(std::vector<Value>& values, Index size) const {
    constexpr Index step = Index{1} << 22;
    values.reserve(size);
    for (; std::ssize(values) < size; (*this)()) values.resize(std::min(size, std::ssize(values) + step));
  }
};

/// Collective. As the public one.
template <class T, class Matrix>
Dataset<T, Matrix> repartition(const Level& level, Dataset<T, Matrix> data, const Partition& partition,
                               const Progress& progress);

}  // namespace metamr::detail
