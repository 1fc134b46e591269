#pragma once

#include <cstdint>
#include <vector>

#include "jobs/rows_variant.hpp"
#include "metamr/jobs/nmf.hpp"

// The passes of NMF. All are collective, and take rows without targets.

namespace metamr::nmf {

/// Weighted sums over all rows.
struct Survey {
  double weight = 0;
  double sum = 0;
  double squares = 0;
  bool has_weights = false;
};

/// Throws, naming its place, on a value or weight that is negative or not finite.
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

struct Factors {
  std::vector<double> w{};  ///< this rank's rows, if they are kept
  std::vector<double> h{};
  double squared_error = 0;
  double penalty = 0;  ///< on both
  Report report{};

  double loss() const { return squared_error / 2 + penalty; }
};

/// One fit from a random start. The checkpoint is in that restart's first stage.
Factors factorise(const Level& level, const Problem& problem, Index restart, std::uint64_t seed,
                  const LoopOptions& loop, Checkpoint& checkpoint);

/// The best W for this H.
Factors solve_rows(const Level& level, const Problem& problem, const std::vector<double>& h);

}  // namespace metamr::nmf
