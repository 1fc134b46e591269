#pragma once

#include <cstdint>

#include "metamr/detail/cuda/join.cuh"
#include "metamr/detail/cuda/tiles/warp.cuh"
#include "metamr/detail/job/score_terms.hpp"

// The finest grade of a distance, for the pairs of a row and a centre whose expansion has lost too many digits.

namespace metamr::detail {

/// Whether a number is negative, infinite or NaN.
__device__ __forceinline__ bool is_no_distance(float value) { return __float_as_uint(value) >= 0x7f800000U; }
__device__ __forceinline__ bool is_no_distance(double value) {
  return static_cast<unsigned>(__double2hiint(value)) >= 0x7ff00000U;
}

/// `floor` is the centre's in the ScoreTerms. A plain distance in floats holds if it is 0.3 of the sum of both squared
/// norms, which bounds the terms that cancel.
template <class S>
__device__ __forceinline__ bool is_in_doubt(bool is_scaled, S distance, S floor, S norm) {
  constexpr S share = 0.3;
  if (is_scaled || sizeof(S) == sizeof(double)) return is_no_distance(distance - floor);
  return is_no_distance(distance - share * norm - share / least_expanded_share<S> * floor);
}

/// Sums every `step`th pack of `Width` columns from `first` on, in chains that are short enough for floats.
template <int Width, class T, class S>
__device__ __forceinline__ S sum_squared_gaps(const T* x, const S* centre, const S* scales, int first, int step,
                                              int end) {
  using Row = Aligned<T, Width>;
  using Model = Aligned<S, Width>;
  S total = 0;
  first *= Width;
#pragma unroll 1
  while (first < end) {
    S chain = 0;
    const int last = lesser(end, first + 32 * step);
#pragma unroll 4
    for (; first < last; first += Width * step) {
      const Row values = *reinterpret_cast<const Row*>(x + first);
      const Model own = *reinterpret_cast<const Model*>(centre + first);
      const Model scale = scales != nullptr ? *reinterpret_cast<const Model*>(scales + first) : Model{};
#pragma unroll
      for (int i = 0; i < Width; ++i) {
        const S gap = values.values[i] - own.values[i];
        chain += (scales != nullptr ? gap * scale.values[i] : gap) * gap;
      }
    }
    total += chain;
  }
  return total;
}

/// One lane's part of the distance of the row at `x` from centre j, with the differences taken first.
template <class T, class S>
__device__ __forceinline__ S part_of_distance(const MatrixProblem<S>& problem, bool is_scaled, const T* x, int j,
                                              int lane, int lanes) {
  constexpr int width = cuda_tuning::packet_bytes / sizeof(S);
  const S* const centre = problem.model.matrix[j].data();
  const S* const scales = is_scaled ? problem.model.scales[j].data() : nullptr;
  const auto bits = [](const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
  const int d = static_cast<int>(problem.d);
  return (bits(x) | bits(centre) | bits(scales) | d * sizeof(S)) % cuda_tuning::packet_bytes == 0
             ? sum_squared_gaps<width>(x, centre, scales, lane, lanes, d)
             : sum_squared_gaps<1>(x, centre, scales, lane, lanes, d);
}

template <class T, class S>
struct DoubtedPair {
  const T* x;
  int centre;
  S* score;
};

/// A whole warp works out anew the pairs in the bits of its lanes' `doubts`, which `pair_at(lane, bit)` names.
/// Up to `most_lanes` share one pair, if the rows are wide.
template <class S, class Bits, class PairAt>
__device__ __forceinline__ void redo_distances(const MatrixProblem<S>& problem, bool is_scaled, Bits doubts,
                                               int most_lanes, const PairAt& pair_at, int* fault) {
  int lanes = 1;
#pragma unroll 1
  while (lanes < most_lanes && 32 * lanes < problem.d) lanes *= 2;
  const int lane = tiles::lane_index();
  const unsigned sharers = (tiles::all_lanes >> (tiles::warp_size - lanes)) << (lane & -lanes);
  __syncwarp();
#pragma unroll 1
  for (unsigned doubters = 0; (doubters = __ballot_sync(tiles::all_lanes, doubts != 0)) != 0;) {
    const int owner = __ffs(static_cast<int>(doubters & sharers)) - 1;
    const int own_bit = sizeof(Bits) == 4 ? __ffs(static_cast<int>(doubts)) : __ffsll(static_cast<long long>(doubts));
    const auto pair = pair_at(owner, __shfl_sync(tiles::all_lanes, own_bit - 1, owner));
    S distance = owner < 0 ? 0 : part_of_distance(problem, is_scaled, pair.x, pair.centre, lane & (lanes - 1), lanes);
#pragma unroll 1
    for (int gap = 1; gap < lanes; gap *= 2) distance += __shfl_xor_sync(tiles::all_lanes, distance, gap);
    if (lane != owner) continue;
    doubts &= doubts - 1;
    *pair.score = distance;
    if (distance == highest<S>) *fault = static_cast<int>(Fault::square_overflows);
  }
  __syncwarp();
}

}  // namespace metamr::detail
