#pragma once

#include "problem.cuh"

// A functor turns one row's scores into its weights. Both are `RowValues`.

namespace matrix_map {

/// As `__expf`, without its three instructions for results below 1e-38.
__device__ __forceinline__ float fast_exp(float x) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x * 1.44269504F));
  return result;
}

struct SoftmaxGradient {
  static constexpr Score score = Score::dots;

  template <class Row>
  __device__ Row operator()(const Row& scores, const Record& record) const {
    const float top = scores.max();
    const Row e = scores.map([&](float s, int) { return fast_exp(s - top); });
    const float share = __fdividef(1, e.sum());
    return e.map([&](float v, int j) { return v * share - (j == record.label ? 1.0F : 0.0F); });
  }
};

struct SoftMeans {
  static constexpr Score score = Score::squared_distances;
  float stiffness;

  template <class Row>
  __device__ Row operator()(const Row& distances, const Record&) const {
    const float least = distances.min();
    const Row e = distances.map([&](float s, int) { return fast_exp(stiffness * (least - s)); });
    const float share = __fdividef(1, e.sum());
    return e.map([&](float v, int) { return v * share; });
  }
};

struct NearestCenter {
  static constexpr Score score = Score::squared_distances;
  int* assignments;

  template <class Row>
  __device__ Row operator()(const Row& distances, const Record& record) const {
    const int nearest = distances.argmin();
    if (record.present && distances.leads()) assignments[record.index] = nearest;
    return distances.map([&](float, int j) { return j == nearest ? 1.0F : 0.0F; });
  }
};

struct SubspaceStep {
  static constexpr Score score = Score::dots;

  template <class Row>
  __device__ Row operator()(const Row& scores, const Record&) const {
    return scores;
  }
};

}  // namespace matrix_map
