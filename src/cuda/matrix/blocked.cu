#include <algorithm>
#include <array>
#include <type_traits>

#include "cuda/matrix/blocks.cuh"
#include "cuda/matrix/direct_scores.cuh"
#include "cuda/matrix/direct_totals.cuh"
#include "cuda/matrix/half_blocks.cuh"
#include "cuda/matrix/sparse_products.cuh"
#include "metamr/detail/cuda/each.cuh"
#include "metamr/detail/cuda/sparse_passes.hpp"

// The blocked route: product, functor and product are kernels of their own, around tables for a block of rows.

namespace metamr::detail {
namespace {

template <class T, class S>
void sum_sparse_rows(const DeviceLevel& level, const Blocks<S>& blocks, const SparseMatrixView<T>& x,
                     MatrixView<const S> weights) {
  const Index k = weights.columns();
  const std::array<Index, 2> entry_bytes{sizeof(int),
                                         divide_up(k * Index{sizeof(Aligned<double, 2>)}, entries_per_run)};
  SparsePasses passes{level, {x.parts().host_offsets, x.rows()}, {entry_bytes.data(), 2}};
  for (Extent rows = passes.after({}); rows.count > 0; rows = passes.after(rows)) {
    const SparseMatrixView<T> part = x.slice(rows);
    const auto& csr = part.parts();
    const Index first = csr.host_offsets[0] - csr.first_entry;
    auto* const row_of = reinterpret_cast<int*>(passes.slots(0));
    launch_each(blocks.cuda(), part.stored(), FindRows{{csr.offsets, rows.count}, row_of});
    const View<const LogEntry> sorted = passes.sort({csr.indices + first, part.stored()}, x.columns());
    for (const bool adds_heads : {false, true}) {
      launch_each(blocks.cuda(), divide_up(sorted.size(), entries_per_run) * k,
                  SumRuns<T, S>{blocks.arguments(), sorted, csr.values + first, row_of, weights.slice(rows),
                                reinterpret_cast<Aligned<double, 2>*>(passes.slots(1)), adds_heads});
    }
  }
}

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
  direct.shares = static_cast<int>(std::min<Index>(divide_up(2 * resident, direct.warps()), direct.pass.partial.count));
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
    if (problem.sums_features()) sum_sparse_rows<T, S>(level, blocks, x.slice(block.rows), block.weights);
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
