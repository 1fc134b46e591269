#pragma once

#include <cstdint>
#include <vector>

#include "jobs/rows_variant.hpp"

// A pass in double precision that measures a linear model's loss, gradient and curvature.

namespace metamr::smooth {

/// The coefficients of some scores, and then their intercepts, for features less a centre.
struct Point {
  std::vector<double> centre;
  std::vector<double> values;

  static Point zero(Index scores, Index columns) {
    return {std::vector<double>(columns), std::vector<double>(scores * (columns + 1))};
  }

  bool operator==(const Point&) const = default;

  Index columns() const { return std::ssize(centre); }
  Index scores() const { return std::ssize(values) / (columns() + 1); }
};

enum class Loss : std::uint8_t { squared, logistic };

/// How many scores have a curvature of their own. Under a squared loss all have the first's.
METAMR_INLINE Index blocks_of(Loss loss, Index scores) { return loss == Loss::squared ? 1 : scores; }

/// What a survey sums beside the loss and the hits.
enum class Detail : std::uint8_t {
  none,
  gradient,
  diagonal,  ///< the gradient, and for each block the sums of x and of x², weighted by the curvature
  sketch,    ///< the gradient, and for each block random sums of the rows, whose Gram matrix is close to the Hessian
  product,   ///< each block's part of the Hessian times a direction, in place of the gradient
  ranges,    ///< see Survey::ranges
};

/// A row's error for a score is settled if it is below `settled_below`. Its curvature then fades too fast to say
/// anything about a step, however large the row's features make it, and is left out.
struct Probe {
  Loss loss = Loss::logistic;
  Detail detail = Detail::none;
  double settled_below = 0;
  /// Settled errors leave the gradient too, but those that the step would raise get a curvature that holds it back.
  bool relaxes = false;
  double rounding = 0;  ///< of the features, for `resolved_share`
  /// A curvature below this counts only by chance, with its share of this as the probability. The Hessian then falls
  /// short of the true one in every direction, unless those that count are raised to stand for the others.
  double sampled_below = 0;
  bool raises_sample = false;  ///< only for a sketch, whose blocks are then pooled

  METAMR_HD Index block_rows(Index columns) const {
    return detail == Detail::sketch ? 8 * (columns + 8) : detail == Detail::diagonal ? 1 : 0;
  }
};

/// Weighted sums over all rows.
struct Survey {
  double loss = 0;
  double hits = 0;
  double misses = 0;
  std::vector<double> gradient{};  ///< like a point's values
  std::vector<double> features{};  ///< the blocks' rows
  std::vector<double> ones{};      ///< for each of them, the same for a column of ones
  std::vector<double> squares{};   ///< for a diagonal, the same for x²
  double reach = 1;  ///< below 1, the share of the step up to a row that is far from the boundary and would cross it
  double most_gained = 0;  ///< the most that the step widens a settled row's margin
  double most_lost = 0;    ///< and that it narrows one, or changes any other row's
  /// How much of the step's squared effect on the scores lies in rows whose features' rounding cannot cause it.
  double resolved_share = 0;
  /// Two rows for each class: the greatest of each score less the mean of all in the class's records, and of its
  /// negative.
  std::vector<double> ranges{};

  double weight() const { return hits + misses; }
};

/// Collective. `step` is like the point's values, or empty for none. For a product, the direction follows it.
Survey survey(const Level& level, const detail::RowsVariant& rows, const Point& point, const Probe& probe,
              const std::vector<double>& step = {});

}  // namespace metamr::smooth
