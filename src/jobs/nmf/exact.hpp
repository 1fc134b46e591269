#pragma once

#include <vector>

#include "jobs/nmf/hals.hpp"
#include "metamr/iterate/loop.hpp"

// The best factor for the other one. Sweeps cannot find it where components are nearly dependent.

namespace metamr::nmf {

/// H between rounds, as the sweeps see it: see Review.
struct Components {
  std::vector<double> h;
  std::vector<double> scales;
};

/// The rows' problems for one H, which are least squares in the k dimensions that H spans.
struct RowProblems {
  MatrixBuffer<double> basis;  ///< k × columns
  std::vector<double> system;

  RowProblems(const Level& level, Index k, Index columns) : basis(level, k, columns) {}

  /// Collective.
  void set(const Level& level, const Components& components, Penalty penalty);

  /// Local, on a leaf. Gives the best factors of some rows, in the level's memory.
  Buffer<double> solve(const Level& leaf, const detail::RowsVariant& rows) const;
};

/// Collective. Each column's weighted sum of squares.
std::vector<double> squares_of_columns(const Level& level, const detail::RowsVariant& rows);

/// On the host. Each column's weighted squared error, from those `squares`.
std::vector<double> errors_of_columns(const Sums& of_w, const std::vector<double>& h, std::vector<double> squares);

/// On one rank's host: finds the best H for a W that was the best for the last one, and reviews that round.
class ColumnSolver {
 public:
  /// `epsilon` is that of W's type.
  ColumnSolver(const Problem& problem, std::vector<double> squares, double epsilon, double tolerance, int threads);

  Progress advance(const Sums& of_w, Components& components, const Round& round) const;

 private:
  double improve(const Sums& of_w, Components& components) const;
  double squared_error(const Sums& of_w, const std::vector<double>& h) const;

  const Problem& problem_;
  std::vector<double> squares_;  ///< of each column
  double epsilon_;
  double tolerance_;
  Cpu host_;
};

}  // namespace metamr::nmf
