#pragma once

#include <vector>

#include "metamr/core/view.hpp"

namespace metamr::kmeans::cpu {

/// Factors that outweigh a few f32 roundings, so that a bound stays one.
inline constexpr float upward = 1 + 0x1p-21F;
inline constexpr float downward = 1 - 0x1p-21F;

/// The f32 coordinates of the screen and of all bounds: (value - origin) × scale. Only speed depends on their fit.
///
/// A point's slack is `rounding` × its squared norm + `underflow`. For a row and a centre within `widest_square`,
/// |x|² + |c|² - 2x·c in f32, summed in any order, is within their two slacks of the square that f64 finds.
struct Frame {
  std::vector<double> origin;  ///< the rows' type holds these and the scale exactly
  double scale = 1;            ///< a power of two
  float rounding = 0;
  float underflow = 0;
  float widest_square = 0;  ///< beyond this squared norm, f32 or f64 might overflow

  float slack(float square) const { return rounding * square + underflow; }
};

/// Centres and scales by the medians of a sample, which outliers do not sway.
template <class T>
Frame frame_of(MatrixView<const T> rows);

}  // namespace metamr::kmeans::cpu
