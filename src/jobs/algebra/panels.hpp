#pragma once

#include <vector>

#include "jobs/algebra/dense.hpp"
#include "jobs/algebra/lapack.hpp"

// LAPACK's factorisations in its own formats, a panel of columns at a time: see pieces.hpp. What is left goes to LAPACK
// whole once it fits in a piece.

namespace metamr::algebra {

/// Part of a column-major matrix.
struct Block {
  double* cells;
  int rows;
  int columns;
  int stride;

  double* at(Index row, Index column) const { return cells + column * stride + row; }

  /// All from this cell on.
  Block from(int row, int column) const { return {at(row, column), rows - row, columns - column, stride}; }

  Block first_columns(int count) const { return {cells, rows, count, stride}; }
  Block first_rows(int count) const { return {cells, count, columns, stride}; }
};

inline Block block_of(Matrix& a) { return {a.data(), narrow(a.rows()), narrow(a.columns()), narrow(a.rows())}; }

/// As dpotrf, for the upper triangle.
bool factor_cholesky(Block a);

/// As dtrtrs.
void solve_triangle(const char* half, const char* form, const double* triangle, int stride, Block b);

/// The pivots of dgetrf. It spoils the matrix, which has no more columns than rows.
std::vector<int> pivot_rows(Block a);

/// As dgeqrf, for no more columns than rows. Returns the reflectors' scales.
std::vector<double> factor_qr(Block a);

/// As dormqr, from the left.
void apply_q(const char* form, Block reflectors, const double* scales, Block c);

/// Replaces c with c·Q.
void apply_q_from_right(Block reflectors, const double* scales, Block c);

/// As dorgqr.
void form_q(Block a, const double* scales);

/// As dgels.
void least_squares_by_panels(Block a, Block b);

/// As dsytrd, for the upper triangle.
void tridiagonalise(Block a, double* diagonal, double* beside, double* scales);

/// As dgesdd, for a square matrix.
Svd svd_by_panels(Matrix a);

}  // namespace metamr::algebra
