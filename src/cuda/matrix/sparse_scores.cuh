#pragma once

#include "job/sparse_scores.hpp"
#include "metamr/detail/cuda/matrix/pass.hpp"

// The first product on sparse rows, in double.

namespace metamr::detail {

template <class S>
struct ZeroScores {
  MatrixProblem<S> problem;
  double* scores;
};

/// A block for each centre.
template <class S>
__global__ void __launch_bounds__(1024) zero_scores_kernel(const __grid_constant__ ZeroScores<S> job) {
  __shared__ double sums[1024];
  double sum = 0;
  for (Index c = threadIdx.x; c < job.problem.d; c += blockDim.x) sum += score_term(job.problem, blockIdx.x, c, 0);
  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    if (threadIdx.x >= half && threadIdx.x < 2 * half) sums[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x < half) sum += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) job.scores[blockIdx.x] = sum;
}

/// For each row and centre.
template <class T, class S>
struct ScoreSparseRows {
  PassArguments<S> pass;
  SparseMatrixView<T> x;
  const double* of_zeros;  ///< null if they are 0
  MatrixView<S> scores;

  __device__ void operator()(Index i) const {
    const Index row = i / pass.problem.k;
    const Index j = i % pass.problem.k;
    const S score = static_cast<S>(sparse_score(pass.problem, x[row], j, of_zeros != nullptr ? of_zeros[j] : 0));
    if (score == highest<S> && pass.problem.kind != ScoreKind::dots)
      *pass.fault = static_cast<int>(Fault::square_overflows);
    scores[row][j] = score;
  }
};

}  // namespace metamr::detail
