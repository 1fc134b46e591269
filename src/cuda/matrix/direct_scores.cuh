#pragma once

#include "metamr/detail/cuda/matrix/pass.hpp"

// Scores of rows with so few columns that plain arithmetic keeps up with the memory. It takes differences first, as
// many of an expansion's distances would be in doubt there.

namespace metamr::detail {

template <class T, class S>
struct DirectScores {
  static constexpr int most_columns = 16;
  static constexpr int rows = 64;
  static constexpr int centres = 128;

  PassArguments<S> pass;
  MatrixView<const T> x;
  MatrixView<S> scores;

  METAMR_HD int centre_tiles() const { return static_cast<int>(divide_up(pass.problem.k, centres)); }
};

/// A thread takes one centre through a tile of rows.
template <class T, class S>
__global__ void __launch_bounds__(DirectScores<T, S>::centres)
    direct_scores_kernel(const __grid_constant__ DirectScores<T, S> job) {
  using Job = DirectScores<T, S>;
  __shared__ __align__(16) S x[Job::rows][Job::most_columns];
  if (job.pass.is_skipped()) return;
  const MatrixProblem<S>& problem = job.pass.problem;
  const bool are_dots = problem.kind == ScoreKind::dots;
  const auto d = static_cast<int>(problem.d);
  const Index first_row = Index{blockIdx.x / job.centre_tiles()} * Job::rows;
  const auto rows = static_cast<int>(lesser<Index>(job.x.rows() - first_row, Job::rows));
  const int column = threadIdx.x % Job::most_columns;
  const S origin = are_dots ? job.pass.terms.shift[column] : S{};
#pragma unroll 8
  for (int row = threadIdx.x / Job::most_columns; row < rows; row += Job::centres / Job::most_columns)
    x[row][column] = column < d ? job.x[first_row + row][column] - origin : S{};
  __syncthreads();

  const int j = blockIdx.x % job.centre_tiles() * Job::centres + threadIdx.x;
  if (j >= problem.k) return;
  S centre[Job::most_columns];
  S scales[Job::most_columns];
#pragma unroll
  for (int c = 0; c < Job::most_columns; ++c) {
    centre[c] = c < d ? problem.model.matrix[j][c] : S{};
    scales[c] = c < d && problem.kind == ScoreKind::scaled_distances ? problem.model.scales[j][c] : S{1};
  }
  const auto score_rows = [&](S start, const auto& term) {
    S* to = &job.scores[first_row][j];
    bool overflows = false;
#pragma unroll 2
    for (int row = 0; row < rows; ++row, to += job.scores.stride()) {
      S sum = start;
#pragma unroll
      for (int first = 0; first < Job::most_columns; first += 4) {
        if (first >= d) continue;
#pragma unroll
        for (int c = first; c < first + 4; ++c) sum += term(x[row][c], c);
      }
      *to = sum;
      overflows |= sum == highest<S>;
    }
    return overflows;
  };
  if (are_dots) {
    score_rows(job.pass.terms.offsets[j], [&](S value, int c) { return value * centre[c]; });
  } else if (score_rows(0, [&](S value, int c) { return (value - centre[c]) * scales[c] * (value - centre[c]); })) {
    *job.pass.fault = static_cast<int>(Fault::square_overflows);
  }
}

}  // namespace metamr::detail
