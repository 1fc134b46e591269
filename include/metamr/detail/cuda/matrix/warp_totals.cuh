#pragma once

#include "metamr/detail/cuda/matrix/warp_scores.cuh"

// The second product in tf32 or f64, from tiles in shared memory to totals in registers, and on to a table of doubles.

namespace metamr::detail {

/// Totals in registers take this many products before they go to their table, which bounds a float's rounding.
inline constexpr int products_per_save = 64;

__device__ __forceinline__ void clear_together(void* block, Index bytes, int thread, int threads) {
#pragma unroll 1
  for (Index i = thread; i < bytes / Index{sizeof(uint4)}; i += threads) static_cast<uint4*>(block)[i] = {};
}

/// Each cell of a table has one thread that writes it, so its terms arrive in a fixed order. The atomic only spares
/// that thread the wait for the old value.
__device__ __forceinline__ void add_to_own_cell(double* cell, double value) { atomicAdd(cell, value); }

/// Keeps the compiler from working out what depends on `value` ahead of a long loop, and holding that in registers.
__device__ __forceinline__ int from_here_on(int value) {
  asm volatile("" : "+r"(value));
  return value;
}

/// Makes a rare call with `value` parked in local memory. Otherwise the compiler would keep it there at all times, to
/// leave the callee enough registers.
template <class T, class Call>
__device__ __forceinline__ void park_around(T& value, const Call& call) {
  constexpr int count = sizeof(T) / sizeof(float);
  float words[count];
  volatile float parked[count];
  memcpy(words, &value, sizeof(T));
  const int first = from_here_on(0);
#pragma unroll
  for (int i = 0; i < count; ++i) parked[first + i] = words[i];
  call();
#pragma unroll
  for (int i = 0; i < count; ++i) words[i] = parked[i];
  memcpy(&value, words, sizeof(T));
}

/// A table of totals from a warp's first centre on, of which so many are real.
template <class S>
struct CentreRows {
  double* first;
  Index width;
  int count;
  const S* passed_over = nullptr;  ///< not 0 for a centre whose totals come from elsewhere
};

/// The weights of `Steps` × 8 rows for `Groups` × 8 centres.
template <class S, int Groups, int Steps>
struct WarpWeights {
  static_assert(Steps <= tiles::longest_chain);

  tiles::Operand<S, 2> operands[Steps][Groups];

  /// `at(row, centre)` gives the weight of that row + 2 × quad_lane() for that centre + quad(). Adds them to `sums`,
  /// unless that is null.
  template <class At>
  __device__ __forceinline__ WarpWeights(const At& at, S* sums) {
#pragma unroll
    for (int group = 0; group < Groups; ++group) {
      S sum = 0;
#pragma unroll
      for (int i = 0; i < 2 * Steps; ++i) {
        const S weight = at(i / 2 * 8 + i % 2, 8 * group);
        operands[i / 2][group].set(i % 2, weight);
        sum = i == 0 ? weight : sum + weight;
      }
      if (sums != nullptr) sums[group] += sum;
    }
  }
};

/// Saves what WarpWeights has summed.
template <class S, int Groups>
__device__ __forceinline__ void save_weight_sums(const S (&sums)[Groups], const CentreRows<S>& to, Index column) {
#pragma unroll
  for (int group = 0; group < Groups; ++group) {
    const double sum = tiles::quad_sum(double{sums[group]});
    const int centre = 8 * group + tiles::quad();
    if (tiles::quad_lane() == 0 && centre < to.count) add_to_own_cell(to.first + centre * to.width + column, sum);
  }
}

/// A warp's totals of 16 columns for `Groups` × 8 centres.
template <class S, int Groups>
class WarpTotals {
 public:
  /// `at(row)` gives column 2 × quad() and the next of that row + 2 × quad_lane().
  template <int Steps, class At>
  __device__ __forceinline__ void add(const WarpWeights<S, Groups, Steps>& weights, const At& at) {
    tiles::ShortChain chain{sums_};
#pragma unroll
    for (int step = 0; step < Steps; ++step) {
      tiles::Operand<S, 4> left;
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const Aligned<S, 2> pair = at(8 * step + half);
        left.set_unrounded(2 * half, pair.values[0]);
        left.set_unrounded(2 * half + 1, pair.values[1]);
      }
#pragma unroll
      for (int group = 0; group < Groups; ++group) multiply_add(chain.sums[group], left, weights.operands[step][group]);
    }
    chain.add_to(sums_);
  }

  /// Takes the 16 columns at `x`, less those of the frame, or their squares.
  template <int Steps, class T>
  __device__ __forceinline__ void add(const WarpWeights<S, Groups, Steps>& weights, const T* x, int stride,
                                      const S* frame, bool squares) {
    x += 2 * tiles::quad_lane() * stride + 2 * tiles::quad();
    const auto about = load_pair(frame + 2 * tiles::quad());
    add(weights, [&](int row) {
      const auto pair = load_pair(x + row * stride);
      const S first = pair.values[0] - about.values[0];
      const S second = pair.values[1] - about.values[1];
      return squares ? Aligned<S, 2>{{first * first, second * second}} : Aligned<S, 2>{{first, second}};
    });
  }

  /// Adds the first `columns` of the totals to the table from `first_column` on.
  __device__ __forceinline__ void save(const CentreRows<S>& to, Index first_column, Index columns) const {
    const int lane = from_here_on(tiles::lane_index());
    const int column = lane / 4 * 2;
#pragma unroll
    for (int i = 0; i < 2 * Groups; ++i) {
      const int centre = i / 2 * 8 + lane % 4 * 2 + i % 2;
      if (centre >= to.count || (to.passed_over != nullptr && to.passed_over[centre] != 0)) continue;
      double* const cells = to.first + centre * to.width + first_column + column;
      if (column < columns) add_to_own_cell(cells, sums_[i / 2][i % 2]);
      if (column + 1 < columns) add_to_own_cell(cells + 1, sums_[i / 2][2 + i % 2]);
    }
  }

 private:
  S sums_[Groups][4] = {};
};

}  // namespace metamr::detail
