#pragma once

#include <cmath>

namespace metamr::kmeans::gpu {

/// The two least of some scores, and where the least is.
struct LeastTwo {
  float least = INFINITY;
  float second = INFINITY;
  int index = 0;

  __device__ __forceinline__ void take(float score, int at) {
    second = fminf(second, fmaxf(least, score));
    index = score < least ? at : index;
    least = fminf(least, score);
  }

  __device__ __forceinline__ void take(const LeastTwo& other) {
    take(other.least, other.index);
    second = fminf(second, other.second);
  }
};

}  // namespace metamr::kmeans::gpu
