#pragma once

#include <cstdint>

#include "jobs/kmeans/gpu/bounds.cuh"
#include "metamr/core/accumulator.hpp"

namespace metamr::kmeans::gpu {

/// The bits of an f16.
using Half = std::uint16_t;

/// A Placement in device memory.
struct Frame {
  /// Blocks.
  template <class T>
  Frame(const DeviceLevel& leaf, MatrixView<const T> rows);

  Buffer<double> origin;
  double scale = 1;
};

/// Queues writing the rows in the frame as f16, to the first columns of `to`.
template <class T>
void round_rows(const DeviceLevel& leaf, const Frame& frame, MatrixView<const T> rows, MatrixView<Half> to,
                RowNote* notes);

/// The centres as a screen takes them. `Rounded` is float or Half.
template <class Rounded>
struct CentersView {
  MatrixView<const Rounded> negated;  ///< padded with zeros
  const float* half_squares;          ///< `far_score` for padding and for far centres
  const float* drifts;
  const Extremes* extremes;
  Precision precision;
};

struct JoinExtremes {
  using value_type = Extremes;
  static constexpr Traits traits{.commutes = true};

  METAMR_HD Extremes identity() const { return {}; }
  METAMR_HD Extremes operator()(const Extremes& a, const Extremes& b) const {
    return {fmaxf(a.longest, b.longest), fmaxf(a.worst_rounding, b.worst_rounding), fminf(a.nearest_far, b.nearest_far),
            fmaxf(a.most_drift, b.most_drift)};
  }
};

/// Keeps the centres in the frame, and how far each last moved.
template <class Rounded>
class RoundedCenters {
 public:
  RoundedCenters(const DeviceLevel& leaf, const Frame& frame, Index clusters, Shape padded);

  /// Queues taking these centres. The first call's drifts mean nothing.
  CentersView<Rounded> update(MatrixView<const double> centers);

 private:
  DeviceLevel leaf_;
  const Frame& frame_;
  Shape padded_;
  Buffer<Rounded> negated_;
  Buffer<float> half_squares_;
  Buffer<float> drifts_;
  Buffer<double> previous_;
  Accumulator<Space::device, JoinExtremes> extremes_;
};

}  // namespace metamr::kmeans::gpu
