#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "jobs/soft/convergence.hpp"
#include "metamr/iterate/checkpoint.hpp"
#include "metamr/jobs/gaussian_mixture.hpp"

// Clustering in which a row belongs to every cluster in part: Gaussian mixtures and fuzzy c-means.
// Their maps sum offsets from origins, at first the centres, which keeps small spreads far from 0. Origins stay where
// they are, so that contributions from different rounds add up, unless a whole pass follows.

namespace metamr::soft {

/// What a map writes for each row, in the level's memory. It leaves out what is null.
struct Outputs {
  std::int32_t* labels = nullptr;
  double* shares = nullptr;

  METAMR_INLINE void put_label(auto& team, Index position, Index label) const {
    if (labels != nullptr) team.once([&] { labels[position] = static_cast<std::int32_t>(label); });
  }

  METAMR_INLINE void put_share(auto& team, Index cell, double share) const {
    if (shares != nullptr) team.once([&] { shares[cell] = share; });
  }
};

/// A mixture's state: its model, and what the map needs of that.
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

struct MixtureShape {
  Index k;
  Index columns;
  Covariance covariance;

  METAMR_INLINE Index spread() const { return covariance == Covariance::full ? columns * columns : columns; }
  Index variance_at(Index column) const { return covariance == Covariance::full ? column * (columns + 1) : column; }
  Index numbers() const { return 2 * k * (1 + columns + spread()); }

  template <class Number>
  METAMR_INLINE Components<Number> view(Number* all) const {
    Number* const spreads = all + 2 * k * (1 + columns);
    return {{all, k},
            {all + k, k},
            {all + 2 * k, k, columns},
            {all + k * (2 + columns), k, columns},
            {spreads, k, spread()},
            {spreads + k * spread(), k, spread()}};
  }

  METAMR_INLINE double log_peak(double weight, double log_determinant) const {
    constexpr double log_two_pi = 1.8378770664093454836;
    return std::log(weight) - (static_cast<double>(columns) * log_two_pi + log_determinant) / 2;
  }
};

/// Fills in the peaks and factors on the host. Throws if a covariance is not positive definite, unless it `widens`
/// those in which rounding has swallowed the floor.
void derive(const MixtureShape& shape, std::vector<double>& numbers, bool widens = false);

/// What is added to each column's variances.
struct Floors {
  std::vector<double> values;
  bool may_widen = false;  ///< the user has not set them
};

/// A cluster with less of the whole weight keeps its place: its running totals are mere rounding.
inline constexpr double least_share = 1e-12;

/// A variance loses bits to the squared offset of its centre. By these ratios of the two, the origin moves to the
/// centre, and the variance is too far gone to be used.
inline constexpr double far_offset = 1e6;
inline constexpr double ruinous_offset = 1e12;

/// What a loop needs beside its state.
struct Course {
  double weight;  ///< of all rows
  LoopOptions loop;
  Checkpoint& checkpoint;
};

/// What a pass tells of fuzzy clusters.
struct FuzzySurvey {
  double objective = 0;
  std::vector<double> spreads;  ///< for each centre, the mean squared distance of the rows nearest to it, or 0
};

/// The collective stages of a fit, compiled once for each kind of memory. The rows have no targets.
template <Space S, class T>
struct Stages {
  /// Diagonal variances each gain `shrinkage` times the mean of their component's.
  static Report fit_mixture(const LevelIn<S>& level, const Rows<T>& rows, const MixtureShape& shape,
                            const Floors& floors, double shrinkage, Buffer<double>& numbers, const Course& course);

  /// Returns the weighted sum of the log-likelihoods.
  static double apply_mixture(const LevelIn<S>& level, const Rows<T>& rows, const MixtureShape& shape,
                              const Buffer<double>& numbers, Outputs out);

  /// The numbers are the centres, and the last step.
  static Report fit_fuzzy(const LevelIn<S>& level, const Rows<T>& rows, double fuzziness, const Buffer<double>& origins,
                          Buffer<double>& numbers, const Course& course);

  static FuzzySurvey apply_fuzzy(const LevelIn<S>& level, const Rows<T>& rows, double fuzziness,
                                 const Buffer<double>& centers, Outputs out);
};

}  // namespace metamr::soft
