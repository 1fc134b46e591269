#include <algorithm>

#include "jobs/kmeans/gpu/assigners.hpp"
#include "jobs/kmeans/gpu/recheck.cuh"
#include "jobs/kmeans/row_maps.hpp"
#include "metamr/core/job.hpp"
#include "metamr/cuda/cuda.cuh"

namespace metamr::kmeans::gpu {
namespace {

constexpr Index most_rows = 4'000'000'000;
constexpr Index most_open_rows = Index{1} << 19;  ///< whose candidates are held at once

struct ShrinkMargins {
  Verdicts verdicts;
  CentersView<Half> centers;

  __device__ void operator()(Index row) const {
    float& margin = verdicts.margins[row];
    margin = margin_after(margin, centers.drifts[verdicts.labels[row]], centers.extremes->most_drift);
  }
};

struct CopyLabels {
  RowList list;
  const Label* from;
  Label* to;

  METAMR_HD void operator()(Index i) const { to[list[i]] = from[list[i]]; }
};

/// A team map from places in the list into a Tally.
template <class T>
struct TallyMove {
  MatrixView<const T> x;
  const T* weights;
  RowList moved;
  MatrixView<const double> centers;
  const Label* labels;
  const Label* before;  ///< null in the first round

  METAMR_HD void operator()(auto& team, Index place) const {
    const RowId row = moved[place];
    const double weight = weights != nullptr ? weights[row] : 1;
    const Label to = labels[row];
    const Label from = before != nullptr ? before[row] : to;
    team.emit(decltype(masses){}, to, joining(weight, squared_distance(team, x[row], centers[to])));
    team.emit(decltype(row_sums){}, to, weight * cast<double>(x[row]));
    if (from == to) return;
    team.emit(decltype(masses){}, from, leaving(weight, squared_distance(team, x[row], centers[from])));
    team.emit(decltype(row_sums){}, from, -weight * cast<double>(x[row]));
  }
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
        centers_(leaf, frame_, options.clusters, screen_.padded_centers()) {
    if (width_ > rows.x.columns()) leaf.backend().zero(rounded_.data(), rounded_.bytes());
    round_rows(leaf, frame_, rows.x, {rounded_.data(), rows.size(), width_}, notes_.data());
  }

  void assign(MatrixView<const double> exact, const Totals<Tally, std::byte>* changes) override {
    const CentersView<Half> centers = centers_.update(exact);
    RowList list{.count = static_cast<RowId>(rows_.size())};
    if (skips_ && is_labelled_) {
      for_each(leaf_, rows_.size(), ShrinkMargins{verdicts(), centers});
      list = unproven_.with_open_margin(list, margins_.data());
    }
    screen_.judge(list, centers, notes_.data(), verdicts());
    settle(picker_.with_open_label(list, labels_.data()), centers, exact);

    const RowList moved = is_labelled_ ? picker_.relabelled(list, labels_.data(), before_.data()) : list;
    if (changes != nullptr && moved.count > 0) tally(moved, exact, *changes);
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

  void tally(RowList moved, MatrixView<const double> exact, const Totals<Tally, std::byte>& changes) {
    const TallyMove<T> move{rows_.x, rows_.weights,  moved,
                            exact,   labels_.data(), is_labelled_ ? before_.data() : nullptr};
    const auto total =
        MapReduceJob{move, tally_of(exact.rows(), exact.columns())}.accumulate(leaf_, Indices{{0, moved.count}});
    const auto copy = [&](auto part) {
      const auto from = total.totals().matrix(part);
      leaf_.backend().copy(changes.matrix(part).data(), from.data(), from.rows() * from.columns() * sizeof(from[0][0]));
    };
    copy(row_sums);
    copy(masses);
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
