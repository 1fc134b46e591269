#pragma once

#include <cmath>

#include "jobs/soft/mixture.hpp"

namespace metamr::soft {

inline constexpr int factor_threads = 1024;

struct FactorArguments {
  MixtureShape shape;
  Components<double> model;
  bool is_in_shared;  ///< or it works in the factor's own cells
};

/// A block eliminates down one covariance. A row's cells left of the pivot gather the inverse of the triangle with a
/// diagonal of ones, and those from its own diagonal on are what is left of the covariance.
__global__ void __launch_bounds__(factor_threads) factor_kernel(const __grid_constant__ FactorArguments job) {
  constexpr int lanes = 32;
  extern __shared__ double shared_cells[];
  const int d = static_cast<int>(job.shape.columns);
  const int warp = static_cast<int>(threadIdx.x) / lanes;
  const int lane = static_cast<int>(threadIdx.x) % lanes;
  const MatrixView<const double> covariance{job.model.covariances[blockIdx.x].data(), d, d};
  const MatrixView<double> factor{job.model.factors[blockIdx.x].data(), d, d};
  const MatrixView<double> cells{job.is_in_shared ? shared_cells : factor.data(), d, d};
  for (int i = warp; i < d; i += factor_threads / lanes) {
    for (int c = lane; c < d; c += lanes) cells[i][c] = c < i ? 0 : covariance[i][c];
  }
  for (int p = 0; p < d; ++p) {
    __syncthreads();
    for (int i = p + 1 + warp; i < d; i += factor_threads / lanes) {
      const double share = cells[p][i] / cells[p][p];
      for (int c = lane; c < d; c += lanes) {
        if (c <= p || c >= i) cells[i][c] -= share * (c == p ? 1 : cells[p][c]);
      }
    }
  }
  __syncthreads();
  if (warp == 0) {
    double logs = 0;
    for (int c = lane; c < d; c += lanes)
      logs += cells[c][c] > least_pivot * covariance[c][c] ? std::log(cells[c][c]) : NAN;
    for (int gap = 1; gap < lanes; gap *= 2) logs += __shfl_xor_sync(~0U, logs, gap);
    if (lane == 0) job.model.log_peaks[blockIdx.x] = job.shape.log_peak(job.model.weights[blockIdx.x], logs);
  }
  __syncthreads();
  for (int i = warp; i < d; i += factor_threads / lanes) {
    const double scale = 1 / std::sqrt(cells[i][i]);
    __syncwarp();
    for (int c = lane; c < d; c += lanes) factor[i][c] = c > i ? 0 : c == i ? scale : scale * cells[i][c];
  }
}

}  // namespace metamr::soft
