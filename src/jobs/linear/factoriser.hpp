#pragma once

#include <memory>
#include <vector>

#include "jobs/algebra/dense.hpp"
#include "metamr/core/level.hpp"

namespace metamr::linear {

/// Up to this size, each CPU thread keeps a matrix of its own, and a GPU leaves the factorisation to the host.
inline constexpr Index small_matrix = 384;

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

std::unique_ptr<Factoriser> device_factoriser(const DeviceLevel& level, MatrixView<const double> gram);

/// A Gram matrix where it is best factored, with the BLAS threads that suit its size. A GPU's small one lies in the
/// level's staging memory, so nothing else may use that meanwhile.
class PlacedGram {
 public:
  /// The matrix is the first `size` rows and columns of a table in the leaf's memory.
  PlacedGram(Level leaf, MatrixView<const double> table, Index size);

  std::vector<double> diagonal() const;
  std::vector<double> last_rows(Index count) const;
  std::unique_ptr<Factoriser> factoriser() const;

 private:
  std::vector<double> on_host(MatrixView<const double> cells) const;

  Level leaf_;
  MatrixView<const double> gram_;
  algebra::BlasThreads blas_;
};

}  // namespace metamr::linear
