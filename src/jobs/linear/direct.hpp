#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "jobs/linear/design.hpp"
#include "jobs/linear/factoriser.hpp"
#include "jobs/linear/gram_root.hpp"
#include "jobs/linear/solvers.hpp"

// The parts of the direct solver that run no functor. They are local, unless they say otherwise.

namespace metamr::linear {

inline constexpr double epsilon = std::numeric_limits<double>::epsilon();

struct DirectProblem {
  Index rows;  ///< of all ranks
  Index features;
  Index targets;
  bool intercept;
  double l2;
  double rounding;  ///< of the data's type
  Index classes;    ///< that the one target column numbers, or 0
  bool is_sparse = false;
  std::vector<double> shift{};  ///< of the Design
};

/// How many singular values stand above the factorisation's rounding and the data's, and above the former alone.
struct NumericalRank {
  Index rank = 0;
  Index rank_in_double = 0;
};

/// The factorisation's error grows with the count of values, or with `least_growth` if that is more.
NumericalRank numerical_rank(const std::vector<double>& singular_values, double rounding, double least_growth = 0);

/// Nothing if the matrix is too ill-conditioned for an answer as exact as QR's, or is not finite.
std::optional<Solution> solve_from_gram(const DirectProblem& problem, const PlacedGram& gram);

/// For a solve that is cut short. `gram` is the upper triangle that its first pass has reached, with the ones first if
/// there is an intercept. The solution fits those rows under a faint ridge, or is 0 if they are too few.
Solution solve_roughly(const DirectProblem& problem, ColumnMoments moments, const algebra::Matrix& gram);

/// Whether the shift is so near the means that the design has all the digits of the centred columns.
bool is_near_means(const DirectProblem& problem, const ColumnMoments& moments);

/// Whether the root of the design has lost no column to underflow, and resolves what the rank goes by.
bool is_as_exact_as_qr(const DirectProblem& problem, const ColumnMoments& moments, const GramRoot& root);

/// `r` is column-major, with the ones first if there is an intercept. The design was shifted to near its means.
Solution solve_from_qr(const DirectProblem& problem, ColumnMoments moments, const double* r);

/// All rows as they are stored. Under a penalty, `x` ends in a square of zeros.
struct WideTable {
  algebra::Matrix x;
  algebra::Matrix y;
  std::vector<double> weights;
};

/// In time proportional to rows² × features.
Solution solve_from_rows(const DirectProblem& problem, ColumnMoments moments, WideTable table);

/// Collective. For a table of no more rows than features: brings all rows to rank 0, which alone gets the
/// solution. That is 0 if a Deadline cuts it short.
template <class T, class Matrix>
Solution solve_wide(const Level& level, const Rows<T, Matrix>& rows, const DirectProblem& problem);

// Collective. Each throws unless every rank has the host memory that its route takes.

/// For `group` of the targets at a time.
void require_memory_for_gram(const Level& level, const DirectProblem& problem, Index group);
void require_memory_for_qr(const Level& level, const DirectProblem& problem, Index group);

/// For values of `cell_bytes`.
void require_memory_for_rows(const Level& level, const DirectProblem& problem, Index cell_bytes);

}  // namespace metamr::linear
