#pragma once

#include "jobs/kmeans/gpu/frame.cuh"
#include "jobs/kmeans/gpu/row_list.cuh"

namespace metamr::kmeans::gpu {

/// For each row of the shard. An open row has `open_label`, and its Verdict's threshold in place of the margin.
struct Verdicts {
  Label* labels;
  float* margins;
};

/// For each listed row, the centres that score within its threshold, in any order.
struct Candidates {
  static constexpr int most = 16;

  int* counts;  ///< zero at first. A row with none, or more than `most`, must be compared with all centres
  Label* labels;
};

/// The smallest fits the shared memory of every GPU with tensor cores.
enum class Tiling : std::uint8_t { smallest, few_centers, few_columns, kept_rows, streamed_rows };

/// The f16 screen of one shard on tensor cores. Its calls queue their work.
class Screen {
 public:
  static constexpr Index column_multiple = 8;  ///< of `x`, which is padded with zeros

  Screen(const DeviceLevel& leaf, MatrixView<const Half> x, Index clusters);

  Shape padded_centers() const;
  void judge(RowList list, const CentersView<Half>& centers, const RowNote* notes, Verdicts verdicts) const;
  void nominate(RowList list, const CentersView<Half>& centers, const float* thresholds, Candidates candidates) const;

 private:
  template <class Reader>
  void run(RowList list, const CentersView<Half>& centers, const typename Reader::Note* notes,
           typename Reader::Output output) const;

  DeviceLevel leaf_;
  MatrixView<const Half> x_;
  Index clusters_;
  Tiling tiling_;
};

}  // namespace metamr::kmeans::gpu
