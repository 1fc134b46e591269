#pragma once

#include <algorithm>
#include <vector>

namespace metamr::detail {

/// The upper middle one of at least one value.
template <class Values>
double median_of(const Values& values) {
  std::vector<double> order(values.begin(), values.end());
  const auto middle = order.begin() + std::ssize(order) / 2;
  std::nth_element(order.begin(), middle, order.end());
  return *middle;
}

}  // namespace metamr::detail
