#include "jobs/kmeans/placement.hpp"

#include <algorithm>
#include <cmath>

namespace metamr::kmeans {
namespace {

double median(std::vector<double>& values, double if_empty) {
  if (values.empty()) return if_empty;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

template <class T>
std::vector<double> column_medians(MatrixView<const T> sample) {
  std::vector<double> medians;
  std::vector<double> values;
  for (Index c = 0; c < sample.columns(); ++c) {
    values.clear();
    for (Index i = 0; i < sample.rows(); ++i) {
      if (std::isfinite(sample[i][c])) values.push_back(sample[i][c]);
    }
    medians.push_back(median(values, 0));
  }
  return medians;
}

template <class T>
double typical_spread(MatrixView<const T> sample, const std::vector<double>& origin) {
  std::vector<double> spreads;
  for (Index i = 0; i < sample.rows(); ++i) {
    double spread = 0;
    for (Index c = 0; c < sample.columns(); ++c) spread = std::max(spread, std::abs(sample[i][c] - origin[c]));
    if (spread > 0) spreads.push_back(spread);
  }
  return median(spreads, 1);
}

}  // namespace

template <class T>
Placement place(MatrixView<const T> sample) {
  constexpr int widest_exponent = sizeof(T) == 4 ? 120 : 500;
  Placement placement{.origin = column_medians(sample)};
  const int exponent = std::ilogb(typical_spread(sample, placement.origin));
  placement.scale = std::ldexp(1.0, -std::clamp(exponent, -widest_exponent, widest_exponent));
  return placement;
}

template Placement place(MatrixView<const float>);
template Placement place(MatrixView<const double>);

}  // namespace metamr::kmeans
