#pragma once

#include <cmath>

#include "metamr/core/operations.hpp"

// A screen rounds a row x and the centres c, and scores each centre as |c|²/2 - x·c in f32. Rounding moves a point
// by a known length, and so any distance by no more; the f32 sum errs in the squared distance. All is in frame units.

namespace metamr::kmeans::gpu {

/// Factors that outweigh the f32 roundings of a bound itself.
inline constexpr float upward = 1 + 0x1p-18F;
inline constexpr float downward = 1 - 0x1p-18F;

/// Finite, so that its last bits can be overwritten, but twice it is not.
inline constexpr float far_score = 0x1p127F;

/// How a screen rounds.
struct Precision {
  float unit;       ///< rounding moves a point by at most this × (its length + `underflow`)
  float underflow;  ///< a length
  float summing;    ///< a squared distance errs by at most this × (|x| + |c|)²
  float widest;     ///< a centre beyond this length is far: it has `far_score`

  static Precision of_f32(Index columns) {
    return {0x1p-23F, 0x1p-40F, static_cast<float>(columns + 8) * 0x1p-23F, 0x1p40F};
  }

  /// Tensor cores truncate each term, and each partial sum, to no fewer than the 24 leading bits of the largest.
  /// Ranking may cost a score four more.
  static Precision of_f16(Index columns) {
    const auto count = static_cast<float>(columns);
    const float summing = (1.25F * count + 48) * 0x1p-23F;
    return {0x1p-11F * upward, 0x1p-14F * std::sqrt(count), summing < 0.1F ? summing : INFINITY, 0x1p15F};
  }
};

/// Over all centres.
struct Extremes {
  float longest = 0;  ///< of those that are not far, once rounded
  float worst_rounding = 0;
  float nearest_far = INFINITY;
  float most_drift = 0;  ///< since the last round
};

/// Of a rounded row.
struct alignas(8) RowNote {
  float square;
  float rounding;  ///< how far that moved it
};

struct Verdict {
  float margin;     ///< if above 0, every other centre is this much farther than the best-scoring one
  float threshold;  ///< the nearest centre scores at most this; -infinity if the screen cannot tell
};

__device__ __forceinline__ float root(float square) {
  float result;
  asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(square));
  return result;
}

/// From a row's two least scores. A row that is out of range has a square that is not finite, and is left open.
__device__ __forceinline__ Verdict judge(const Precision& precision, const Extremes& centers, RowNote row, float least,
                                         float second) {
  const float length = root(row.square) * upward + precision.underflow;
  const float least_square = fmaxf(2 * least + row.square, 0);
  const float second_square = fmaxf(2 * second + row.square, 0);

  // The errors are those of centres within reach, as the best one is, so that an outlying centre widens none.
  const float wanted_reach = 2 * (length + root(second_square));
  const float reach = fminf(wanted_reach, centers.longest) + precision.underflow;
  const float out_of_reach = wanted_reach < centers.longest ? wanted_reach : centers.nearest_far;
  const float beyond = out_of_reach * (1 - 0x1p-10F) - length - row.rounding;

  const float summing = precision.summing * (length + reach) * (length + reach);
  const float rounding = (row.rounding + fminf(centers.worst_rounding, precision.unit * reach)) * upward;
  const float upper = root(least_square + summing) * upward + rounding;
  const float lower = root(fmaxf(second_square - summing, 0)) * downward - rounding;
  const float widest_square = (upper + rounding) * (upper + rounding) * upward + summing;
  return {fminf(lower, beyond) - upper, beyond > upper ? (widest_square - row.square) / 2 : -INFINITY};
}

/// What is left of a margin once the row's centre has drifted, and any other as far as the most.
__device__ __forceinline__ float margin_after(float margin, float own_drift, float most_drift) {
  return __fsub_rd(margin, __fadd_ru(own_drift, most_drift));
}

/// A margin that is NaN proves nothing either.
METAMR_INLINE bool is_open(float margin) { return !(margin > 0); }

}  // namespace metamr::kmeans::gpu
