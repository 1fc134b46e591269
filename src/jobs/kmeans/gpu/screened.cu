#include <algorithm>

#include "jobs/kmeans/gpu/assigners.hpp"
#include "jobs/kmeans/gpu/mover.cuh"
#include "jobs/kmeans/gpu/recheck.cuh"
#include "metamr/cuda/cuda.cuh"

namespace metamr::kmeans::gpu {
namespace {

constexpr Index most_rows = 4'000'000'000;
constexpr Index most_open_rows = Index{1} << 19;  ///< whose candidates are held at once

struct CopyLabels {
  RowList list;
  const Label* from;
  Label* to;

  METAMR_HD void operator()(Index i) const { to[list[i]] = from[list[i]]; }
};

template <class T>
class Screened final : public Assigner {
 public:
  Screened(const DeviceLevel& leaf, const Rows<T>& rows, const AssignerOptions& options)
      : leaf_(leaf),
        rows_(rows),
        skips_(options.skip),
        width_(detail::round_up(rows.x.columns(), Screen::column_multiple)),
        frame_(leaf, rows.x),
        rounded_(leaf, rows.size() * width_, Allocation::scratch),
        notes_(leaf, rows.size(), Allocation::scratch),
        labels_(leaf, rows.size(), Allocation::scratch),
        before_(leaf, rows.size(), Allocation::scratch),
        margins_(leaf, rows.size(), Allocation::scratch),
        candidate_counts_(leaf, std::min(rows.size(), most_open_rows), Allocation::scratch),
        candidates_(leaf, candidate_counts_.size() * Candidates::most, Allocation::scratch),
        unproven_(leaf, options.skip ? rows.size() : 0),
        picker_(leaf, rows.size()),
        screen_(leaf, {rounded_.data(), rows.size(), width_}, options.clusters),
        centers_(leaf, frame_, options.clusters, screen_.padded_centers()),
        mover_(leaf, rows, options.clusters) {
    if (width_ > rows.x.columns()) leaf.backend().zero(rounded_.data(), rounded_.bytes());
    round_rows(leaf, frame_, rows.x, {rounded_.data(), rows.size(), width_}, notes_.data());
  }

  void assign(MatrixView<const double> exact, const Totals<Tally, std::byte>* changes) override {
    const CentersView<Half> centers = centers_.update(exact);
    RowList list{.count = static_cast<RowId>(rows_.size())};
    if (skips_ && is_labelled_) {
      list = unproven_.with_spent_margin(list, {margins_.data(), labels_.data(), centers.drifts, centers.extremes});
    }
    screen_.judge(list, centers, notes_.data(), verdicts());
    settle(picker_.with_open_label(list, labels_.data()), centers, exact);

    const RowList moved = is_labelled_ ? picker_.relabelled(list, labels_.data(), before_.data()) : list;
    if (changes != nullptr)
      mover_.tally({moved, is_labelled_ ? before_.data() : nullptr, labels_.data()}, exact, *changes);
    for_each(leaf_, moved.count, CopyLabels{moved, labels_.data(), before_.data()});
    is_labelled_ = true;
  }

  View<const Label> labels() const override { return labels_.view(); }

 private:
  Verdicts verdicts() { return {labels_.data(), margins_.data()}; }

  void settle(RowList open, const CentersView<Half>& centers, MatrixView<const double> exact) {
    const Candidates candidates{candidate_counts_.data(), candidates_.data()};
    for (Index first = 0; first < open.count; first += most_open_rows) {
      const RowList batch{open.rows + first, static_cast<RowId>(std::min(open.count - first, most_open_rows))};
      leaf_.backend().zero(candidates.counts, batch.count * Index{sizeof(int)});
      screen_.nominate(batch, centers, margins_.data(), candidates);
      recheck(leaf_, rows_.x, batch, exact, candidates, verdicts());
    }
  }

  DeviceLevel leaf_;
  Rows<T> rows_;
  bool skips_;
  Index width_;
  Frame frame_;
  Buffer<Half> rounded_;
  Buffer<RowNote> notes_;
  Buffer<Label> labels_;
  Buffer<Label> before_;
  Buffer<float> margins_;
  Buffer<int> candidate_counts_;
  Buffer<Label> candidates_;
  RowPicker unproven_;
  RowPicker picker_;
  Screen screen_;
  RoundedCenters<Half> centers_;
  Mover<T> mover_;
  bool is_labelled_ = false;
};

}  // namespace

template <class T>
std::unique_ptr<Assigner> make_screened(const DeviceLevel& leaf, const Rows<T>& rows, const AssignerOptions& options) {
  if (rows.size() > most_rows) {
    detail::fail("a GPU rank can label at most ", most_rows, " rows of this shape, not ", rows.size(), "; add ranks");
  }
  return std::make_unique<Screened<T>>(leaf, rows, options);
}

template std::unique_ptr<Assigner> make_screened(const DeviceLevel&, const Rows<float>&, const AssignerOptions&);
template std::unique_ptr<Assigner> make_screened(const DeviceLevel&, const Rows<double>&, const AssignerOptions&);

}  // namespace metamr::kmeans::gpu
