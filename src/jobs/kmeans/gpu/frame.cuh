#pragma once

#include <cstdint>

#include "jobs/kmeans/gpu/bounds.cuh"
#include "jobs/kmeans/gpu/row_set.cuh"
#include "jobs/kmeans/placement.hpp"
#include "metamr/core/accumulator.hpp"

namespace metamr::kmeans::gpu {

/// The bits of an f16.
using Half = std::uint16_t;

/// Blocks. Some rows as the host can read them, until the level's next transfer or exchange.
template <class T>
MatrixView<const T> peek_rows(const DeviceLevel& leaf, MatrixView<const T> rows, RowList list);

/// Blocks.
template <class T>
Placement place_rows(const DeviceLevel& leaf, MatrixView<const T> rows) {
  const MatrixView<const T> sample = sample_of(rows);
  return place(peek_rows(leaf, sample, {.count = static_cast<RowId>(sample.rows())}));
}

/// A Placement in device memory.
struct Frame {
  /// Blocks.
  Frame(const DeviceLevel& leaf, const Placement& placement);

  Buffer<double> origin;
  double scale = 1;
};

/// Queues writing the rows in the frame as f16, to the first columns of `to`.
template <class T>
void round_rows(const DeviceLevel& leaf, const Frame& frame, MatrixView<const T> rows, MatrixView<Half> to,
                RowNote* notes);

/// The same with each row in the frame of its group. A row of `frames` is an origin and then a scale.
template <class T>
void round_rows(const DeviceLevel& leaf, MatrixView<const double> frames, const std::uint8_t* groups,
                MatrixView<const T> rows, MatrixView<Half> to, RowNote* notes);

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
  /// `drifting` is the count of centres, or 0 to keep no drifts.
  RoundedCenters(const DeviceLevel& leaf, const Frame& frame, Index drifting, Shape padded);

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
