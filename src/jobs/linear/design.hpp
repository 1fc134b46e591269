#pragma once

#include <cmath>

#include "jobs/algebra/dense.hpp"
#include "metamr/core/record.hpp"

// What the direct solver asks of each kind of level.

namespace metamr::linear {

/// Converted to double at a time by a CPU thread: deep enough for BLAS, small enough for the cache.
inline constexpr Index chunk_rows = 256;

/// The matrix [x - shift | y - shift | 1], in double, with each row scaled by the root of its weight.
template <class T>
struct Design {
  Rows<T> rows;
  const double* shift;            ///< for each feature and then each target
  const double* roots = nullptr;  ///< of the weights, in place of the rows' own

  METAMR_INLINE Index columns() const { return rows.x.columns() + rows.y.columns() + 1; }

  Design slice(Extent some) const { return {rows.slice(some), shift, roots != nullptr ? roots + some.first : nullptr}; }

  METAMR_INLINE double root_weight(Index row) const {
    if (roots != nullptr) return roots[row];
    return rows.weights != nullptr ? std::sqrt(static_cast<double>(rows.weights[row])) : 1;
  }

  METAMR_INLINE double unweighted(Index row, Index column) const {
    const Index d = rows.x.columns();
    if (column == columns() - 1) return 1;
    return (column < d ? rows.x[row][column] : rows.y[row][column - d]) - shift[column];
  }
};

/// A design's cells, in the order of its R factor.
template <class T>
struct FactorCells {
  Design<T> design;
  bool ones_first;

  METAMR_INLINE double operator()(Index row, Index column) const {
    const Index source = !ones_first ? column : column == 0 ? design.columns() - 1 : column - 1;
    return design.root_weight(row) * design.unweighted(row, source);
  }
};

/// Adds the design's Gram matrix to the lower triangle of `gram`, which is row-major.
template <class T>
void add_gram(const HostLevel& level, const Design<T>& design, double* gram);
template <class T>
void add_gram(const DeviceLevel& level, const Design<T>& design, double* gram);

/// Replaces the column-major upper triangle `r` with the R factor of r stacked on the design.
/// With `ones_first` the design's last column comes first.
template <class T>
void stack_qr(const HostLevel& level, const Design<T>& design, bool ones_first, double* r);
template <class T>
void stack_qr(const DeviceLevel& level, const Design<T>& design, bool ones_first, double* r);

/// Overwrites dense rows with rows·root⁻¹. The root is a column-major upper triangle.
inline void divide_rows(const HostLevel& /*level*/, const double* root, MatrixView<double> rows) {
  algebra::solve_rows(root, rows);
}
void divide_rows(const DeviceLevel& level, const double* root, MatrixView<double> rows);

}  // namespace metamr::linear
