#pragma once

#include <cmath>
#include <memory>
#include <vector>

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

/// The features' part of a Gram matrix, centred and scaled to a unit diagonal, plus a ridge.
struct Correlations {
  MatrixView<const double> gram;
  const double* offset;  ///< each feature's mean less its shift, times the root of the total weight; or zeros
  const double* scale;   ///< 0 drops a feature, which leaves a row of the identity
  const double* ridge;   ///< for each feature

  METAMR_INLINE double operator()(Index i, Index j) const {
    const double centred = (j <= i ? gram[i][j] : gram[j][i]) - offset[i] * offset[j];
    if (i != j) return centred * scale[i] * scale[j];
    return scale[i] == 0 ? 1 : (centred + ridge[i]) * scale[i] * scale[i];
  }
};

/// Solves systems in the Correlations of one Gram matrix, wherever that lives. All arguments are on the host.
/// Only `factor` reads the Gram matrix.
class Factoriser {
 public:
  virtual ~Factoriser() = default;

  /// False if the matrix is not positive definite.
  virtual bool factor(const std::vector<double>& offset, const std::vector<double>& scale,
                      const std::vector<double>& ridge) = 0;
  virtual void solve(algebra::Matrix& b) = 0;

  /// Of the factored matrix, which has that size. From above, within a small factor.
  double smallest_eigenvalue(Index size);
};

std::unique_ptr<Factoriser> factoriser(const HostLevel& level, MatrixView<const double> gram);
std::unique_ptr<Factoriser> factoriser(const DeviceLevel& level, MatrixView<const double> gram);

}  // namespace metamr::linear
