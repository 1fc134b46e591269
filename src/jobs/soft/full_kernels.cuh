#pragma once

#include "jobs/soft/mixture.hpp"
#include "metamr/core/record.hpp"
#include "metamr/detail/cuda/tiles/warp_product.cuh"

// Each warp works alone, on panels of 32 columns. warp_product.cuh shows which cells lane 4·g + t holds.

namespace metamr::soft {

using detail::tiles::multiply_add;
using detail::tiles::quad_sum;

constexpr int warp_lanes = detail::tiles::warp_size;
constexpr int block_warps = 4;
constexpr int panel_width = 32;
constexpr int whitened_rows = 16;  ///< that a warp takes

struct WarpPlace {
  Index warp = Index{blockIdx.x} * block_warps + threadIdx.x / warp_lanes;
  int lane = detail::tiles::lane_index();
  int g = detail::tiles::quad();
  int t = detail::tiles::quad_lane();
};

/// Pads centres and factors with zeros to `width` columns. A factor is laid out as right operands, 4 inputs by 8
/// outputs, in the order of their outputs and then their inputs.
struct PadComponents {
  Components<const double> model;
  Index width;
  double* centers;
  double* factors;

  METAMR_HD void operator()(Index cell) const {
    const Index d = model.centers.columns();
    const Index j = cell / (width * width);
    const Index within = cell % (width * width);
    const Index input = within % (8 * width) / warp_lanes * 4 + within % 4;
    const Index output = within / (8 * width) * 8 + within % warp_lanes / 4;
    factors[cell] = input < d && output < d ? model.factors[j][output * d + input] : 0;
    if (within < width) centers[j * width + within] = within < d ? model.centers[j][within] : 0;
  }
};

template <class T>
struct DensityArguments {
  MatrixView<const T> x;
  int width;
  const double* centers;
  const double* factors;
  const double* log_peaks;
  MatrixView<double> log_densities;
};

/// Adds one panel of inputs to one of outputs. The factor is upper triangular, so part of a diagonal pair is zeros.
template <bool IsDiagonal>
__device__ __forceinline__ void whiten_panel(double (&whitened)[4][4], const double (&x)[8][2], const double* center,
                                             const double* factor, int width) {
#pragma unroll
  for (int step = 0; step < 8; ++step) {
    const double offsets[2] = {x[step][0] - center[4 * step], x[step][1] - center[4 * step]};
#pragma unroll
    for (int block = IsDiagonal ? step / 2 : 0; block < 4; ++block) {
      multiply_add(whitened[block], offsets, factor[block * 8 * width + step * warp_lanes]);
    }
  }
}

template <class T>
__global__ void __launch_bounds__(block_warps* warp_lanes, 3) density_kernel(const DensityArguments<T> job) {
  const WarpPlace at;
  const Index first = at.warp * whitened_rows;
  if (first >= job.x.rows()) return;
  const int width = job.width;
  const T* const own[2] = {job.x[detail::lesser(first + at.g, job.x.rows() - 1)].data(),
                           job.x[detail::lesser(first + at.g + 8, job.x.rows() - 1)].data()};
  double x[8][2] = {};
  for (Index j = 0; j < job.log_densities.rows(); ++j) {
    double distances[2] = {};
    for (int output = 0; output < width; output += panel_width) {
      double whitened[4][4] = {};
      for (int input = 0; input <= output; input += panel_width) {
        if (j == 0 || width > panel_width) {  // a single panel stays in registers
#pragma unroll
          for (int cell = 0; cell < 16; ++cell) {
            const int column = input + cell / 2 * 4 + at.t;
            x[cell / 2][cell % 2] = column < job.x.columns() ? own[cell % 2][column] : T{};
          }
        }
        const double* const center = job.centers + j * width + input + at.t;
        const double* const factor = job.factors + (j * width + output) * width + input * 8 + at.lane;
        if (input == output) {
          whiten_panel<true>(whitened, x, center, factor, width);
        } else {
          whiten_panel<false>(whitened, x, center, factor, width);
        }
      }
#pragma unroll
      for (int cell = 0; cell < 16; ++cell) {
        distances[cell % 4 / 2] += whitened[cell / 4][cell % 4] * whitened[cell / 4][cell % 4];
      }
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const double distance = quad_sum(distances[half]);
      const Index row = first + at.g + 8 * half;
      if (at.t == 0 && row < job.x.rows()) job.log_densities[j][row] = job.log_peaks[j] - distance / 2;
    }
  }
}

/// A warp takes one component, one pair of panels and one slice of the rows. `slices` has a table for each slice.
template <class T>
struct ProductArguments {
  MatrixView<const T> x;
  const T* weights;
  MatrixView<const double> origins;
  MatrixView<const double> shares;
  int pairs;
  Index slice_rows;
  MatrixView<double> slices;
};

/// One lane's columns of a panel: g, g + 8, g + 16 and g + 24.
struct PanelColumns {
  int first;
  int count;  ///< that the rows have
  double origin[4];

  __device__ PanelColumns(View<const double> whole_origin, int first_column)
      : first(first_column), count((static_cast<int>(whole_origin.size()) - first + 7) / 8) {
#pragma unroll
    for (int block = 0; block < 4; ++block) origin[block] = block < count ? whole_origin[first + 8 * block] : 0;
  }

  template <class T>
  __device__ __forceinline__ double offset(const T* row, int block) const {
    return (block < count ? row[first + 8 * block] : T{}) - origin[block];
  }
};

/// A diagonal pair also writes the last row of the table: the weighted offsets, and the weight.
template <bool IsDiagonal, class T>
__device__ __forceinline__ void sum_pair(const ProductArguments<T>& job, const WarpPlace& at, Index slice, Index j,
                                         int down, int across) {
  const PanelColumns left{job.origins[j], down + at.g};
  const PanelColumns right{job.origins[j], across + at.g};
  double products[2][4][4] = {};
  double sums[4] = {};
  double mass = 0;
  const Index end = detail::lesser((slice + 1) * job.slice_rows, job.x.rows());
#pragma unroll 2
  for (Index first = slice * job.slice_rows; first < end; first += 4) {
    const Index i = detail::lesser(first + at.t, end - 1);
    const T* const row = job.x[i].data();
    const double share = job.shares[j][i] * (job.weights != nullptr ? job.weights[i] : T{1});
    const double weight = first + at.t < end ? share : 0;
    double a[2][2];
    double b[4];
#pragma unroll
    for (int block = 0; block < 4; ++block) {
      b[block] = right.offset(row, block);
      a[block / 2][block % 2] = weight * (IsDiagonal ? b[block] : left.offset(row, block));
      sums[block] += a[block / 2][block % 2];
    }
    mass += weight;
#pragma unroll
    for (int tile = 0; tile < 8; ++tile) {
      if (!IsDiagonal || tile / 2 != 1) multiply_add(products[tile / 4][tile % 4], a[tile / 4], b[tile % 4]);
    }
  }

  const Index d = job.x.columns();
  const MatrixView<double> table{job.slices[slice].data() + j * (d + 1) * (d + 1), d + 1, d + 1};
#pragma unroll
  for (int cell = 0; cell < 32; ++cell) {
    const int row = down + cell / 16 * 16 + cell % 4 / 2 * 8 + at.g;
    const int column = across + cell % 16 / 4 * 8 + 2 * at.t + cell % 2;
    if (row < d && column <= row) table[row][column] = products[cell / 16][cell % 16 / 4][cell % 4];
  }
  if constexpr (IsDiagonal) {
#pragma unroll
    for (int block = 0; block < 4; ++block) {
      const double sum = quad_sum(sums[block]);
      if (at.t == 0 && block < left.count) table[d][left.first + 8 * block] = sum;
    }
    mass = quad_sum(mass);
    if (down == 0 && at.lane == 0) table[d][d] = mass;
  }
}

/// Neighbouring warps read the same rows.
template <class T>
__global__ void __launch_bounds__(block_warps* warp_lanes, 3) product_kernel(const ProductArguments<T> job) {
  const WarpPlace at;
  const Index k = job.origins.rows();
  const Index slice = at.warp / (k * job.pairs);
  if (slice >= job.slices.rows()) return;
  int down = 0;  // the pairs count through the lower triangle, row by row
  int across = static_cast<int>(at.warp / k % job.pairs);
  while (across > down) across -= ++down;
  if (down == across) {
    sum_pair<true>(job, at, slice, at.warp % k, down * panel_width, across * panel_width);
  } else {
    sum_pair<false>(job, at, slice, at.warp % k, down * panel_width, across * panel_width);
  }
}

/// Adds the slices' lower triangles to the totals, in order.
struct AddSlices {
  MatrixView<const double> slices;
  Index side;
  double* totals;

  METAMR_HD void operator()(Index cell) const {
    if (cell % side > cell / side % side) return;
    double sum = 0;
    for (Index slice = 0; slice < slices.rows(); ++slice) sum += slices[slice][cell];
    totals[cell] += sum;
  }
};

}  // namespace metamr::soft
