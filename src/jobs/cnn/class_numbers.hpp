#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "metamr/core/blocks.hpp"

namespace metamr::cnn {

/// Whether the targets are a class's number, in place of each class's share.
template <class T>
METAMR_INLINE bool has_class_numbers(const Rows<T>& rows, Index classes) {
  return rows.y.columns() == 1 && classes > 1;
}

/// Local. If the targets are class numbers, waits for the level, and throws on one that is no class.
template <class T>
void check_class_numbers(const Level& level, const Rows<T>& rows, Index classes) {
  if (!has_class_numbers(rows, classes)) return;
  std::vector<T> numbers(std::min<Index>(rows.size(), 1 << 20));
  for (Index first = 0; first < rows.size(); first += std::ssize(numbers)) {
    const Index count = std::min(std::ssize(numbers), rows.size() - first);
    level.backend().copy_rows(detail::as_bytes(MatrixView<T>{numbers.data(), count, 1}),
                              detail::as_bytes(rows.y.slice({first, count})));
    level.fence();
    for (Index i = 0; i < count; ++i) {
      const double number = numbers[i];
      if (number >= 0 && number < static_cast<double>(classes) && std::floor(number) == number) continue;
      const bool has_place = rows.positions == nullptr;
      detail::fail(has_place ? detail::text("row ", rows.holding().index_of(first + i), " (counting from 0): ") : "",
                   "the target is no class from 0 to ", classes - 1);
    }
  }
}

}  // namespace metamr::cnn
