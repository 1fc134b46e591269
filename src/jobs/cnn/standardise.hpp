#pragma once

#include <cmath>

#include "jobs/bad_values.hpp"
#include "jobs/cnn/class_numbers.hpp"
#include "jobs/cnn/training.hpp"

// The passes over the data's values that come before a network sees them.

namespace metamr::cnn {

struct Moments {
  double weight = 0;    ///< of the rows
  double left_out = 0;  ///< the weight of the values out of range
  double sum = 0;
  double squares = 0;

  friend METAMR_INLINE Moments operator+(const Moments& a, const Moments& b) {
    return {a.weight + b.weight, a.left_out + b.left_out, a.sum + b.sum, a.squares + b.squares};
  }
};

/// Gives 1 for a value out of range, and otherwise 0.
struct IsOutside {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;

  METAMR_INLINE double operator()(double value) const { return value < low || value > high ? 1 : 0; }
};

/// Into a Sum, weighted, of the values in range less `center`. A bad target or weight makes it NaN.
struct AddMoments {
  double center;
  IsOutside is_outside;

  METAMR_HD void operator()(auto& team, const auto& row) const {
    const auto outside = each(is_outside, cast<double>(row.x));
    const auto centered = (cast<double>(row.x) - center) * (1.0 - outside);
    const double nothing = row.weight >= 0 ? 0 * (team.sum(cast<double>(row.targets)) + row.weight) : NAN;
    team.emit(Moments{row.weight, row.weight * team.sum(outside), row.weight * team.sum(centered) + nothing,
                      row.weight * team.sum(square(centered))});
  }
};

template <Space S, class T>
Moments checked_moments(const LevelIn<S>& level, const Rows<T>& rows, double center, IsOutside is_outside = {}) {
  const Moments sums = MapReduceJob{AddMoments{center, is_outside}, Sum<Moments>{}}.run(level, rows).value();
  if (!std::isfinite(sums.sum + sums.squares)) detail::explain_bad_sum(level, rows);
  return sums;
}

struct Spread {
  double weight = 0;  ///< of the rows
  double mean = 0;
  double deviation = 0;
};

/// Of the values in range, in two passes. The deviation is NaN if there are none.
template <Space S, class T>
Spread spread_of(const LevelIn<S>& level, const Rows<T>& rows, IsOutside is_outside) {
  Spread spread;
  for (int pass = 0; pass < 2; ++pass) {
    const Moments sums = checked_moments(level, rows, spread.mean, is_outside);
    if (sums.weight == 0) detail::fail("every row has the weight 0");
    const double count = sums.weight * static_cast<double>(rows.x.columns()) - sums.left_out;
    if (count <= 0) return {.deviation = NAN};
    spread = {sums.weight, static_cast<T>(spread.mean + sums.sum / count), std::sqrt(sums.squares / count)};
  }
  return spread;
}

template <Space S, class T>
void Training<S, T>::check_values(const LevelIn<S>& level, const Rows<T>& rows, Index classes) {
  check_class_numbers(level, rows, classes);
  checked_moments(level, rows, 0);
}

// A few huge values would scale all others to nothing, so they are left out here, and clipped for the network.
template <Space S, class T>
double Training<S, T>::standardise(const LevelIn<S>& level, const Rows<T>& rows, CnnModel& model) {
  constexpr double reach = 4;        // deviations, beyond which lie at most 1/16 of the values
  constexpr double swamping = 100;   // how many times the deviation must fall without those
  constexpr double clipped_at = 10;  // deviations of the rest
  check_class_numbers(level, rows, model.network.classes());
  Spread spread = spread_of(level, rows, {});
  const double weight = spread.weight;
  while (spread.deviation > 0) {
    const Spread bulk =
        spread_of(level, rows, {spread.mean - reach * spread.deviation, spread.mean + reach * spread.deviation});
    const bool is_swamped = bulk.deviation > 0 && swamping * bulk.deviation < spread.deviation;
    if (!is_swamped) break;
    spread = bulk;
    model.limit = clipped_at;
  }
  const auto scale = static_cast<T>(1 / spread.deviation);
  model.shift = spread.mean;
  model.scale = std::isnormal(scale) ? scale : 1;
  return weight;
}

}  // namespace metamr::cnn
