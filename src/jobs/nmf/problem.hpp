#pragma once

#include "jobs/rows_variant.hpp"
#include "metamr/jobs/nmf.hpp"

// What NMF is to solve. Its rows have no targets.

namespace metamr::nmf {

/// Weighted sums over all rows.
struct Survey {
  double weight = 0;
  double sum = 0;
  double squares = 0;
  bool has_weights = false;
};

/// Collective. Throws, naming its place, on a value or weight that is negative or not finite.
Survey survey(const Level& level, const detail::RowsVariant& rows, const Schema& schema);

/// On one factor, beside half the sum of the squared errors.
struct Penalty {
  double l1 = 0;
  double l2 = 0;

  METAMR_INLINE double of(double sum, double squares) const { return l1 * sum + l2 * squares / 2; }

  /// Its derivative by the logarithm of the factor's scale.
  METAMR_INLINE double slope(double sum, double squares) const { return l1 * sum + l2 * squares; }
};

struct Penalties {
  Penalty w;
  Penalty h;
};

struct Problem {
  detail::RowsVariant rows;
  Index count;  ///< of all ranks' rows
  Survey data;
  Index k;
  Penalties penalties;
  bool keeps_factors;
};

}  // namespace metamr::nmf
