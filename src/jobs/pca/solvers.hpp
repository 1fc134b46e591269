#pragma once

#include "jobs/rows_variant.hpp"
#include "metamr/core/matrix_buffer.hpp"
#include "metamr/jobs/pca.hpp"

// The passes of PCA. All are collective, and take rows without targets. A solver leaves the components' signs open.

namespace metamr::pca {

/// Variances are over this. Throws unless it is at least 1.
inline double degrees_of_freedom(double weight) {
  if (weight == 0) detail::fail("there are no rows with a weight above 0");
  if (weight < 2) detail::fail("a variance needs at least 2 rows, or weights of that sum, not ", weight);
  return weight - 1;
}

/// Stalls where the rounding of the covariance may hide a wanted component. If a Deadline cuts it short, the model is
/// of the rows that it has reached, and may be rough.
PcaFit solve_by_covariance(const Level& level, const detail::RowsVariant& rows, Index k);

/// The subspace has `width` dimensions, of which k are wanted.
PcaFit iterate_subspace(const Level& level, const detail::RowsVariant& rows, Index width, const PcaOptions& options,
                        Checkpoint& checkpoint);

/// Writes the scores of this rank's rows to `out`, unless that is null. It is in the level's memory, like the mean,
/// which may be empty. Returns the weighted sum of all ranks' squared scores.
double project(const Level& level, const detail::RowsVariant& rows, const MatrixBuffer<double>& components,
               View<const double> mean, double* out);

}  // namespace metamr::pca
