#pragma once

#include <cstdint>
#include <vector>

#include "metamr/iterate/checkpoint.hpp"
#include "metamr/jobs/pca.hpp"

namespace metamr::pca {

/// The update of subspace iteration, on one rank's host. A basis is width × columns, with orthonormal rows.
class Refiner {
 public:
  /// It keeps the best k components so far in `model`, which has its mean and weight, and outlives it.
  Refiner(PcaModel& model, const std::vector<double>& column_variances, bool rows_are_sparse, Index width,
          const PcaOptions& options);

  /// A random basis.
  std::vector<double> start(std::uint64_t seed);

  /// `totals` has Σ weight × score × (x − mean) for each row of `basis`, and becomes the next basis.
  Progress advance(const std::vector<double>& basis, std::vector<double>& totals, Index round);

  void keep_in(Checkpoint& checkpoint);

 private:
  /// What rounding may have added to a score along `v`.
  double blur(const double* v, double variance) const;

  /// Of the first k vectors, given their products with the covariance.
  Progress judge(const std::vector<double>& v, const std::vector<double>& products,
                 const std::vector<double>& variances, Index round) const;

  PcaModel& model_;
  Index k_;
  Index width_;
  double tolerance_;
  std::vector<double> sizes_;  ///< of each column's terms in the products
  double least_size_ = 0;      ///< like the next, of those above 0
  double least_spread_ = 0;
  std::vector<double> previous_;  ///< the last basis, under the map that made the present one orthonormal
};

}  // namespace metamr::pca
