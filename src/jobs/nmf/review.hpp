#pragma once

#include <cmath>

#include "jobs/nmf/hals.hpp"
#include "jobs/nmf/tabulated.hpp"
#include "metamr/iterate/loop.hpp"

namespace metamr::nmf {

/// Sweeps judge a fit that leaves less of the data's squares as if it left this much, as an exact fit's objective may
/// fall for ever.
inline constexpr double least_share = 1e-6;

/// Ends a round: balances the penalties, and judges convergence.
///
/// The scales are 2 × k. Component j of W is that of the sweeps times scales[0][j], and of H times the inverse,
/// scales[1][j]. They change only the penalties, which sweeps alone would balance very slowly.
struct Review {
  Sums w;
  Sums h;
  MatrixView<double> scales;
  Penalties penalties;
  double cells;     ///< the rows' weight × columns
  double rounding;  ///< the fall that rounding alone can show
  double tolerance;
  double least_loss;  ///< a fit that leaves less is judged as if it left that much
  Round round;

  METAMR_HD Progress judge(auto& team, double squared_error) const {
    const Index k = scales.columns();
    const double balanced = team.sum(tabulate<double>(k, [&](Index j) { return balance(j).fall; }));
    team.assign(scales[1], tabulate<double>(k, [&](Index j) { return scales[1][j] * std::exp(balance(j).step); }));
    team.assign(scales[0], 1.0 / scales[1]);
    const double loss = squared_error / 2 + team.sum(tabulate<double>(k, [&](Index j) { return penalty(j); }));
    const double fall = *w.fall * round.share + *h.fall + balanced;
    const double weakest =
        team.min(tabulate<double>(k, [&](Index j) { return strength(j) > 0 ? strength(j) : HUGE_VAL; }));

    // The fall is the squared gradient, scaled and projected. A weak component may still move far for its own size.
    const double excess = fall <= rounding ? 0 : fall - rounding;
    Progress progress{.change = excess == 0 ? 0 : excess / Max<double>{}(loss, least_loss),
                      .objective = (loss < 0 ? 0 : loss) / cells};
    if (!(progress.change <= tolerance)) return progress;
    const bool is_settled = excess <= 100 * tolerance * round.share * Max<double>{}(weakest, least_loss);
    if (is_settled && round.exact) return progress;
    progress.needs_whole_pass = is_settled && progress.change <= tolerance * round.share;
    progress.change = unsettled;
    return progress;
  }

  struct Balance {
    double step = 0;  ///< of the logarithm of H's scale: never beyond the best
    double fall = 0;
  };

  METAMR_HD Balance balance(Index j) const {
    const double scale = scales[1][j];
    const double on_w = penalties.w.slope(w.of_columns[j] / scale, w.gram[j][j] / (scale * scale));
    const double on_h = penalties.h.slope(h.of_columns[j] * scale, h.gram[j][j] * (scale * scale));
    if (!(on_w > 0 && on_h > 0 && strength(j) > 1e-12 * least_loss)) return {};
    const double step = std::log(on_w / on_h) / 4;
    return {step, step * (on_w - on_h)};
  }

  METAMR_HD double penalty(Index j) const {
    const double scale = scales[1][j];
    return penalties.w.of(w.of_columns[j] / scale, w.gram[j][j] / (scale * scale)) +
           penalties.h.of(h.of_columns[j] * scale, h.gram[j][j] * (scale * scale));
  }

  /// ‖w ⊗ h‖².
  METAMR_HD double strength(Index j) const { return w.gram[j][j] * h.gram[j][j]; }
};

/// Reviews a round of sweeps, whose totals give the error.
struct ReviewSweeps {
  Review review;
  double squares;  ///< of the data
  Progress* out;

  METAMR_HD void operator()(auto& team) const {
    const Index k = review.scales.columns();
    const double change = team.sum(tabulate<double>(k * k, [&](Index cell) {
      const Index j = cell / k;
      const Index l = cell % k;
      return review.w.gram[j][l] * review.h.gram[j][l] - (j == l ? 2 * review.h.cross[j][j] : 0);
    }));
    const Progress progress = review.judge(team, squares + change);
    team.once([&] { *out = progress; });
  }
};

}  // namespace metamr::nmf
