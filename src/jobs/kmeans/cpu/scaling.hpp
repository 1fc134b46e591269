#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "jobs/kmeans/placement.hpp"

namespace metamr::kmeans::cpu {

/// Factors that outweigh a few f32 roundings, so that a bound stays one.
inline constexpr float upward = 1 + 0x1p-21F;
inline constexpr float downward = 1 - 0x1p-21F;

/// How the screen works out a squared distance.
enum class Form : std::uint8_t {
  expanded,
  differences,  ///< up to twice as slow, but it can tell centres apart some hundred times farther from the origin
};

/// The f32 coordinates of the screen and of all bounds.
///
/// A point's slack is `rounding` × its squared norm + `underflow`. For a row and a centre within `widest_square`,
/// |x|² + |c|² - 2x·c in f32, summed in any order, is within their two slacks of the square that f64 finds.
/// Σ(x - c)² is within their two smaller slacks of that form, and a share of itself.
struct Scaling : Placement {
  float rounding = 0;
  float underflow = 0;
  float widest_square = 0;  ///< beyond this squared norm, f32 or f64 might overflow

  // Rounding the two points changes their distance D by e ≤ 2^-24 × (|x| + |c|), and 2eD ≤ 2^-11 × D² + 2^11 × e².
  float slack(float square, Form form) const {
    return (form == Form::expanded ? rounding : 0x1p-35F) * square + underflow;
  }
  float share(Form form) const { return form == Form::expanded ? 0 : 0x1p-11F + rounding; }

  /// What a score keeps of a point's squared norm.
  float least_square(float square, Form form) const {
    return (form == Form::expanded ? square : 0) - slack(square, form);
  }
};

inline Scaling scaling_of(Placement placement) {
  Scaling scaling{std::move(placement)};
  const auto columns = static_cast<double>(scaling.origin.size());
  const double square_scale = scaling.scale * scaling.scale;

  // In units of 2^-24 × (|x|² + |c|²), for d columns: the sum errs by 2d, the row's norm by d/4, and the conversions
  // and last steps by under 24. The rest covers f64's error, and products of errors while they are small.
  scaling.rounding = static_cast<float>((2.5 * columns + 32) * 0x1p-24);
  scaling.underflow = static_cast<float>(0x1p-100 + columns * square_scale * 0x1p-535 * 0x1p-535);
  const bool errors_are_small = scaling.rounding < 0.125F;
  scaling.widest_square = errors_are_small ? static_cast<float>(std::min(0x1p96, 0x1p1016 * square_scale)) : -1;
  return scaling;
}

}  // namespace metamr::kmeans::cpu
