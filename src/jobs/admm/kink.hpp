#pragma once

#include <cmath>

#include "metamr/core/config.hpp"

// The interior-point method's variables for one term max(threshold - margin, 0) of the objective.

namespace metamr::admm {

/// What a Newton step aims at for each kink's two products, pull × surplus and slack × shortfall.
struct Aim {
  double product = 0;
  double correction = 0;    ///< the share of the predictor's second-order terms that it makes up for
  bool keeps_gaps = false;  ///< it leaves the products as they are, and only balances the pulls
};

/// The share of its way to 0 that a step may take a variable.
inline constexpr double most_approach = 0.99;

/// Changes of a Kink.
struct KinkStep {
  double pull = 0;
  double surplus = 0;
  double shortfall = 0;
};

/// Along a step of length t, the weighted products change by linear × t + quadratic × t².
struct StepSums {
  double linear = 0;
  double quadratic = 0;
  double rate = 0;  ///< one over the length at which a variable first reaches 0

  friend METAMR_INLINE StepSums operator+(const StepSums& a, const StepSums& b) {
    return {a.linear + b.linear, a.quadratic + b.quadratic, a.rate > b.rate ? a.rate : b.rate};
  }
};

/// Weighted.
struct KinkSums {
  double gap = 0;  ///< of the products
  double loss = 0;
  double shortfall = 0;
  double stiffness = 0;

  friend METAMR_INLINE KinkSums operator+(const KinkSums& a, const KinkSums& b) {
    return {a.gap + b.gap, a.loss + b.loss, a.shortfall + b.shortfall, a.stiffness + b.stiffness};
  }
};

/// All four are above 0, and margin = threshold + surplus - shortfall. At an optimum both products are 0.
struct Kink {
  double pull;   ///< the multiplier: the term's slope by the margin, negated
  double slack;  ///< 1 - pull, with digits of its own
  double surplus;
  double shortfall;

  /// How fast the pull falls as the margin rises.
  METAMR_INLINE double stiffness() const { return pull * slack / (surplus * slack + shortfall * pull); }

  /// The Newton step if the margin changes by `change`, after a predictor that changed it by `predicted`.
  METAMR_INLINE KinkStep step(const Aim& aim, double predicted, double change) const {
    if (aim.keeps_gaps) return solve(0, 0, change);
    const double upper = pull * surplus;
    const double lower = slack * shortfall;
    const KinkStep first = aim.correction > 0 ? solve(-upper, -lower, predicted) : KinkStep{};
    return solve(aim.product - upper - aim.correction * first.pull * first.surplus,
                 aim.product - lower + aim.correction * first.pull * first.shortfall, change);
  }

  METAMR_INLINE StepSums measure(const KinkStep& by, double weight) const {
    const double rates[] = {by.pull < 0 ? -by.pull / pull : by.pull / slack, -by.surplus / surplus,
                            -by.shortfall / shortfall};
    StepSums sums{weight * (by.pull * (surplus - shortfall) + pull * by.surplus + slack * by.shortfall),
                  weight * by.pull * (by.surplus - by.shortfall)};
    for (const double rate : rates) sums.rate = rate > sums.rate ? rate : sums.rate;
    return sums;
  }

  /// The kink whose margin is `change` above this one's, and whose two products are `product`.
  METAMR_INLINE Kink centred(double change, double product) const {
    const double half = (surplus - shortfall + change) / 2;
    const double reach = std::sqrt(half * half + product * product) + std::fabs(half);
    const double far = product + reach;
    const double near = product + product * (product / reach);
    return half > 0 ? Kink{product / far, product / near, far, near} : Kink{product / near, product / far, near, far};
  }

  /// If the step is too long for it, it follows only the margin, and takes the `product` that the step aims at.
  METAMR_INLINE Kink moved(const KinkStep& by, double length, double product) const {
    if (length * measure(by, 1).rate > (1 + most_approach) / 2)
      return centred(length * (by.surplus - by.shortfall), product);
    return {pull + length * by.pull, slack - length * by.pull, surplus + length * by.surplus,
            shortfall + length * by.shortfall};
  }

  /// Steps leave their rounding between a kink and its true `excess` of the margin over the threshold. That is mended
  /// while it is small beside the kink, so the large models on the way leave no trace.
  METAMR_INLINE void follow(double excess) {
    const double drift = excess - (surplus - shortfall);
    if (surplus > shortfall) {
      if (std::fabs(drift) < surplus / 8) surplus += drift;
    } else if (std::fabs(drift) < shortfall / 8) {
      shortfall -= drift;
    }
  }

  METAMR_INLINE KinkSums sums(double weight) const {
    return {weight * (pull * surplus + slack * shortfall), shortfall > surplus ? weight * (shortfall - surplus) : 0,
            weight * shortfall, weight * stiffness()};
  }

 private:
  /// For these changes of the two products.
  METAMR_INLINE KinkStep solve(double upper, double lower, double change) const {
    const double inverse = 1 / (surplus * slack + shortfall * pull);
    return {(upper * slack - lower * pull - change * pull * slack) * inverse,
            (upper * shortfall + (lower + change * slack) * surplus) * inverse,
            (lower * surplus + (upper - change * pull) * shortfall) * inverse};
  }
};

}  // namespace metamr::admm
