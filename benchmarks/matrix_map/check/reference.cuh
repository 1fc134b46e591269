#pragma once

#include <cmath>

#include "check/samples.cuh"
#include "functors.cuh"
#include "parts/device_array.cuh"

// Each step in plain f64, over whole tables of rows × k.

namespace matrix_map::reference {

/// A value, and the size that its error is measured against.
struct Exact {
  double value, size;
};

/// A warp for each score. A distance's size is ‖x − o‖² + ‖c − o‖², about the columns' origins o.
static __global__ void find_scores(Problem p, Score score, Exact* scores) {
  const std::int64_t i = blockIdx.x * std::int64_t{blockDim.y} + threadIdx.y;
  if (i >= p.rows * p.k) return;
  const std::int64_t row = i / p.k, j = i % p.k;
  double value = score == Score::dots && threadIdx.x == 0 ? p.bias[j] : 0, size = fabs(value);
  for (unsigned c = threadIdx.x; c < p.d; c += 32) {
    const double x = p.x[row * p.stride + c], w = p.model[j * p.d + c], o = p.columns[c].origin;
    value += score == Score::dots ? x * w : (x - w) * (x - w);
    size += score == Score::dots ? fabs(x * w) : (x - o) * (x - o) + (w - o) * (w - o);
  }
  for (int step = 1; step < 32; step *= 2) {
    value += __shfl_xor_sync(~0U, value, step);
    size += __shfl_xor_sync(~0U, size, step);
  }
  if (threadIdx.x == 0) scores[i] = {value, size};
}

__device__ inline void softmax(Exact* row, int k, double factor) {
  double top = -INFINITY, sum = 0;
  for (int j = 0; j < k; ++j) top = fmax(top, factor * row[j].value);
  for (int j = 0; j < k; ++j) sum += row[j].value = exp(factor * row[j].value - top);
  for (int j = 0; j < k; ++j) row[j].value /= sum;
}

__device__ inline void weigh(const SoftmaxGradient&, Exact* row, const Problem& p, std::int64_t index) {
  softmax(row, p.k, 1);
  row[p.labels[index]].value -= 1;
}

__device__ inline void weigh(const SoftMeans& f, Exact* row, const Problem& p, std::int64_t) {
  softmax(row, p.k, -f.stiffness);
}

/// Follows the route's choice if that ties with the nearest to within 1e-6, and gives NaN otherwise.
__device__ inline void weigh(const NearestCenter& f, Exact* row, const Problem& p, std::int64_t index) {
  const int chosen = f.assignments[index];
  bool right = chosen >= 0 && chosen < p.k;
  for (int j = 0; j < p.k; ++j) right = right && row[chosen].value <= row[j].value + 1e-6 * row[j].size;
  for (int j = 0; j < p.k; ++j) row[j].value = right ? j == chosen : NAN;
}

template <Score Kind>
__device__ void weigh(const Probe<Kind>& f, Exact* row, const Problem& p, std::int64_t index) {
  for (int j = 0; j < p.k; ++j) row[j].value = f.weight(index, j);
}

__device__ inline void weigh(const SubspaceStep&, Exact*, const Problem&, std::int64_t) {}

template <class F>
__global__ void find_weights(Problem p, F f, Exact* table) {
  const std::int64_t row = blockIdx.x * std::int64_t{blockDim.x} + threadIdx.x;
  if (row < p.rows) weigh(f, table + row * p.k, p, row);
}

inline constexpr int rows_per_thread = 1024;

static __global__ void find_totals(Problem p, const Exact* weights, Exact* totals) {
  const int cell = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x), j = cell / (p.d + 1), c = cell % (p.d + 1);
  if (j >= p.k) return;
  const std::int64_t first = blockIdx.y * std::int64_t{rows_per_thread};
  double value = 0, size = 0;
  for (std::int64_t row = first; row < min(first + rows_per_thread, p.rows); ++row) {
    const double term = weights[row * p.k + j].value * (c < p.d ? p.x[row * p.stride + c] : 1);
    value += term;
    size += fabs(term);
  }
  atomicAdd(&totals[cell].value, value);
  atomicAdd(&totals[cell].size, size);
}

inline DeviceArray<Exact> scores(const Problem& p, Score score) {
  const DeviceArray<Exact> table(p.rows * p.k);
  find_scores<<<table.size() / 8 + 1, dim3(32, 8)>>>(p, score, table.data());
  return table;
}

template <class F>
std::vector<Exact> totals(const Problem& p, F f) {
  const DeviceArray<Exact> table = scores(p, F::score), sums(std::vector<Exact>(p.k * (p.d + 1)));
  find_weights<<<p.rows / 128 + 1, 128>>>(p, f, table.data());
  find_totals<<<dim3(sums.size() / 128 + 1, p.rows / rows_per_thread + 1), 128>>>(p, table.data(), sums.data());
  return sums.to_host();
}

/// The largest error, each as a share of its size. NaN counts as infinite.
template <class T>
double worst_error(const std::vector<T>& found, const std::vector<Exact>& exact) {
  double worst = 0;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    const double error = found[i] == exact[i].value ? 0 : std::abs(found[i] - exact[i].value) / exact[i].size;
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  }
  return worst;
}

}  // namespace matrix_map::reference
