#pragma once

#include <algorithm>

#include "jobs/kmeans/gpu/grouped_screen.cuh"
#include "jobs/kmeans/gpu/mover.cuh"
#include "jobs/kmeans/gpu/recheck.cuh"
#include "metamr/cuda/launch.hpp"
#include "metamr/detail/cuda/tiles/async_copy.cuh"

namespace metamr::kmeans::gpu {

using namespace detail::tiles;

inline constexpr Index most_rows = 4'000'000'000;
inline constexpr Index most_open_rows = Index{1} << 19;  ///< whose candidates are held at once

struct SpendArguments {
  Index rows;
  Verdicts verdicts;
  CentersView<Half> centers;
  RowBits spent;
};

inline constexpr int spend_threads = 256;
inline constexpr int spend_runs = 8;  ///< of 32 rows, which a warp reads at once

/// Takes the centres' drift off each margin, and overwrites `spent` with the rows that have none left.
static __global__ void __launch_bounds__(spend_threads) spend_margins_kernel(const SpendArguments job) {
  const unsigned lane = threadIdx.x % warp_size;
  const Index first = (Index{blockIdx.x} * spend_threads + threadIdx.x - lane) * spend_runs + lane;
  float margins[spend_runs];
#pragma unroll
  for (int i = 0; i < spend_runs; ++i) {
    const Index row = detail::lesser(first + i * warp_size, job.rows - 1);
    margins[i] = first + i * warp_size < job.rows ? job.verdicts.margins[row] : INFINITY;
    margins[i] =
        margin_after(margins[i], job.centers.drifts[job.verdicts.labels[row]], job.centers.extremes->most_drift);
  }
#pragma unroll
  for (int i = 0; i < spend_runs; ++i) {
    const Index row = first + i * warp_size;
    const unsigned word = __ballot_sync(all_lanes, row < job.rows && is_open(margins[i]));
    if (row >= job.rows) continue;
    job.verdicts.margins[row] = margins[i];
    if (lane == 0) job.spent.words[row / warp_size] = word;
  }
}

/// Screens an f16 copy of 1 to `most_rows` rows on tensor cores, and then tallies the rows that moved.
template <class T>
class Screened final : public Assigner, public Recounter {
 public:
  Screened(const DeviceLevel& leaf, const Rows<T>& rows, const AssignerOptions& options)
      : leaf_(leaf),
        rows_(rows),
        skips_(options.skip),
        screen_(leaf, rows.x, options.clusters),
        labels_(leaf, rows.size(), Allocation::scratch),
        before_(leaf, rows.size(), Allocation::scratch),
        margins_(leaf, rows.size(), Allocation::scratch),
        candidate_counts_(leaf, std::min(rows.size(), most_open_rows), Allocation::scratch),
        candidates_(leaf, candidate_counts_.size() * Candidates::most, Allocation::scratch),
        crowded_(leaf, 1 + candidate_counts_.size(), Allocation::scratch),
        list_(leaf, rows.size(), Allocation::scratch),
        open_(leaf, rows.size()),
        moved_(leaf, rows.size()),
        mover_(leaf, rows, options.clusters) {}

  void assign(MatrixView<const double> exact, const Totals<Tally, std::byte>* changes) override {
    const CentersView<Half> centers = screen_.update(exact);
    const RowList all = all_rows();
    RowList open = judge(skips_ && is_labelled_ ? spend_margins(centers) : all);
    // Only the first round leaves the same rows open with skipping and without.
    if (!is_labelled_ && screen_.regroup(open, verdicts(), candidates())) {
      screen_.update(exact);
      open = judge(all);
    }
    settle(screen_.split(open), exact);
    const RowList moved = is_labelled_ ? moved_.drain(list_.data()) : all;
    if (changes != nullptr) mover_.tally({moved, verdicts().before, labels_.data()}, exact, *changes);
    is_labelled_ = true;
  }

  void recount(MatrixView<const double> centers, const Totals<Tally, std::byte>& totals) override {
    mover_.tally({all_rows(), nullptr, labels_.data()}, centers, totals);
  }

  View<const Label> labels() const override { return labels_.view(); }

 private:
  RowList all_rows() const { return {.count = static_cast<RowId>(rows_.size())}; }

  Verdicts verdicts() {
    return {labels_.data(), margins_.data(), is_labelled_ ? before_.data() : nullptr, moved_.bits()};
  }

  Candidates candidates() { return {candidate_counts_.data(), candidates_.data()}; }

  RowList spend_margins(const CentersView<Half>& centers) {
    const auto blocks = static_cast<int>(divide_up(rows_.size(), spend_threads * spend_runs));
    launch(CudaScope{leaf_}, spend_margins_kernel, {.blocks = blocks, .threads = spend_threads},
           SpendArguments{rows_.size(), verdicts(), centers, open_.bits()});
    return open_.drain(list_.data());
  }

  /// Returns the rows that stay open.
  RowList judge(RowList list) {
    screen_.judge(list, verdicts(), open_.bits());
    return open_.drain(list_.data());
  }

  void settle(const GroupedList& open, MatrixView<const double> exact) {
    for (Index first = 0; first < open.list.count; first += most_open_rows) {
      const Extent batch{first, std::min(open.list.count - first, most_open_rows)};
      leaf_.backend().zero(candidate_counts_.data(), batch.count * Index{sizeof(int)});
      leaf_.backend().zero(crowded_.data(), sizeof(RowId));
      screen_.find_candidates(open, batch, margins_.data(), candidates());
      recheck(leaf_, rows_.x, open.list.slice(batch), exact, candidates(), crowded_.data(), verdicts());
    }
  }

  DeviceLevel leaf_;
  Rows<T> rows_;
  bool skips_;
  GroupedScreen<T> screen_;
  Buffer<Label> labels_;
  Buffer<Label> before_;
  Buffer<float> margins_;
  Buffer<int> candidate_counts_;
  Buffer<Label> candidates_;
  Buffer<RowId> crowded_;
  Buffer<RowId> list_;
  RowSet open_;
  RowSet moved_;
  Mover<T> mover_;
  bool is_labelled_ = false;
};

}  // namespace metamr::kmeans::gpu
