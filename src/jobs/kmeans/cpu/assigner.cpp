#include "jobs/kmeans/assigner.hpp"

#include <algorithm>
#include <atomic>
#include <optional>
#include <vector>

#include "jobs/kmeans/cpu/block_labeller.hpp"
#include "jobs/kmeans/cpu/tuning.hpp"
#include "metamr/core/threads.hpp"

namespace metamr::kmeans {
namespace cpu {
namespace {

Index block_rows_for(Index rows, Index columns, int threads) {
  constexpr Index tile_rows = 16;
  const Index cached = tuning::block_bytes / Index{sizeof(float)} / std::max<Index>(columns, 1);
  const Index wanted = std::min({cached, rows / (4 * Index{threads}), tuning::most_block_rows});
  return std::max(wanted / tile_rows * tile_rows, tile_rows / 2);
}

template <class T>
class CpuAssigner final : public Assigner {
 public:
  CpuAssigner(const HostLevel& leaf, const Rows<T>& rows, const AssignerOptions& options)
      : leaf_(leaf),
        rows_(rows),
        block_rows_(block_rows_for(rows.size(), rows.x.columns(), leaf.threads())),
        blocks_(divide_up(rows.size(), block_rows_)),
        centers_(leaf, scaling_of(place(sample_of(rows.x))), options),
        bounds_per_row_(options.skip ? centers_.groups() + 1 : 0),
        labels_(leaf, rows.size(), Allocation::uninitialised),
        bounds_(leaf, rows.size() * bounds_per_row_, Allocation::uninitialised),
        moves_(leaf, rows.size(), block_rows_) {
    const Index work = rows.size() * (rows.x.columns() + options.clusters);
    const Index worthwhile = std::min(blocks_, divide_up(work, tuning::elements_per_thread));
    labellers_.resize(std::min<Index>(worthwhile, leaf.threads()));
  }

  void assign(MatrixView<const double> centers, const Totals<Tally, std::byte>* changes) override {
    if (blocks_ == 0) return;
    centers_.update(centers);
    for (auto& labeller : labellers_) labeller.emplace(leaf_, centers_, block_rows_);
    const Index tasks = std::ssize(labellers_);
    const Index claim = divide_up(blocks_, tasks * tuning::claims_per_thread);
    std::atomic<Index> claimed = 0;
    on_threads(static_cast<int>(tasks), [&](int task) {
      for (Index first = claimed.fetch_add(claim); first < blocks_; first = claimed.fetch_add(claim)) {
        for (Index index = first; index < std::min(first + claim, blocks_); ++index) {
          moves_.set_count(index, labellers_[task]->label(block(index), form_));
          if (labellers_[task]->needs_differences()) form_ = Form::differences;
        }
      }
    });
    for (auto& labeller : labellers_) labeller.reset();
    is_labelled_ = true;
    if (changes != nullptr) moves_.tally(rows_, labels_.data(), centers_, *changes);
  }

  View<const Label> labels() const override { return labels_.view(); }

 private:
  Block<T> block(Index index) {
    const Index first = index * block_rows_;
    return {.x = rows_.x.slice({first, std::min(block_rows_, rows_.size() - first)}),
            .labels = labels_.data() + first,
            .moves = moves_.room_for(index),
            .bounds = bounds_.data() + first * bounds_per_row_,
            .is_labelled = is_labelled_};
  }

  HostLevel leaf_;
  Rows<T> rows_;
  Index block_rows_;
  Index blocks_;
  PackedCenters centers_;
  Index bounds_per_row_;
  Buffer<Label> labels_;
  Buffer<float> bounds_;
  Moves moves_;
  std::vector<std::optional<BlockLabeller<T>>> labellers_;  ///< for each thread, during a call
  std::atomic<Form> form_ = Form::expanded;                 ///< only speed depends on it
  bool is_labelled_ = false;
};

}  // namespace
}  // namespace cpu

template <class T>
std::unique_ptr<Assigner> make_assigner(const HostLevel& leaf, const Rows<T>& rows, const AssignerOptions& options) {
  return std::make_unique<cpu::CpuAssigner<T>>(leaf, rows, options);
}

template std::unique_ptr<Assigner> make_assigner(const HostLevel&, const Rows<float>&, const AssignerOptions&);
template std::unique_ptr<Assigner> make_assigner(const HostLevel&, const Rows<double>&, const AssignerOptions&);

}  // namespace metamr::kmeans
