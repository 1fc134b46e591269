#pragma once

#include <cmath>

#include "parts/tile.cuh"

namespace matrix_map {

/// A row's k scores or weights, in the registers of `Lanes` neighbouring lanes, which make each call together.
/// Each lane has a pair of every 2 × `Lanes` values. Values past k are padding, which no reduction sees.
template <int Lanes, int Count>
struct RowValues {
  float values[Count];
  int k;

  /// Whether this lane is the one to write the row's outputs.
  __device__ bool leads() const { return lane() % Lanes == 0; }

  /// The row of `f(value, center)`. Padding passes through `f` too.
  template <class F>
  __device__ RowValues map(F f) const {
    RowValues result{.k = k};
#pragma unroll
    for (int i = 0; i < Count; ++i) result.values[i] = f(values[i], center(i));
    return result;
  }

  __device__ float sum() const {
    return reduce(0.0F, [](float a, float b) { return a + b; });
  }
  __device__ float max() const {
    return reduce(-INFINITY, [](float a, float b) { return fmaxf(a, b); });
  }
  __device__ float min() const {
    return reduce(INFINITY, [](float a, float b) { return fminf(a, b); });
  }

  /// The first centre with the least value.
  __device__ int argmin() const {
    const float least = min();
    int first = k - 1;
#pragma unroll
    for (int i = Count - 1; i >= 0; --i) first = values[i] == least ? center(i) : first;
    return across_lanes(::min(first, k - 1), [](int a, int b) { return ::min(a, b); });
  }

  static __device__ int center(int i) { return i / 2 * 2 * Lanes + i % 2 + lane() % Lanes * 2; }

 private:
  template <class T, class Join>
  static __device__ T across_lanes(T value, Join join) {
#pragma unroll
    for (int step = 1; step < Lanes; step *= 2) value = join(value, __shfl_xor_sync(all_lanes, value, step));
    return value;
  }

  template <class Join>
  __device__ float reduce(float identity, Join join) const {
    float result = center(0) < k ? values[0] : identity;
#pragma unroll
    for (int i = 1; i < Count; ++i) {
      if (center(i) < k) result = join(result, values[i]);
    }
    return across_lanes(result, join);
  }
};

}  // namespace matrix_map
