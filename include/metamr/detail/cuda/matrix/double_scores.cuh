#pragma once

#include "metamr/detail/cuda/matrix/pass.hpp"
#include "metamr/detail/cuda/matrix/row_packets.cuh"
#include "metamr/detail/cuda/tiles/warp_product.cuh"

// The middle grade of scores in floats: products in f64, straight from device memory. It serves the tiles with many
// distances in doubt, and those whose values do not suit f16 halves.

namespace metamr::detail {

inline constexpr int rescored_rows = 32;
inline constexpr int rescored_centres = 16;

/// A warp writes the scores of `Groups` × 8 rows for 16 centres, into a table that starts with those
/// rows and centre 0. It gives −1 for a distance that is still in doubt.
template <ScoreKind Kind, int Groups>
__device__ __forceinline__ void score_some_in_double(const PassArguments<float>& pass, const RowSource<float>& x,
                                                     int first_row, int first_centre, float* table, int stride) {
  constexpr bool is_scaled = Kind == ScoreKind::scaled_distances;
  const ScoreModel<float>& model = pass.problem.model;
  const int k = static_cast<int>(pass.problem.k);
  const int rows = x.rows_from(first_row, 8 * Groups);
  const bool in_packets = x.in_packets && is_in_packets(model.matrix) && (!is_scaled || is_in_packets(model.scales));
  const auto in_device_memory = [](const float* row) {
    __builtin_assume(__isGlobal(row));
    return row;
  };
  const float* centres[2];
  const float* scales[2];
  const float* values[Groups];
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int centre = lesser(first_centre + 8 * half + tiles::quad(), k - 1);
    centres[half] = in_device_memory(model.matrix[centre].data());
    scales[half] = is_scaled ? in_device_memory(model.scales[centre].data()) : nullptr;
  }
#pragma unroll
  for (int n = 0; n < Groups; ++n) values[n] = in_device_memory(x.at(first_row + 8 * n + tiles::quad()));
  const float* const shifts = in_device_memory(pass.terms.shift);

  const int d = x.columns;
  double sums[Groups][4] = {};
  double row_norms[Groups] = {};
  double centre_norms[2] = {};
  const auto add_columns = [&]<int Width>() {
#pragma unroll 1
    for (int column = Width * tiles::quad_lane(); column - Width * tiles::quad_lane() < d; column += 4 * Width) {
      using Run = Aligned<float, Width>;
      const auto run_of = [&](const float* row) {
        return column < d ? *reinterpret_cast<const Run*>(row + column) : Run{};
      };
      const Run shift = run_of(shifts);
      const Run centre[2] = {run_of(centres[0]), run_of(centres[1])};
      const Run scale[2] = {is_scaled ? run_of(scales[0]) : Run{}, is_scaled ? run_of(scales[1]) : Run{}};
      Run value[Groups];
#pragma unroll
      for (int n = 0; n < Groups; ++n) value[n] = run_of(values[n]);
#pragma unroll
      for (int i = 0; i < Width; ++i) {
        const double wide_scale[2] = {scale[0].values[i], scale[1].values[i]};
        double factors[2];
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          const double gap =
              Kind == ScoreKind::dots ? centre[half].values[i] : centre[half].values[i] - double{shift.values[i]};
          factors[half] = is_scaled ? wide_scale[half] * gap : gap;
          centre_norms[half] += factors[half] * gap;
        }
#pragma unroll
        for (int n = 0; n < Groups; ++n) {
          const double gap = value[n].values[i] - double{shift.values[i]};
          tiles::multiply_add(sums[n], factors, gap);
          if constexpr (is_scaled) tiles::multiply_add(sums[n], wide_scale, -0.5 * gap * gap);
          row_norms[n] += gap * gap;
        }
      }
    }
  };
  in_packets ? add_columns.template operator()<4>() : add_columns.template operator()<1>();

#pragma unroll
  for (int i = 0; i < 4 * Groups; ++i) {
    const int row = i / 4 * 8 + 2 * tiles::quad_lane() + i % 2;
    const int centre = first_centre + i / 2 % 2 * 8 + tiles::quad();
    double score = sums[i / 4][i % 4];
    if constexpr (Kind == ScoreKind::dots) {
      score += pass.terms.offsets[lesser(centre, k - 1)];
    } else {
      double norms = tiles::quad_sum(centre_norms[i / 2 % 2]);
      if constexpr (!is_scaled) norms += __shfl_sync(tiles::all_lanes, tiles::quad_sum(row_norms[i / 4]), row % 8 * 4);
      score = norms - 2 * score;
      if (!(score >= 0x1p-26 * norms)) score = -1;
    }
    if (row < rows && centre < k) table[row * stride + centre] = static_cast<float>(score);
  }
}

/// The same for `count` rows. More `Groups` are quicker, and take more registers.
template <ScoreKind Kind, int Groups>
__device__ __forceinline__ void score_in_double(const PassArguments<float>& pass, const RowSource<float>& x,
                                                int first_row, int count, int first_centre, float* table, int stride) {
#pragma unroll 1
  for (int row = 0; row < count && first_centre < pass.problem.k; row += 8 * Groups)
    score_some_in_double<Kind, Groups>(pass, x, first_row + row, first_centre, table + row * stride, stride);
}

}  // namespace metamr::detail
