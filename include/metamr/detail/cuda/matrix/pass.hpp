#pragma once

#include "metamr/core/buffer.hpp"
#include "metamr/cuda/launch.hpp"
#include "metamr/detail/core/function_ref.hpp"
#include "metamr/detail/job/score_terms.hpp"

// The steps of a matrix map on a GPU that do not depend on its functor, and so are compiled once.

namespace metamr::detail {

/// The columns of the ScoreTerms are whole steps of the blocked route.
inline constexpr int term_column_multiple = 32;

/// Teams or blocks each add to a table of their own, with a row of TotalColumns for each centre.
struct PartialTotals {
  double* cells = nullptr;
  int count = 0;
  Index table_cells = 0;
  TotalColumns columns{};

  METAMR_INLINE double* table(Index i) const { return cells + i * table_cells; }
};

/// What a pass's kernels share.
template <class S>
struct PassArguments {
  MatrixProblem<S> problem;
  ScoreTerms<S> terms;
  PartialTotals partial;
  int* fault;
  const int* skip;

  METAMR_INLINE bool is_skipped() const { return skip != nullptr && *skip != 0; }
};

/// One pass's scratch memory, and its first and last kernel.
template <class S>
class MatrixPass {
 public:
  /// The partial tables are not cleared.
  MatrixPass(const DeviceLevel& level, const MatrixProblem<S>& problem, int tables, const int* skip);

  const PassArguments<S>& arguments() const { return arguments_; }

  /// Queues working out the ScoreTerms. Without them, the partial totals are about 0.
  void prepare();

  /// Queues adding up the partial tables in a fixed order, into the problem's totals.
  void finish() const;

 private:
  const DeviceLevel& level_;
  Buffer<S> terms_;
  Buffer<double> tables_;
  PassArguments<S> arguments_;
};

/// A block of the blocked route, in device memory. The matrices have a row for each of `rows`.
template <class S>
struct BlockToWeigh {
  Extent rows;
  MatrixView<S> scores;
  MatrixView<S> weights;
  int* keys;            ///< of each row, as MatrixTeamAccess::weigh gives them
  int* has_whole_rows;  ///< to be set if any key is `all_weights`; the next one, if any is `no_weights`
};

/// Queues a kernel that writes a block's weights and keys.
template <class S>
using QueueWeighing = FunctionRef<void(const BlockToWeigh<S>&)>;

/// Queues product, functor and product for each block of rows, and then writing the problem's totals.
template <class T, class S>
void map_blocks(const DeviceLevel& level, const MatrixView<const T>& x, const MatrixProblem<S>& problem,
                const int* skip, QueueWeighing<S> weigh);

template <class T, class S>
void map_blocks(const DeviceLevel& level, const SparseMatrixView<T>& x, const MatrixProblem<S>& problem,
                const int* skip, QueueWeighing<S> weigh);

/// Whether the GPU has the tensor cores and copies that the fused route is made for.
bool suits_fused_route(const CudaContext& cuda);

}  // namespace metamr::detail
