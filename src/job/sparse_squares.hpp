#pragma once

#include "metamr/detail/job/score_terms.hpp"

// Squares of sparse rows about an origin. Summed about 0 and then moved, a column of timestamps would lose all their
// digits. So stored values take their differences first, and the zeros count by the weight that those leave over.

namespace metamr::detail {

template <class S>
bool sums_centred_squares(const MatrixProblem<S>& problem) {
  return problem.squares.is_wanted && has_origin(problem);
}

/// It keeps the additions' rounding errors, so that the difference of two is accurate however small it is.
struct CompensatedSum {
  double sum = 0;
  double error = 0;

  METAMR_INLINE void add(const CompensatedSum& other) {
    const double next = sum + other.sum;
    const double taken = next - sum;
    error += (sum - (next - taken)) + (other.sum - taken) + other.error;
    sum = next;
  }

  METAMR_INLINE double minus(const CompensatedSum& other) const { return (sum - other.sum) + (error - other.error); }
};

/// One centre's totals over the stored values of one column.
struct CentredCell {
  double rows = 0;
  double squares = 0;
  CompensatedSum weight{};

  static METAMR_INLINE CentredCell of(double weight, double gap) {
    return {weight * gap, weight * gap * gap, {weight}};
  }

  METAMR_INLINE void add(const CentredCell& other) {
    rows += other.rows;
    squares += other.squares;
    weight.add(other.weight);
  }

  /// As `put_totals`, with the zeros. `all` is the centre's weight in all rows.
  template <class S>
  METAMR_INLINE bool put(const MatrixProblem<S>& problem, Index j, Index column, const CompensatedSum& all) const {
    const double origin = origin_of(problem, j, column);
    const double of_zeros = -origin * all.minus(weight);
    return put_totals(problem, j, column, {rows + of_zeros, squares - origin * of_zeros, 0, origin});
  }
};

}  // namespace metamr::detail
