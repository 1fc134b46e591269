#pragma once

#include <algorithm>
#include <cmath>

#include "parts/device_array.cuh"
#include "problem.cuh"

namespace matrix_map {

struct ColumnRange {
  float least = INFINITY, greatest = -INFINITY;
  std::int64_t nonzeros = 0, exponents = 0;  ///< The count of values other than zero, and the sum of their exponents.
};

/// A thread for each column and slice of the rows.
static __global__ void find_ranges(Problem p, ColumnRange* ranges) {
  const int c = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (c >= p.d) return;
  ColumnRange range;
  for (std::int64_t row = blockIdx.y; row < p.rows; row += gridDim.y) {
    const float x = p.x[row * p.stride + c];
    range.least = fminf(range.least, x);
    range.greatest = fmaxf(range.greatest, isfinite(x) ? x : INFINITY);
    if (x != 0 && isfinite(x)) ++range.nonzeros, range.exponents += ilogbf(x);
  }
  ranges[blockIdx.y * p.d + c] = range;
}

/// Two halves keep f32's digits down to 2^-18 of a column's largest value, so its typical value must lie above that.
inline constexpr int widest_spread = 16;

inline ColumnScale scale_for(const ColumnRange& range) {
  if (range.greatest == INFINITY) throw std::domain_error("a value is not finite");
  // A constant column is all origin. It gets a huge scale, so that its coefficient does not set the model's scale.
  if (range.nonzeros == 0) return {0, 0x1p126F};
  const float far = std::max(std::abs(range.least), std::abs(range.greatest));
  if (std::ilogb(far) - range.exponents / range.nonzeros > widest_spread) {
    throw std::domain_error("a column's values are too far apart for split f16 products");
  }
  // Within a factor of two, x − origin is exact and smaller than x.
  const float width = range.greatest - range.least;
  const float origin = width <= far / 2 ? range.least + width / 2 : 0;
  const float reach = width == 0 ? 0 : std::max(range.greatest - origin, origin - range.least);
  return {origin, std::ldexp(1.0F, std::min(14 - (reach == 0 ? std::ilogb(far) - 40 : std::ilogb(reach)), 126))};
}

/// Reads X once. Throws `std::domain_error` for data that split f16 products cannot serve.
inline DeviceArray<ColumnScale> scale_columns(const Problem& p) {
  const int slices = static_cast<int>(std::clamp<std::int64_t>(p.rows / 256, 1, (1 << 17) / (p.d + 32) + 1));
  const DeviceArray<ColumnRange> found(static_cast<std::size_t>(slices) * p.d);
  find_ranges<<<dim3((p.d + 31) / 32, slices), 32>>>(p, found.data());
  const std::vector<ColumnRange> ranges = found.to_host();
  std::vector<ColumnScale> scales;
  for (int c = 0; c < p.d; ++c) {
    ColumnRange all;
    for (int slice = 0; slice < slices; ++slice) {
      const ColumnRange& part = ranges[slice * p.d + c];
      all = {std::min(all.least, part.least), std::max(all.greatest, part.greatest), all.nonzeros + part.nonzeros,
             all.exponents + part.exponents};
    }
    scales.push_back(scale_for(all));
  }
  return DeviceArray<ColumnScale>(scales);
}

}  // namespace matrix_map
