#include "jobs/kmeans/gpu/frame.cuh"

#include <cuda_fp16.h>

#include <type_traits>

#include "jobs/kmeans/transfers.hpp"
#include "metamr/core/job.hpp"
#include "metamr/cuda/cuda.cuh"

namespace metamr::kmeans::gpu {
namespace {

template <class Rounded>
struct Round {
  template <class T>
  METAMR_INLINE Rounded operator()(T value) const {
    if constexpr (std::is_same_v<Rounded, Half>) {
      return static_cast<__half_raw>(__half{value}).x;
    } else {
      return static_cast<float>(value);
    }
  }
};

struct Widen {
  METAMR_INLINE float operator()(float value) const { return value; }
  METAMR_INLINE float operator()(Half bits) const {
    __half_raw raw;
    raw.x = bits;
    return __half2float(raw);
  }
};

/// Not below the root, and infinite for NaN.
METAMR_INLINE float length_of(double square) {
  return square < 0x1p200 ? static_cast<float>(std::sqrt(square)) * upward + 0x1p-100F : INFINITY;
}

template <class T>
struct CopyCells {
  MatrixView<const T> from;
  RowList list;
  T* to;

  METAMR_HD void operator()(Index cell) const { to[cell] = from[list[cell / from.columns()]][cell % from.columns()]; }
};

struct FillWithFarScore {
  float* values;

  METAMR_HD void operator()(Index i) const { values[i] = far_score; }
};

/// A team map that only writes. Its state is the origin. Sums in f32 keep it at the speed of memory.
template <class T>
struct RoundRow {
  T scale;
  MatrixView<Half> to;
  RowNote* notes;

  METAMR_HD void operator()(auto& team, const auto& row, const auto& origin) const {
    const auto framed = cast<float>((row.x - cast<T>(origin)) * scale);
    const auto rounded = each(Round<Half>{}, framed);
    const float row_square = team.sum(square(each(Widen{}, rounded)));
    const float to_f16 = std::sqrt(team.sum(square(each(Widen{}, rounded) - framed)));
    const float to_f32 = 0x1p-22F * std::sqrt(row_square) + 0x1p-45F;
    team.assign(to[row.position].slice({0, row.x.size()}), rounded);
    team.once([&] { notes[row.position] = {row_square, 1.01F * to_f16 + to_f32}; });
  }
};

template <class T>
struct RoundRowInGroup {
  MatrixView<const double> frames;
  const std::uint8_t* groups;
  MatrixView<Half> to;
  RowNote* notes;

  METAMR_HD void operator()(auto& team, const auto& row) const {
    const View<const double> frame = frames[groups[row.position]];
    RoundRow<T>{static_cast<T>(frame[row.x.size()]), to, notes}(team, row, frame.slice({0, row.x.size()}));
  }
};

/// A team map into JoinExtremes.
template <class Rounded>
struct RoundCenter {
  View<const double> origin;
  double scale;
  double widest;
  MatrixView<Rounded> negated;
  MatrixView<double> previous;
  float* half_squares;
  float* drifts;

  METAMR_HD void operator()(auto& team, const auto& center) const {
    const Index j = center.position;
    const auto framed = (origin - center.x) * scale;
    const auto rounded = each(Round<Rounded>{}, framed);
    const auto widened = cast<double>(each(Widen{}, rounded));
    const View<Rounded> to = negated[j].slice({0, origin.size()});
    const double length = std::sqrt(team.sum(square(framed)));
    Extremes extremes;
    if (j < previous.rows()) {
      extremes.most_drift = length_of(team.sum(square((center.x - previous[j]) * scale)));
      team.assign(previous[j], center.x);
    }
    float half_square = far_score;
    if (length <= widest) {
      const double rounded_square = team.sum(square(widened));
      half_square = static_cast<float>(rounded_square / 2);
      extremes.longest = length_of(rounded_square);
      extremes.worst_rounding = length_of(team.sum(square(widened - framed)));
      team.assign(to, rounded);
    } else {
      extremes.nearest_far = static_cast<float>(std::fmin(length, 0x1p100)) * downward;
      team.assign(to, Rounded{});
    }
    team.once([&] {
      half_squares[j] = half_square;
      if (j < previous.rows()) drifts[j] = extremes.most_drift;
    });
    team.emit(extremes);
  }
};

template <class T>
Rows<T> as_rows(MatrixView<const T> x) {
  return {.x = x, .y = {nullptr, x.rows(), 0}};
}

}  // namespace

template <class T>
MatrixView<const T> peek_rows(const DeviceLevel& leaf, MatrixView<const T> rows, RowList list) {
  Buffer<T> cells{leaf, list.count * rows.columns(), Allocation::scratch};
  for_each(leaf, cells.size(), CopyCells<T>{rows, list, cells.data()});
  return {peek(leaf, cells.data(), cells.size()).data(), list.count, rows.columns()};
}

Frame::Frame(const DeviceLevel& leaf, const Placement& placement)
    : origin(upload(leaf, placement.origin)), scale(placement.scale) {}

template <class T>
void round_rows(const DeviceLevel& leaf, const Frame& frame, MatrixView<const T> rows, MatrixView<Half> to,
                RowNote* notes) {
  MapReduceJob{RoundRow<T>{static_cast<T>(frame.scale), to, notes}, Sum<int>{}}.accumulate(leaf, as_rows(rows),
                                                                                           frame.origin);
}

template <class T>
void round_rows(const DeviceLevel& leaf, MatrixView<const double> frames, const std::uint8_t* groups,
                MatrixView<const T> rows, MatrixView<Half> to, RowNote* notes) {
  MapReduceJob{RoundRowInGroup<T>{frames, groups, to, notes}, Sum<int>{}}.accumulate(leaf, as_rows(rows), NoState{});
}

template <class Rounded>
RoundedCenters<Rounded>::RoundedCenters(const DeviceLevel& leaf, const Frame& frame, Index drifting, Shape padded)
    : leaf_(leaf),
      frame_(frame),
      padded_(padded),
      negated_(leaf, padded.cells(), Allocation::scratch),
      half_squares_(leaf, padded.keys, Allocation::scratch),
      drifts_(leaf, drifting, Allocation::scratch),
      previous_(leaf, drifting * frame.origin.size(), Allocation::scratch),
      extremes_(leaf, JoinExtremes{}) {
  leaf.backend().zero(negated_.data(), negated_.bytes());
  if (drifting > 0) leaf.backend().zero(previous_.data(), previous_.bytes());
  for_each(leaf, padded.keys, FillWithFarScore{half_squares_.data()});
}

template <class Rounded>
CentersView<Rounded> RoundedCenters<Rounded>::update(MatrixView<const double> centers) {
  const Index columns = centers.columns();
  const Precision precision = std::is_same_v<Rounded, Half> ? Precision::of_f16(columns) : Precision::of_f32(columns);
  const MatrixView<Rounded> negated{negated_.data(), padded_.keys, padded_.width};
  const RoundCenter<Rounded> round{.origin = frame_.origin.view(),
                                   .scale = frame_.scale,
                                   .widest = precision.widest,
                                   .negated = negated,
                                   .previous = {previous_.data(), drifts_.size(), columns},
                                   .half_squares = half_squares_.data(),
                                   .drifts = drifts_.data()};
  MapReduceJob{round, JoinExtremes{}}.fold(leaf_, as_rows(centers), NoState{}, extremes_);
  return {negated, half_squares_.data(), drifts_.data(), extremes_.totals().matrix().data(), precision};
}

template MatrixView<const float> peek_rows(const DeviceLevel&, MatrixView<const float>, RowList);
template MatrixView<const double> peek_rows(const DeviceLevel&, MatrixView<const double>, RowList);
template void round_rows(const DeviceLevel&, const Frame&, MatrixView<const float>, MatrixView<Half>, RowNote*);
template void round_rows(const DeviceLevel&, const Frame&, MatrixView<const double>, MatrixView<Half>, RowNote*);
template void round_rows(const DeviceLevel&, MatrixView<const double>, const std::uint8_t*, MatrixView<const float>,
                         MatrixView<Half>, RowNote*);
template void round_rows(const DeviceLevel&, MatrixView<const double>, const std::uint8_t*, MatrixView<const double>,
                         MatrixView<Half>, RowNote*);
template class RoundedCenters<float>;
template class RoundedCenters<Half>;

}  // namespace metamr::kmeans::gpu
