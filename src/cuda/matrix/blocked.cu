#include <algorithm>
#include <type_traits>

#include "cuda/matrix/blocks.cuh"
#include "cuda/matrix/direct_scores.cuh"
#include "cuda/matrix/direct_totals.cuh"
#include "cuda/matrix/half_blocks.cuh"
#include "cuda/matrix/sparse_scores.cuh"
#include "cuda/matrix/sparse_totals.cuh"

// The blocked route: product, functor and product are kernels of their own, around tables for a block of rows.

namespace metamr::detail {
namespace {

/// False if the rows have too many columns for that.
template <class T, class S>
bool score_directly(const Blocks<S>& blocks, const MatrixView<const T>& x, const BlockToWeigh<S>& block) {
  using Job = DirectScores<T, S>;
  if (x.columns() > Job::most_columns || x.columns() == 0) return false;
  const Job job{blocks.arguments(), x.slice(block.rows), block.scores};
  const int count = job.centre_tiles() * static_cast<int>(divide_up(block.rows.count, Job::rows));
  launch(blocks.cuda(), direct_scores_kernel<T, S>, {.blocks = count, .threads = Job::centres}, job);
  return true;
}

template <class T, class S>
void sum_directly(const Blocks<S>& blocks, const MatrixView<const T>& x, const BlockToWeigh<S>& block) {
  DirectTotals<T, S> direct{blocks.arguments(), x.slice(block.rows), block, 1};
  const Index resident = Index{32} * blocks.cuda().multiprocessors;
  // Where the rows suffice, more shares spread a centre that has many of them.
  const Index fewest = divide_up(2 * resident, direct.warps());
  const Index wanted = std::clamp(block.rows.count / (16 * direct.pass.problem.k), fewest, 8 * fewest);
  direct.shares = static_cast<int>(std::min<Index>(wanted, direct.pass.partial.count));
  const auto count = static_cast<int>(divide_up(direct.warps() * tiles::warp_size, direct_threads));
  launch(blocks.cuda(), direct_kernel<T, S>, {.blocks = count, .threads = direct_threads}, direct);
}

void map_half_blocks(const DeviceLevel& level, const MatrixView<const float>& x, const MatrixProblem<float>& problem,
                     const int* skip, QueueWeighing<float> weigh) {
  Blocks<float> blocks{level, problem, x.rows(), skip};
  blocks.pass().prepare();
  const HalfBlocks halves{level, blocks, x};
  const auto sum = [&](const BlockToWeigh<float>& block) {
    problem.sums_features() ? halves.sum(block) : blocks.sum_weights(block, block.has_whole_rows);
    sum_directly(blocks, x, block);
  };
  const auto score = [&](const BlockToWeigh<float>& block) {
    if (!score_directly(blocks, x, block)) halves.score(block);
  };
  blocks.run(score, weigh, sum);
}

/// The features' totals come from a table of their own, and all else from a pass without them.
template <class T, class S>
void map_centred_blocks(const DeviceLevel& level, const SparseMatrixView<T>& x, const MatrixProblem<S>& problem,
                        const int* skip, QueueWeighing<S> weigh) {
  CentredSquares<S> centred{level, problem};
  MatrixProblem<S> rest = problem;
  rest.rows = rest.squares = {};
  const auto weigh_and_add = [&](const BlockToWeigh<S>& block) {
    weigh(block);
    centred.add(x.slice(block.rows), block.weights);
  };
  map_blocks(level, x, rest, skip, QueueWeighing<S>{weigh_and_add});
  centred.put(skip);
}

}  // namespace

template <class T, class S>
void map_blocks(const DeviceLevel& level, const MatrixView<const T>& x, const MatrixProblem<S>& problem,
                const int* skip, QueueWeighing<S> weigh) {
  if constexpr (std::is_same_v<S, float>) {
    if (HalfBlocks::suit(CudaScope{level}, problem, x)) return map_half_blocks(level, x, problem, skip, weigh);
  }
  Blocks<S> blocks{level, problem, x.rows(), skip};
  blocks.pass().prepare();
  const PassArguments<S>& pass = blocks.arguments();
  const auto score = [&](const BlockToWeigh<S>& block) {
    if (!score_directly(blocks, x, block)) blocks.multiply(BlockScores<T, S>{pass, x.slice(block.rows), block.scores});
  };
  const auto sum = [&](const BlockToWeigh<S>& block) {
    blocks.multiply(BlockTotals<T, S>{pass, x.slice(block.rows), blocks.padded(block), pass.partial.columns.squares, 0,
                                      true, true, block.has_whole_rows, 0, block.keys});
    sum_directly(blocks, x, block);
  };
  blocks.run(score, weigh, sum);
}

template <class T, class S>
void map_blocks(const DeviceLevel& level, const SparseMatrixView<T>& x, const MatrixProblem<S>& problem,
                const int* skip, QueueWeighing<S> weigh) {
  if (sums_centred_squares(problem)) return map_centred_blocks(level, x, problem, skip, weigh);
  Blocks<S> blocks{level, problem, x.rows(), skip};
  const PassArguments<S>& pass = blocks.arguments();
  Buffer<double> of_zeros{level, zeros_score(problem) ? problem.k : 0, Allocation::scratch};
  if (of_zeros.size() > 0) {
    launch(blocks.cuda(), zero_scores_kernel<S>,
           {.blocks = static_cast<int>(problem.k), .threads = problem.d > 4096 ? 1024 : 64},
           ZeroScores<S>{problem, of_zeros.data()});
  }
  const auto score = [&](const BlockToWeigh<S>& block) {
    launch_each(blocks.cuda(), block.rows.count * problem.k,
                ScoreSparseRows<T, S>{pass, x.slice(block.rows), of_zeros.data(), block.scores});
  };
  const auto sum = [&](const BlockToWeigh<S>& block) {
    blocks.sum_weights(block, nullptr);
    const TableAboutZero table{pass.partial, problem.squares.is_wanted};
    if (problem.sums_features()) sum_sparse_rows<T, S>(level, x.slice(block.rows), block.weights, table);
  };
  blocks.run(score, weigh, sum);
}

#define METAMR_MAP_BLOCKS(Matrix, S) \
  template void map_blocks(const DeviceLevel&, const Matrix&, const MatrixProblem<S>&, const int*, QueueWeighing<S>)

METAMR_MAP_BLOCKS(MatrixView<const float>, float);
METAMR_MAP_BLOCKS(MatrixView<const float>, double);
METAMR_MAP_BLOCKS(MatrixView<const double>, double);
METAMR_MAP_BLOCKS(SparseMatrixView<float>, float);
METAMR_MAP_BLOCKS(SparseMatrixView<float>, double);
METAMR_MAP_BLOCKS(SparseMatrixView<double>, double);

}  // namespace metamr::detail
