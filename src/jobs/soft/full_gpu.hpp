#pragma once

#include "jobs/soft/mixture.hpp"
#include "metamr/core/level.hpp"
#include "metamr/core/record.hpp"

// A full mixture's two products on a GPU's double-precision tensor cores. They take each component's offsets as they
// load the rows, where cuBLAS would need them written out. Both calls queue their work.

namespace metamr::soft {

/// Beyond this, the products outweigh writing the offsets.
inline constexpr Index most_fused_columns = 128;

template <class T>
struct FusedProducts {
  const DeviceLevel& level;
  const Rows<T>& rows;

  /// Writes k × rows, which is the shape of the shares too.
  void write_log_densities(const Components<const double>& model, MatrixView<double> log_densities) const;

  /// Adds to the lower triangle of each component's weighted sum of the outer products of (x − origin, 1).
  void add_outer_products(MatrixView<const double> origins, MatrixView<const double> shares,
                          MatrixView<double> totals) const;
};

/// As `derive`, but a GPU may only queue it, and leaves a peak of NaN for a covariance that has a pivot below the
/// least.
void derive_quickly(const DeviceLevel& level, Mixture& mixture, bool widens);
inline void derive_quickly(const HostLevel& /*level*/, Mixture& mixture, bool widens) { derive(mixture, widens); }

}  // namespace metamr::soft
