#pragma once

#include <cmath>
#include <tuple>
#include <vector>

#include "metamr/core/matrix_buffer.hpp"
#include "metamr/jobs/gaussian_mixture.hpp"

// A mixture's state: its model, and what the map needs of that.

namespace metamr::soft {

struct MixtureShape {
  Index k;
  Index columns;
  Covariance covariance;

  Index spread() const { return covariance == Covariance::full ? columns * columns : columns; }
  Index variance_at(Index column) const { return covariance == Covariance::full ? column * (columns + 1) : column; }

  METAMR_INLINE double log_peak(double weight, double log_determinant) const {
    constexpr double log_two_pi = 1.8378770664093454836;
    return std::log(weight) - (static_cast<double>(columns) * log_two_pi + log_determinant) / 2;
  }
};

/// Each has a value or a row for each component.
template <class Number>
struct Components {
  View<Number> weights;
  View<Number> log_peaks;  ///< of the weighted densities
  MatrixView<Number> origins;
  MatrixView<Number> centers;
  MatrixView<Number> covariances;
  /// The inverse variances, or a matrix F, column-major, for which (x - centre)·F has the covariance 1.
  MatrixView<Number> factors;
};

/// In a level's memory; the host works on a copy on a CPU level. All calls are local.
struct Mixture {
  Mixture(const Level& level, const MixtureShape& size, Allocation how = Allocation::zeroed)
      : home(level),
        shape(size),
        weights(level, size.k, how),
        log_peaks(level, size.k, how),
        origins(level, size.k, size.columns, how),
        centers(level, size.k, size.columns, how),
        covariances(level, size.k, size.spread(), how),
        factors(level, size.k, size.spread(), how) {}

  /// A copy in the level's pool.
  Mixture(const Level& level, const Mixture& other) : Mixture(level, other.shape, Allocation::scratch) {
    assign(other);
  }

  /// From any level. Blocks.
  void assign(const Mixture& other);

  /// Checkpoints depend on this order.
  auto parts() { return std::tie(weights, log_peaks, origins, centers, covariances, factors); }

  Components<double> view() {
    return {weights.view(), log_peaks.view(), origins.view(), centers.view(), covariances.view(), factors.view()};
  }

  Components<const double> view() const {
    return {weights.view(), log_peaks.view(), origins.view(), centers.view(), covariances.view(), factors.view()};
  }

  Level home;
  MixtureShape shape;
  Buffer<double> weights, log_peaks;
  MatrixBuffer<double> origins, centers, covariances, factors;
};

/// A Cholesky pivot below this share of its variance is rounding.
inline constexpr double least_pivot = 1e-14;

/// Fills in the peaks and factors, which the host works out. Throws if a covariance is not positive definite, unless it
/// `widens` those in which rounding has swallowed the floor.
void derive(Mixture& mixture, bool widens = false);

/// What an update goes by.
struct MixtureSettings {
  double weight;                       ///< of all rows
  std::vector<double> floors;          ///< added to each column's variances
  bool may_widen;                      ///< the user has not set the floors
  std::vector<double> float_origin{};  ///< that rounds in floats sum offsets from; empty if the rows rule them out
  double shrinkage = 0;                ///< diagonal variances each gain this times the mean of their component's
};

/// A variance loses bits to the squared offset of its centre. By these ratios of the two, the origin moves to the
/// centre, and the variance is too far gone to be used.
inline constexpr double far_offset = 1e6;
inline constexpr double ruinous_offset = 1e12;
inline constexpr double ruinous_float_offset = 1e5;

}  // namespace metamr::soft
