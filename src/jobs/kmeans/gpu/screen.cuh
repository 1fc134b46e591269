#pragma once

#include "jobs/kmeans/gpu/frame.cuh"
#include "jobs/kmeans/gpu/row_set.cuh"

namespace metamr::kmeans::gpu {

/// For each row of the shard.
struct Verdicts {
  Label* labels;
  float* margins;  ///< an open row has its Verdict's threshold here, until it is rechecked
  Label* before;   ///< of the rows in `moved`; null in the first round, when no row has a label
  RowBits moved;

  __device__ __forceinline__ void relabel(RowId row, Label from, Label to) const {
    if (before != nullptr) {
      if (from == to) return;
      before[row] = from;
      moved.add(row);
    }
    labels[row] = to;
  }
};

/// For each listed row, the centres that score within its threshold, in any order.
struct Candidates {
  static constexpr int most = 16;

  int* counts;  ///< zero at first
  Label* labels;

  /// Otherwise the row must be compared with all centres.
  static METAMR_INLINE bool suffice(int count) { return count > 0 && count <= most; }

  METAMR_INLINE Candidates from(Index place) const { return {counts + place, labels + place * most}; }
};

/// The smallest fits the shared memory of every GPU with tensor cores.
enum class Tiling : std::uint8_t { smallest, few_centers, few_columns, kept_rows, streamed_rows };

/// The f16 screen of one shard on tensor cores. Its calls queue their work.
class Screen {
 public:
  static constexpr Index column_multiple = 8;  ///< of `x`, which is padded with zeros

  Screen(const DeviceLevel& leaf, MatrixView<const Half> x, Index clusters);

  Shape padded_centers() const;

  /// Labels the rows that the error bound settles, and adds the others to `open`. Margins are stored times
  /// `margin_scale`.
  void judge(RowList list, const CentersView<Half>& centers, const RowNote* notes, float margin_scale,
             Verdicts verdicts, RowBits open) const;
  void find_candidates(RowList list, const CentersView<Half>& centers, const float* thresholds,
                       Candidates candidates) const;

 private:
  template <template <int> class ReaderOf, class Io>
  void run(RowList list, const CentersView<Half>& centers, const Io& io) const;

  DeviceLevel leaf_;
  MatrixView<const Half> x_;
  Index clusters_;
  Tiling tiling_;
};

}  // namespace metamr::kmeans::gpu
