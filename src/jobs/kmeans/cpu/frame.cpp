#include "jobs/kmeans/cpu/frame.hpp"

#include <algorithm>
#include <cmath>

namespace metamr::kmeans::cpu {
namespace {

constexpr Index most_samples = 63;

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
Frame frame_of(MatrixView<const T> rows) {
  const Index count = std::min(rows.rows(), most_samples);
  const Index step = rows.rows() / std::max<Index>(count, 1);
  const MatrixView<const T> sample{rows.data(), count, rows.columns(), step * rows.stride()};
  const auto columns = static_cast<double>(rows.columns());
  constexpr int widest_exponent = sizeof(T) == 4 ? 120 : 500;

  Frame frame{.origin = column_medians(sample)};
  const int exponent = std::clamp(std::ilogb(typical_spread(sample, frame.origin)), -widest_exponent, widest_exponent);
  frame.scale = std::ldexp(1.0, -exponent);
  const double square_scale = frame.scale * frame.scale;

  // In units of 2^-24 × (|x|² + |c|²), for d columns: the sum errs by 2d, the row's norm by d/4, and the conversions
  // and last steps by under 24. The rest covers f64's error, and products of errors while they are small.
  frame.rounding = static_cast<float>((2.5 * columns + 32) * 0x1p-24);
  frame.underflow = static_cast<float>(0x1p-100 + columns * square_scale * 0x1p-535 * 0x1p-535);
  const bool errors_are_small = frame.rounding < 0.125F;
  frame.widest_square = errors_are_small ? static_cast<float>(std::min(0x1p96, 0x1p1016 * square_scale)) : -1;
  return frame;
}

template Frame frame_of(MatrixView<const float>);
template Frame frame_of(MatrixView<const double>);

}  // namespace metamr::kmeans::cpu
