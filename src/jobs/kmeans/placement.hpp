#pragma once

#include <vector>

#include "metamr/core/view.hpp"

namespace metamr::kmeans {

/// Coordinates in which typical rows have values near 1: (value - origin) × scale. Only speed depends on their fit.
struct Placement {
  std::vector<double> origin;  ///< the rows' type holds these and the scale exactly
  double scale = 1;            ///< a power of two
};

/// A few rows, evenly spread. It reads none.
template <class T>
MatrixView<const T> sample_of(MatrixView<const T> rows) {
  constexpr Index most_samples = 63;
  const Index count = detail::lesser(rows.rows(), most_samples);
  return {rows.data(), count, rows.columns(), rows.rows() / detail::greater<Index>(count, 1) * rows.stride()};
}

/// Centres and scales by the medians of a sample in host memory, which outliers do not sway.
template <class T>
Placement place(MatrixView<const T> sample);

}  // namespace metamr::kmeans
