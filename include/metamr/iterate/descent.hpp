#pragma once

#include <cmath>
#include <type_traits>

#include "metamr/core/expression.hpp"
#include "metamr/core/operations.hpp"
#include "metamr/iterate/loop.hpp"

namespace metamr {

/// The update `w -= rate × (the reduced gradient / records)`, for a job with one Vector sum.
/// Under Fsp it takes the round's share of that step. Its change is the length of the step that w really took, over the
/// length of the new w.
struct Descent {
  double rate;

  template <class AnyTeam, class AnyTotals, class T>
  METAMR_INLINE Progress operator()(AnyTeam& team, const AnyTotals& totals, View<T> w, const Round& round) const {
    static_assert(std::is_floating_point_v<T>, "Descent takes fractional steps, so its state must be float or double");
    const T scale = round.records > 0 ? static_cast<T>(rate * round.share / static_cast<double>(round.records)) : T{};
    const auto next = w - scale * cast<T>(totals.value());
    const double moved = team.sum(square(cast<double>(next - w)));
    const double length = team.sum(square(cast<double>(next)));
    team.assign(w, next);
    return {.change = length > 0 && detail::is_finite(length) ? std::sqrt(moved / length) : moved + length};
  }
};

}  // namespace metamr
