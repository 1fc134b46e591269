#pragma once

#include <cstdint>

#include "metamr/detail/cuda/join.cuh"
#include "metamr/detail/cuda/tiles/warp_product.cuh"

// The first product in tf32 or f64, from tiles in shared memory to scores in registers.

namespace metamr::detail {

template <class T>
__device__ __forceinline__ Aligned<T, 2> load_pair(const T* first) {
  return *reinterpret_cast<const Aligned<T, 2>*>(first);
}

/// Of each eight rows, the one that this lane has. Half a warp then reads every other row, and `tile_stride` spreads
/// those over the banks.
__device__ __forceinline__ int own_of_eight(int quad = tiles::quad()) { return quad % 4 * 2 + quad / 4; }

/// The first product's operands in shared memory, each from a warp's first row or centre on.
template <class T, class S>
struct ScoreOperands {
  const T* x;
  int x_stride;
  const S* factors;
  int factor_stride;
  const S* shift;
  int last_centre = highest<int>;  ///< its factors stand in for those beyond it
};

/// What the first product does with (x − shift)²: nothing, sum the rows' norms, or multiply it by the factors.
enum class Squaring : std::uint8_t { none, norms, terms };

/// A warp's scores for `Slabs` × 16 rows and `Groups` × 8 centres. Those that `MayCancel`, as the terms of a distance
/// do, get a finer product.
template <class S, int Slabs, int Groups, bool MayCancel = true>
class WarpScores {
 public:
  /// They start as `offsets(centre)`, which gives that of an even centre and of the next.
  template <class Offsets>
  __device__ __forceinline__ explicit WarpScores(const Offsets& offsets) {
#pragma unroll
    for (int i = 0; i < 4 * Slabs * Groups; ++i)
      sums_[i / 4][i % 4] = offsets(centre_of(i / 2, tiles::quad_lane())).values[i % 2];
  }

  /// Adds `Steps` × 8 columns from `first` on. A lane pairs neighbouring columns, which the product sums in any order.
  template <int Steps, Squaring Squares, class T>
  __device__ __forceinline__ void add(const ScoreOperands<T, S>& from, int first) {
    static_assert(Steps <= tiles::longest_chain);
    first += 2 * tiles::quad_lane();
    const T* const x = from.x + own_of_eight() * from.x_stride + first;
    tiles::ShortChain chain{sums_};
    S norms[2 * Slabs];
#pragma unroll
    for (int step = 0; step < Steps; ++step) {
      const auto shift = load_pair(from.shift + first + 8 * step);
      tiles::Operand<S, 4> left[Slabs];
#pragma unroll
      for (int eight = 0; eight < 2 * Slabs; ++eight) {
        const auto pair = load_pair(x + 8 * eight * from.x_stride + 8 * step);
#pragma unroll
        for (int i = 0; i < 2; ++i) {
          const S value = pair.values[i] - shift.values[i];
          norms[eight] = step + i == 0 ? value * value : norms[eight] + value * value;
          if constexpr (MayCancel) {
            left[eight / 2].set(2 * i + eight % 2, Squares == Squaring::terms ? value * value : value);
          } else {
            left[eight / 2].set_unrounded(2 * i + eight % 2, value);
          }
        }
      }
#pragma unroll
      for (int group = 0; group < Groups; ++group) {
        const int centre = lesser(8 * group + tiles::quad(), from.last_centre);
        const auto pair = load_pair(from.factors + centre * from.factor_stride + first + 8 * step);
        tiles::Operand<S, 2> right;
        right.set(0, pair.values[0]);
        right.set(1, pair.values[1]);
#pragma unroll
        for (int slab = 0; slab < Slabs; ++slab) multiply_add(chain.sums[slab * Groups + group], left[slab], right);
      }
    }
    chain.add_to(sums_);
#pragma unroll
    for (int eight = 0; Squares == Squaring::norms && eight < 2 * Slabs; ++eight) norms_[eight] += norms[eight];
  }

  /// This lane's part of the squared norm of row 8 × eight + own_of_eight(). Its quad has the others.
  __device__ __forceinline__ S norm(int eight) const { return norms_[eight]; }

  /// Calls `use(eight, centre, pair)` with this lane's scores of that row for an even centre and the next.
  template <class Use>
  __device__ __forceinline__ void for_each_pair(const Use& use) const {
#pragma unroll
    for (int i = 0; i < 2 * Slabs * Groups; ++i) {
      const S* const pair = &sums_[i / 2][i % 2 * 2];
      use(eight_of(i), centre_of(i, tiles::quad_lane()), Aligned<S, 2>{{pair[0], pair[1]}});
    }
  }

  /// Where a lane's pairs lie, in that order.
  static __device__ __forceinline__ int eight_of(int pair) { return pair / 2 / Groups * 2 + pair % 2; }
  static __device__ __forceinline__ int centre_of(int pair, int quad_lane) {
    return pair / 2 % Groups * 8 + 2 * quad_lane;
  }

 private:
  S sums_[Slabs * Groups][4];
  S norms_[2 * Slabs] = {};
};

}  // namespace metamr::detail
