#pragma once

#include <algorithm>
#include <bit>

#include "parts/tile.cuh"
#include "problem.cuh"

namespace matrix_map {

/// `count` tables of totals in the products' units. A centre's row has `columns` totals in the order of `half_place`,
/// and then its sum of weights.
struct PartialTotals {
  float* values;
  int count, centers, columns;

  __host__ __device__ std::int64_t row_start(int table, int center) const {
    return (static_cast<std::int64_t>(table) * centers + center) * (columns + 8);
  }
  __device__ float* row(int table, int center) const { return values + row_start(table, center); }
};

inline constexpr int join_threads = 512;

/// Adds the tables in a fixed order and in double, and puts each column's scale and origin back.
static __global__ void join_totals(Problem p, PartialTotals partial) {
  const int j = static_cast<int>(blockIdx.y);
  const int c = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const int place = c < p.d ? half_place(c) : partial.columns;
  double total = 0, weight = 0;
#pragma unroll 8
  for (int table = static_cast<int>(threadIdx.y); table < partial.count; table += blockDim.y) {
    total += partial.row(table, j)[place];
    weight += partial.row(table, j)[partial.columns];
  }

  __shared__ double slices[join_threads];
  slices[threadIdx.y * blockDim.x + threadIdx.x] =
      c < p.d ? total / p.columns[c].scale + weight * p.columns[c].origin : weight;
  __syncthreads();
  if (threadIdx.y != 0 || c > p.d) return;
  double sum = 0;
  for (unsigned i = threadIdx.x; i < join_threads; i += blockDim.x) sum += slices[i];
  p.totals[static_cast<std::int64_t>(j) * (p.d + 1) + c] = sum;
}

inline void launch_join_totals(const Problem& p, const PartialTotals& partial) {
  const unsigned slices = std::min(std::bit_ceil(partial.count / 16U), 64U), columns = join_threads / slices;
  join_totals<<<dim3(p.d / columns + 1, p.k), dim3(columns, slices)>>>(p, partial);
}

}  // namespace matrix_map
