#pragma once

#include <algorithm>

#include "cuda/matrix/blocks.cuh"
#include "cuda/matrix/half_block_totals.cuh"
#include "cuda/matrix/half_scores.cuh"

namespace metamr::detail {

/// The blocked route's products in f16 halves.
class HalfBlocks {
 public:
  /// With fewer centres, tf32 keeps up with the memory.
  static bool suit(const CudaContext& cuda, const MatrixProblem<float>& problem, const MatrixView<const float>& x) {
    return problem.k > 32 && cuda.shared_bytes >= int{sizeof(HalfScores::Memory)} && fits_row_source(x) &&
           suits_halves(problem, reinterpret_cast<const void*>(half_totals_kernel<2>));
  }

  HalfBlocks(const DeviceLevel& level, const Blocks<float>& blocks, const MatrixView<const float>& x)
      : blocks_(blocks), pass_(blocks.arguments()), x_(x), model_(level, pass_, x) {}

  void score(const BlockToWeigh<float>& block) const {
    const RowSource rows{x_.slice(block.rows)};
    const ScoreKind kind = pass_.problem.kind;
    const auto kernel = kind == ScoreKind::dots        ? half_scores_kernel<ScoreKind::dots>
                        : kind == ScoreKind::distances ? half_scores_kernel<ScoreKind::distances>
                                                       : half_scores_kernel<ScoreKind::scaled_distances>;
    const auto centre_tiles = static_cast<int>(divide_up(pass_.problem.k, HalfScores::across));
    LaunchShape grid{1, HalfScores::threads, sizeof(HalfScores::Memory)};
    grid.blocks = static_cast<int>(std::min<Index>(centre_tiles * divide_up(rows.rows, HalfScores::across),
                                                   resident_blocks_of(blocks_.cuda(), kernel, grid)));
    launch(blocks_.cuda(), kernel, grid, HalfScores{pass_, model_.terms(), rows, block.scores, centre_tiles});
  }

  void sum(const BlockToWeigh<float>& block) const {
    const HalfBlockTotals job{
        pass_, model_.terms(), RowSource{x_.slice(block.rows)}, RowSource{blocks_.padded(block)}, block.has_whole_rows,
        0};
    divide_up(pass_.problem.k, 2 * group_centres) % 2 == 0 ? sum<4>(job) : sum<2>(job);
  }

 private:
  template <int Groups>
  void sum(const HalfBlockTotals& job) const {
    using Memory = HalfTotalMemory<Groups>;
    share_out(blocks_.cuda(), half_totals_kernel<Groups>, {1, Memory::threads, sizeof(Memory)}, Memory::centres, job);
  }

  const Blocks<float>& blocks_;
  const PassArguments<float>& pass_;
  MatrixView<const float> x_;
  HalfModel model_;
};

}  // namespace metamr::detail
