#pragma once

#include <algorithm>

#include "cuda/matrix/blocked_scores.cuh"
#include "cuda/matrix/blocked_totals.cuh"

// What the blocked route's dense and sparse rows share: its tables, its order of steps, and its products in tf32 or
// f64.

namespace metamr::detail {

template <class Kernel>
int resident_blocks_of(const CudaContext& cuda, Kernel* kernel, const LaunchShape& grid) {
  return resident_blocks(cuda, reinterpret_cast<const void*>(kernel), grid);
}

/// Launches a second product with the count of shares that leaves the least idle, of those that take a few waves of
/// blocks.
template <class Job>
void share_out(const CudaContext& cuda, void (*kernel)(Job), LaunchShape grid, int centres, Job job) {
  const int tiles = job.moments() * job.column_tiles() * static_cast<int>(divide_up(job.pass.problem.k, centres));
  const int resident = resident_blocks_of(cuda, kernel, grid);
  const auto waves = [&](int shares) { return divide_up(shares * tiles, resident); };
  job.shares = 1;
  for (int shares = 2; shares <= job.pass.partial.count && waves(shares) <= 4; ++shares) {
    if (waves(shares) * job.shares < waves(job.shares) * shares) job.shares = shares;
  }
  grid.blocks = tiles * job.shares;
  launch(cuda, kernel, grid, job);
}

template <class S>
class Blocks {
 public:
  Blocks(const DeviceLevel& level, const MatrixProblem<S>& problem, Index rows, const int* skip)
      : cuda_(level),
        problem_(problem),
        rows_(rows),
        stride_(round_up(problem.k, 4)),
        block_rows_(rows_in_block()),
        scores_(level, problem.kind == ScoreKind::none ? 0 : block_rows_ * stride_, Allocation::scratch),
        weights_(level, block_rows_ * stride_, Allocation::scratch),
        keys_(level, block_rows_, Allocation::scratch),
        flags_(level, 2 * divide_up(rows, block_rows_), Allocation::scratch),
        pass_(level, problem, table_count(), skip) {
    const PartialTotals& partial = arguments().partial;
    if (problem.has_totals())
      level.backend().zero(partial.cells, partial.count * partial.table_cells * Index{sizeof(double)});
    level.backend().zero(flags_.data(), flags_.bytes());
  }

  const CudaContext& cuda() const { return cuda_; }
  MatrixPass<S>& pass() { return pass_; }
  const PassArguments<S>& arguments() const { return pass_.arguments(); }

  /// Calls `score` and `sum` on either side of `weigh` for each block, and finishes the totals.
  template <class Score, class Sum>
  void run(const Score& score, QueueWeighing<S> weigh, const Sum& sum) {
    for (Index first = 0; first < rows_; first += block_rows_) {
      const Index count = std::min(block_rows_, rows_ - first);
      const BlockToWeigh<S> block{{first, count},
                                  {scores_.data(), count, problem_.score_count(), scores_.size() > 0 ? stride_ : 0},
                                  {weights_.data(), count, problem_.k, stride_},
                                  keys_.data(),
                                  flags_.data() + first / block_rows_ * 2};
      if (problem_.kind != ScoreKind::none) score(block);
      weigh(block);
      if (problem_.has_totals()) sum(block);
      if (!problem_.products.is_wanted) continue;
      multiply<S>({arguments(), padded(block), padded(block), problem_.k, arguments().partial.columns.products, false,
                   false, nullptr, 0});
    }
    pass_.finish();
  }

  MatrixView<const S> padded(const BlockToWeigh<S>& block) const {
    return {block.weights.data(), block.rows.count, stride_};
  }

  /// `only_if` is null, or a flag.
  void sum_weights(const BlockToWeigh<S>& block, const int* only_if) const {
    multiply(BlockTotals<S, S>{arguments(), {}, padded(block), 0, 0, false, true, only_if, 0});
  }

  template <class T>
  void multiply(const BlockScores<T, S>& job) const {
    takes_many() ? multiply<many_centres>(job) : multiply<few_centres>(job);
  }

  template <class T>
  void multiply(const BlockTotals<T, S>& job) const {
    takes_many() ? multiply<many_centres>(job) : multiply<few_centres>(job);
  }

 private:
  static constexpr int few_centres = 32;
  static constexpr int many_centres = 64;

  /// Blocks of one size, in whole tiles if they have room for one.
  Index rows_in_block() const {
    const Index most = std::max<Index>(cuda_tuning::block_table_bytes / (2 * stride_ * Index{sizeof(S)}), 1);
    const Index tile = most >= 128 ? 128 : 1;
    return round_up(divide_up(rows_, divide_up(rows_, most / tile * tile)), tile);
  }

  /// Enough to fill the GPU when each has few centres and columns.
  int table_count() const {
    const Index table_bytes = problem_.k * TotalColumns::of(problem_).width * Index{sizeof(double)};
    const Index most =
        std::min({cuda_tuning::blocked_total_bytes / table_bytes, block_rows_ / 128, 4 * Index{cuda_.multiprocessors}});
    return static_cast<int>(std::max<Index>(most, 1));
  }

  /// The larger tile is quicker, unless much of it is padding.
  bool takes_many() const {
    constexpr int stage_bytes = sizeof(ScoreStage<S, S, many_centres>);
    return 2 * stage_bytes <= cuda_.shared_bytes &&
           5 * round_up(problem_.k, many_centres) <= 6 * round_up(problem_.k, few_centres);
  }

  template <int Centres, class T>
  void multiply(const BlockScores<T, S>& job) const {
    using Shape = BlockedShape<S>;
    const auto kernel = scores_kernel<T, S, Centres>;
    const auto blocks = static_cast<int>(divide_up(job.x.rows(), Shape::across) * divide_up(problem_.k, Centres));
    const LaunchShape grid{blocks, Shape::threads, 2 * sizeof(ScoreStage<T, S, Centres>)};
    resident_blocks_of(cuda_, kernel, grid);
    launch(cuda_, kernel, grid, job);
  }

  template <int Centres, class T>
  void multiply(const BlockTotals<T, S>& job) const {
    share_out(cuda_, totals_kernel<T, S, Centres>, {1, BlockedShape<S>::threads, 2 * sizeof(TotalStage<T, S, Centres>)},
              Centres, job);
  }

  CudaScope cuda_;
  const MatrixProblem<S>& problem_;
  Index rows_;
  Index stride_;
  Index block_rows_;
  Buffer<S> scores_;
  Buffer<S> weights_;
  Buffer<int> keys_;
  Buffer<int> flags_;  ///< each block's `has_whole_rows`
  MatrixPass<S> pass_;
};

}  // namespace metamr::detail
