#pragma once

#include <algorithm>
#include <string>

#include "support/tables.hpp"

namespace test {

/// The same rows with each one-hot target replaced by its place.
template <class T>
Table<T> with_class_numbers(const Table<T>& one_hot) {
  Table<T> numbered{one_hot.rows, one_hot.columns, one_hot.x, {}, one_hot.weights};
  for (auto row = one_hot.y.begin(); row != one_hot.y.end(); row += one_hot.targets())
    numbered.y.push_back(static_cast<T>(std::max_element(row, row + one_hot.targets()) - row));
  return numbered;
}

/// As a load of class numbers gives it.
template <class T>
metamr::Dataset<T> spread_classes(const Table<T>& numbered, Index classes, const metamr::Level& level = cluster()) {
  metamr::Schema schema{.class_numbers = true};
  for (Index i = 0; i < classes; ++i) schema.classes.push_back(std::to_string(i));
  return metamr::copy_of(level, numbered.arrays(uneven_share(numbered.rows, level.rank(), level.ranks())), schema);
}

}  // namespace test
