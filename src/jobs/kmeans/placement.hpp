#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "metamr/core/view.hpp"

namespace metamr::kmeans {

/// Coordinates in which typical rows have values near 1: (value - origin) × scale. Only speed depends on their fit.
struct Placement {
  std::vector<double> origin;  ///< the rows' type holds these and the scale exactly
  double scale = 1;            ///< a power of two
};

/// A few rows, evenly spread: fewer if they are wide, as each column takes a median. It reads none.
template <class T>
MatrixView<const T> sample_of(MatrixView<const T> rows) {
  const Index most_samples = std::clamp<Index>(8192 / detail::greater<Index>(rows.columns(), 1), 15, 63);
  const Index count = detail::lesser(rows.rows(), most_samples);
  return {rows.data(), count, rows.columns(), rows.rows() / detail::greater<Index>(count, 1) * rows.stride()};
}

inline double median(std::vector<double>& values, double if_empty) {
  if (values.empty()) return if_empty;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

/// Centres and scales by the medians of a sample in host memory, which outliers do not sway.
template <class T>
Placement place(MatrixView<const T> sample) {
  std::vector<double> origin;
  std::vector<double> values;
  for (Index c = 0; c < sample.columns(); ++c) {
    values.clear();
    for (Index i = 0; i < sample.rows(); ++i) {
      if (std::isfinite(sample[i][c])) values.push_back(sample[i][c]);
    }
    origin.push_back(median(values, 0));
  }
  std::vector<double> spreads;
  for (Index i = 0; i < sample.rows(); ++i) {
    double spread = 0;
    for (Index c = 0; c < sample.columns(); ++c) spread = std::max(spread, std::abs(sample[i][c] - origin[c]));
    if (spread > 0) spreads.push_back(spread);
  }
  constexpr int widest_exponent = sizeof(T) == 4 ? 120 : 500;
  const int exponent = std::ilogb(median(spreads, 1));
  return {origin, std::ldexp(1.0, -std::clamp(exponent, -widest_exponent, widest_exponent))};
}

}  // namespace metamr::kmeans
