#include <algorithm>

#include "jobs/algebra/device.hpp"
#include "jobs/linear/design.hpp"
#include "metamr/core/buffer.hpp"
#include "metamr/cuda/cuda.cuh"

// Many rows over one triangle, a panel of columns at a time: substitution within the panel, and then a matrix product
// for the columns after it. cuBLAS's trsm goes the same way, but its substitution takes six times as long as its
// products.

namespace metamr::linear {
namespace {

constexpr int solve_lanes = 32;
constexpr int lane_columns = 8;
constexpr int panel_columns = solve_lanes * lane_columns;
constexpr int rows_in_warp = 4;
constexpr int solve_threads = 128;

/// For each cell of the root's rows that belong to a panel, from its first column on. Both outputs are row-major.
struct PackPanel {
  const double* root;
  Index size;
  Extent panel;
  double* triangle;  ///< with the inverse of the diagonal
  double* rest;      ///< negated

  __device__ void operator()(Index cell) const {
    const Index columns = size - panel.first;
    const Index i = cell / columns;
    const Index j = cell % columns;
    const double value = root[(panel.first + j) * size + panel.first + i];
    if (j < panel.count) {
      triangle[i * panel_columns + j] = i == j ? 1 / value : value;
    } else {
      rest[i * (columns - panel.count) + j - panel.count] = -value;
    }
  }
};

/// A warp takes a few rows, and each lane every 32nd column. `copy` gets the solved panel without gaps, unless it is
/// null.
__global__ void __launch_bounds__(solve_threads)
    substitute_kernel(const double* __restrict__ triangle, MatrixView<double> rows, double* copy) {
  const int lane = static_cast<int>(threadIdx.x) % solve_lanes;
  const int width = static_cast<int>(rows.columns());
  const Index first = (Index{blockIdx.x} * solve_threads + threadIdx.x) / solve_lanes * rows_in_warp;
  const auto has = [&](int r, int group) { return first + r < rows.rows() && group * solve_lanes + lane < width; };
  double x[lane_columns][rows_in_warp];
#pragma unroll
  for (int group = 0; group < lane_columns; ++group) {
#pragma unroll
    for (int r = 0; r < rows_in_warp; ++r)
      x[group][r] = has(r, group) ? rows[first + r][group * solve_lanes + lane] : 0;
  }
#pragma unroll
  for (int group = 0; group < lane_columns; ++group) {
    const int end = ::min(width, (group + 1) * solve_lanes);
#pragma unroll 2
    for (int j = group * solve_lanes; j < end; ++j) {
      const double* const factors = triangle + j * panel_columns;
      double solved[rows_in_warp];
#pragma unroll
      for (int r = 0; r < rows_in_warp; ++r) solved[r] = __shfl_sync(~0U, x[group][r], j % solve_lanes) * factors[j];
#pragma unroll
      for (int later = group; later < lane_columns; ++later) {
        const int column = later * solve_lanes + lane;
        const double factor = column > j && column < width ? factors[column] : 0;
#pragma unroll
        for (int r = 0; r < rows_in_warp; ++r) x[later][r] -= solved[r] * factor;
      }
    }
    const int column = group * solve_lanes + lane;
#pragma unroll
    for (int r = 0; r < rows_in_warp; ++r) {
      if (!has(r, group)) continue;
      const double solved = rows[first + r][column] = x[group][r] * triangle[column * (panel_columns + 1)];
      if (copy != nullptr) copy[(first + r) * width + column] = solved;
    }
  }
}

}  // namespace

void divide_rows(const DeviceLevel& level, const double* root, MatrixView<double> rows) {
  const CudaScope cuda{level};
  const Index size = rows.columns();
  Buffer<double> packed{level, panel_columns * (panel_columns + size), Allocation::scratch};
  Buffer<double> solved{level, size > panel_columns ? rows.rows() * panel_columns : 0, Allocation::scratch};
  double* const rest = packed.data() + Index{panel_columns} * panel_columns;
  const auto blocks = static_cast<unsigned>(divide_up(rows.rows(), solve_threads / solve_lanes * rows_in_warp));
  for (Index first = 0; first < size; first += panel_columns) {
    const Extent panel{first, std::min<Index>(panel_columns, size - first)};
    for_each(level, panel.count * (size - first), PackPanel{root, size, panel, packed.data(), rest});
    substitute_kernel<<<blocks, solve_threads, 0, cuda.stream>>>(packed.data(), rows.slice_columns(panel),
                                                                 solved.data());
    check_cuda(cudaGetLastError(), "launching the substitution kernel");
    if (panel.end() == size) break;
    algebra::multiply<double>(level, {solved.data()}, {rest}, panel.count, 1,
                              rows.slice_columns({panel.end(), size - panel.end()}));
  }
}

}  // namespace metamr::linear
