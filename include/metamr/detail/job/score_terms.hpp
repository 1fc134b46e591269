#pragma once

#include "metamr/detail/job/matrix_problem.hpp"

// The algebra that all routes of a matrix map share. A distance is a product once it is expanded about a point amid the
// centres, and so are totals about an origin for each centre. Both lose digits for what lies close to a centre that is
// far from that point. Bounds tell where, and there the differences are taken first.

namespace metamr::detail {

/// An expanded distance holds if it is at least this share of its centre's distance from the point.
template <class S>
inline constexpr S least_expanded_share = sizeof(S) == sizeof(float) ? S{0.75} : S{0x1p-12};

/// Expanded totals hold if no column of their origin lies more than this, scaled and squared, from the point.
template <class S>
inline constexpr S farthest_expanded_origin = sizeof(S) == sizeof(float) ? S{1} : S{0x1p12};

/// Nor do they hold with fewer rows for each centre: a cell may then be one tiny gap, whose digits the expansion loses.
inline constexpr Index least_rows_an_expanded_origin = 4;

METAMR_HD constexpr int factor_rows_of(ScoreKind kind) {
  return kind == ScoreKind::none ? 0 : kind == ScoreKind::scaled_distances ? 2 : 1;
}

/// What a pass works out from the model before it reads rows. Columns beyond the rows' own are zeros.
template <class S>
struct ScoreTerms {
  Index columns = 0;  ///< at least the rows'
  /// For each centre, what multiplies x − shift, and for scaled distances then what multiplies its square.
  MatrixView<S> factors{};
  S* shift = nullptr;
  S* frame = nullptr;    ///< the second product is of x − frame
  S* offsets = nullptr;  ///< added to each centre's scores; a plain distance gets ‖x − shift‖² too
  S* floors = nullptr;   ///< an expanded distance below its centre's is worked out again
  S* far = nullptr;      ///< not 0 for a centre whose totals take differences from its own origin

  static Index cells(const MatrixProblem<S>& problem, Index columns) {
    return (factor_rows(problem) * problem.k + 2) * columns + 3 * problem.k;
  }

  /// `memory` has so many `cells`.
  static ScoreTerms in(S* memory, const MatrixProblem<S>& problem, Index columns) {
    const Index k = problem.k;
    const Index width = factor_rows(problem) * columns;
    S* const rest = memory + k * width;
    S* const last = rest + 2 * columns;
    return {columns, {memory, k, width}, rest, rest + columns, last, last + k, last + 2 * k};
  }

  METAMR_HD static int factor_rows(const MatrixProblem<S>& problem) { return factor_rows_of(problem.kind); }
};

/// Also false for NaN and infinity.
template <class S>
METAMR_INLINE bool expanded_distance_holds(S distance, S floor) {
  return distance >= floor && distance < highest<S>;
}

/// One column of ScoreTerms::shift: for distances the mean of a few centres, else the origin. It leaves out the two
/// extremes, as one centre on an outlier would put all others' distances in doubt.
template <class S>
METAMR_INLINE S shift_of(const MatrixProblem<S>& problem, Index column) {
  if (problem.kind < ScoreKind::distances) return problem.model.origin.empty() ? S{} : problem.model.origin[column];
  constexpr Index most = 16 + 2;
  const Index count = lesser(problem.k, most);
  const Index step = problem.k / count;
  const double first = problem.model.matrix[0][column];
  const double last = problem.model.matrix[(count - 1) * step][column];
  if (count < 3) return static_cast<S>(first / 2 + last / 2);
  double least = lesser(first, last);
  double greatest = greater(first, last);
  double sum = 0;
  for (Index j = 1; j + 1 < count; ++j) {
    const double value = problem.model.matrix[j * step][column];
    sum += lesser(greater(value, least), greatest);  // this value, or the extreme that it displaces
    least = lesser(least, value);
    greatest = greater(greatest, value);
  }
  return static_cast<S>(sum / static_cast<double>(count - 2));
}

template <class S>
METAMR_INLINE S frame_of(const MatrixProblem<S>& problem, Index column, S shift) {
  return problem.model.origins.rows() > 0 ? shift : problem.model.origin.empty() ? S{} : problem.model.origin[column];
}

/// Gathers one centre's terms from its columns, in any order.
template <class S>
struct CentreTerms {
  double distance = 0;  ///< from the shift
  double reach = 0;     ///< of its origin's farthest column

  /// Also writes the column's factors.
  METAMR_INLINE void add(const MatrixProblem<S>& problem, const ScoreTerms<S>& terms, Index j, Index column, S shift) {
    if (problem.kind == ScoreKind::none) return;
    const ScoreModel<S>& model = problem.model;
    const bool is_there = column < problem.d;
    const bool is_scaled = problem.kind == ScoreKind::scaled_distances;
    const S value = is_there ? model.matrix[j][column] : S{};
    const S scale = !is_there ? S{} : is_scaled ? model.scales[j][column] : S{1};
    const double gap = double{value} - shift;
    terms.factors[j][column] = problem.kind == ScoreKind::dots ? value : static_cast<S>(-2 * gap * scale);
    if (is_scaled) terms.factors[j][terms.columns + column] = scale;
    distance += gap * gap * scale;
    if (is_there && model.origins.rows() > 0) {
      const double away = double{model.origins[j][column]} - shift;
      reach = greater(reach, away * away * scale);
    }
  }

  METAMR_INLINE void finish(const MatrixProblem<S>& problem, const ScoreTerms<S>& terms, Index j) const {
    const View<const S> bias = problem.model.bias;
    const bool is_near = problem.kind == ScoreKind::scaled_distances && reach <= farthest_expanded_origin<S> &&
                         problem.row_count >= least_rows_an_expanded_origin * problem.k;
    terms.offsets[j] = problem.kind >= ScoreKind::distances ? static_cast<S>(distance) : bias.empty() ? S{} : bias[j];
    terms.floors[j] = least_expanded_share<S> * static_cast<S>(distance);
    terms.far[j] = problem.model.origins.rows() > 0 && problem.sums_features() && !is_near ? 1 : 0;
  }
};

/// Where one centre's totals lie in a row of doubles: first Σ r·x, then these.
struct TotalColumns {
  Index squares = 0;
  Index sum = 0;
  Index products = 0;
  Index width = 0;

  template <class S>
  METAMR_HD static TotalColumns of(const MatrixProblem<S>& problem) {
    const Index squares = problem.sums_features() ? problem.d : 0;
    const Index sum = squares + (problem.squares.is_wanted ? problem.d : 0);
    return {squares, sum, sum + 1, sum + 1 + (problem.products.is_wanted ? problem.k : 0)};
  }
};

/// One cell's Σ r·x and Σ r·x², about `about`, and its centre's Σ r.
struct CellTotals {
  double rows = 0;
  double squares = 0;
  double sum = 0;
  double about = 0;
};

template <class S>
METAMR_INLINE bool has_origin(const MatrixProblem<S>& problem) {
  return !problem.model.origin.empty() || problem.model.origins.rows() > 0;
}

/// Of the totals that the model asks for.
template <class S>
METAMR_INLINE S origin_of(const MatrixProblem<S>& problem, Index j, Index column) {
  const ScoreModel<S>& model = problem.model;
  return model.origins.rows() > 0 ? model.origins[j][column] : model.origin.empty() ? S{} : model.origin[column];
}

/// Moves a cell's totals to that origin, and writes them. False if a square has overflowed.
template <class S>
METAMR_INLINE bool put_totals(const MatrixProblem<S>& problem, Index j, Index column, const CellTotals& cell) {
  const double move = origin_of(problem, j, column) - cell.about;
  const double rows = move == 0 ? cell.rows : cell.rows - move * cell.sum;
  const double squares = move == 0 ? cell.squares : cell.squares - move * (cell.rows + rows);
  problem.rows.put(j, column, rows);
  problem.squares.put(j, column, squares);
  if (!problem.squares.is_wanted || !is_finite(rows)) return true;
  return problem.squares.is_double ? is_finite(squares) : is_finite(static_cast<float>(squares));
}

}  // namespace metamr::detail
