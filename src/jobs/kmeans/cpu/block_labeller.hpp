#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "jobs/kmeans/cpu/lane_screen.hpp"
#include "jobs/kmeans/cpu/moves.hpp"
#include "jobs/kmeans/cpu/screen.hpp"

namespace metamr::kmeans::cpu {

/// A run of rows and what is kept about them.
template <class T>
struct Block {
  MatrixView<const T> x;
  Label* labels;
  Move* moves;

  /// Null without skipping. First each row's greatest distance from its centre; then, group by group, each row's
  /// least distance from that group's other centres. The former has a margin for f64's rounding.
  float* bounds;

  bool is_labelled;  ///< otherwise labels and bounds are unset
};

/// One thread's means to label blocks. Bounds pick the pairs of row and group to screen in f32; where the screen
/// leaves more than one centre in the running, f64 decides among them. Its memory is scratch, which the next to
/// borrow it finds in the cache.
template <class T>
class alignas(detail::cpu_tuning::cache_line) BlockLabeller {
 public:
  BlockLabeller(const HostLevel& leaf, const PackedCenters& centers, Index most_rows)
      : centers_(centers), stride_(stride_for(centers.columns())) {
    const auto lay_out = [&](std::byte* memory) {
      Index bytes = 0;
      const auto place = [&]<class U>(View<U>& array, Index count) {
        if (memory != nullptr) array = {reinterpret_cast<U*>(memory + bytes), count};
        bytes += round_up(count * Index{sizeof(U)}, detail::cpu_tuning::cache_line);
      };
      place(origin_, centers.columns());
      place(scaled_, std::max(most_rows * stride_, tile_cells(centers.columns())));
      place(passing_bounds_, most_rows * (centers.groups() + 1));
      place(least_lower_, most_rows);
      place(reaches_, most_rows);
      place(scores_, centers.group_size());
      place(rows_, most_rows);
      place(open_, most_rows);
      place(listed_, most_rows);
      return bytes;
    };
    memory_ = {leaf, lay_out(nullptr), Allocation::scratch};
    lay_out(memory_.data());
    std::ranges::copy(centers.scaling().origin, origin_.data());
  }

  /// Whether f64 took longer over the last block than the screen did, on centres that differences would tell apart.
  bool needs_differences() const {
    return 4 * needless_rechecks_ > block_.x.rows() && tuning::pairs_per_recheck * needless_rechecks_ > screened_pairs_;
  }

  /// Returns the number of moves. Each block may have another form.
  Index label(const Block<T>& block, Form form) {
    block_ = block;
    form_ = form;
    const float share = centers_.scaling().share(form);
    widening_ = (1 + share) / (1 - share);
    screened_pairs_ = needless_rechecks_ = 0;
    has_bounds_ = block.is_labelled && block.bounds != nullptr;
    if (block.bounds == nullptr) block_.bounds = passing_bounds_.data();
    if (!block.is_labelled) std::fill_n(block.labels, block.x.rows(), no_label);
    moves_ = 0;
    with_widest_vectors([&](auto bytes) {
      has_bounds_ ? loosen_bounds() : open_all();
      if (form == Form::expanded && LaneScreen<T, bytes() / 4>::suits(centers_)) settle_in_lanes<bytes() / 4>();
      const bool tightens = has_bounds_ && centers_.groups() > 1;  // one group costs little more than one centre
      with_steps<float, bytes() / 4>(centers_.columns(), [&](const auto& steps) { scale_rows(steps, tightens); });
      if (tightens) tighten_bounds();
    });
    screen_rows();
    const Index early_moves = moves_;
    with_widest_vectors([&](auto bytes) { settle_rows<bytes()>(); });
    if (early_moves > 0 && moves_ > early_moves) std::ranges::sort(block_.moves, block_.moves + moves_, {}, &Move::row);
    return moves_;
  }

 private:
  /// An odd number of cache lines, so that rows spread over the cache's sets.
  static Index stride_for(Index columns) { return (divide_up(columns, 16) | 1) * 16; }

  /// A score has both slacks and the form's share taken off, and can err by as much again.
  float greatest_square(float score, float slacks) const { return (score + 2 * slacks) * widening_; }

  /// For a LaneScreen of any width.
  static Index tile_cells(Index columns) {
    return LaneScreen<T, 16>::rows * std::min(columns, tuning::lane_screen_columns);
  }

  /// Gives each open row the root of its entry in `reaches_`. The roots are taken in vectors.
  void set_upper_bounds() {
    float* const reaches = reaches_.data();
    const Index count = open_count_;
    METAMR_VECTOR_LOOP
    for (Index n = 0; n < count; ++n) reaches[n] = std::sqrt(reaches[n]) * upward;
    for (Index n = 0; n < count; ++n) upper()[open_[n]] = reaches[n];
  }

  void open_all() {
    open_count_ = block_.x.rows();
    std::iota(open_.data(), open_.data() + open_count_, 0);
    std::fill_n(upper(), open_count_, infinity);
    std::fill_n(lower(0), open_count_ * centers_.groups(), 0);
  }

  void loosen_bounds() {
    const Index count = block_.x.rows();
    float* const least = least_lower_.data();
    std::fill_n(least, count, infinity);
    for (Index group = 0; group < centers_.groups(); ++group) {
      const float drift = centers_.group_drift(group);
      float* const bounds = lower(group);
      METAMR_VECTOR_LOOP
      for (Index i = 0; i < count; ++i) {
        bounds[i] = (bounds[i] - drift) * downward;
        least[i] = detail::lesser(least[i], bounds[i]);
      }
    }
    float* const bounds = upper();
    const float* const drifts = centers_.drifts();
    const Label* const labels = block_.labels;
    METAMR_VECTOR_LOOP
    for (Index i = 0; i < count; ++i) bounds[i] = (bounds[i] + drifts[labels[i]]) * upward;
    list_open();
  }

  /// The rows whose bounds do not prove their label.
  void list_open() {
    open_count_ = list_where(block_.x.rows(), open_.data(),
                             [reach = upper(), least = least_lower_.data()](int i) { return !(reach[i] < least[i]); });
  }

  /// Leaves open only the rows that f32 cannot decide, with their bounds as they were.
  template <int Lanes>
  METAMR_HOST_INLINE void settle_in_lanes() {
    LaneScreen<T, Lanes> tile{centers_, origin_.data(), scaled_.data()};
    const Index count = std::exchange(open_count_, 0);
    Index moves = 0;
    for (Index first = 0; first < count; first += tile.rows) {
      tile.screen(block_.x, {open_.data() + first, count - first});
      for (int r = 0; r < std::min<Index>(tile.rows, count - first); ++r) {
        const int i = open_[first + r];
        if (!tile.settles(r)) {
          open_[open_count_++] = i;
          continue;
        }
        upper()[i] = tile.upper(r);
        lower(0)[i] = tile.lower(r);
        const Label label = centers_.label_in(tile.slot(r));
        const Label from = std::exchange(block_.labels[i], label);
        block_.moves[moves] = {i, from};  // without a branch, which no processor could predict
        moves += label != from ? 1 : 0;
      }
    }
    moves_ = moves;
  }

  /// If it `tightens`, it also measures each row against its own centre. A row out of the scaling's range gets a NaN
  /// for its upper bound, which keeps it from the screen.
  template <int N>
  METAMR_HOST_INLINE void scale_rows(const Steps<float, N>& steps, bool tightens) {
    using Floats = typename Steps<float, N>::Vector;
    const Scaling& scaling = centers_.scaling();
    const auto scale = static_cast<T>(scaling.scale);
    const T* const origin = origin_.data();
    const MatrixView<const T> all = block_.x;
    const View<const int> open{open_.data(), open_count_};
    float* scaled = scaled_.data();
    for (Index n = 0; n < std::min(open.size(), tuning::rows_fetched_ahead); ++n) prefetch_row(all[open[n]]);
    for (Index n = 0; n < open.size(); ++n, scaled += stride_) {
      if (n + tuning::rows_fetched_ahead < open.size()) prefetch_row(all[open[n + tuning::rows_fetched_ahead]]);
      const int i = open[n];
      const T* const x = all[i].data();
      const Label label = block_.labels[i];
      const float* const center = tightens ? centers_.rounded(label) : nullptr;
      Floats squares{};
      Floats gaps{};
      steps.for_each([&](Index c, const auto& fresh) {
        Floats values;
        scale_values(values, x + c, origin + c, scale);
        steps.store(scaled + c, values);
        if (tightens) {
          Floats gap;
          steps.load(gap, center + c);
          gap -= values;
          steps.keep(gap, fresh);
          gaps += gap * gap;
        }
        steps.keep(values, fresh);
        squares += values * values;
      });
      const float square = steps.sum(squares);
      const float slack = scaling.slack(square, form_);
      const bool in_range = square <= scaling.widest_square;
      rows_[i] = {in_range ? scaled : nullptr, scaling.least_square(square, form_), slack, {}};
      if (tightens)
        reaches_[n] = greatest_square(steps.sum(gaps), slack + centers_.slack(centers_.slot_of(label), form_));
      if (!in_range) upper()[i] = reaches_[n] = std::numeric_limits<float>::quiet_NaN();
    }
  }

  /// The distance from a row's own centre may prove its label after all. If not, the screen must meet that centre.
  void tighten_bounds() {
    set_upper_bounds();
    list_open();
    for (const int i : View<const int>{open_.data(), open_count_}) lower(centers_.group_of(block_.labels[i]))[i] = 0;
  }

  void screen_rows() {
    for (Index group = 0; group < centers_.groups() && open_count_ > 0; ++group) {
      float* const bounds = lower(group);
      Index count = 0;
      with_widest_vectors([&](auto /*bytes*/) {
        count =
            list_where(block_.x.rows(), listed_.data(), [=, reach = upper()](int i) { return bounds[i] <= reach[i]; });
      });
      screened_pairs_ += count * centers_.group_size();
      if (count > 0) screen_group(centers_, form_, group, {listed_.data(), count}, rows_.data(), bounds);
    }
  }

  template <int Bytes>
  void settle_rows() {
    const float shortfall = screen_shortfall(centers_);
    for (Index n = 0; n < open_count_; ++n) {
      const ScaledRow& row = rows_[open_[n]];
      const float score = row.bounds.nearest() * row.bounds.nearest() * shortfall;
      reaches_[n] =
          row.x != nullptr ? greatest_square(score, row.slack + centers_.slack(row.bounds.slot(), form_)) : infinity;
      listed_[n] = static_cast<int>(row.bounds.slot()) / static_cast<int>(centers_.group_size());
    }
    set_upper_bounds();
    for (Index n = 0; n < open_count_; ++n) {
      const int i = open_[n];
      const RowBounds& bounds = rows_[i].bounds;
      Label label = 0;
      if (upper()[i] < std::min(bounds.next_in_group(), bounds.next_elsewhere())) {
        label = centers_.label_in(bounds.slot());
        lower(listed_[n])[i] = bounds.next_in_group();
      } else {
        label = recheck<Bytes>(i);  // its group's bound goes on covering this centre too, which is safe
      }
      if (label != block_.labels[i]) block_.moves[moves_++] = {i, std::exchange(block_.labels[i], label)};
    }
  }

  template <int Bytes>
  Label recheck(int i) {
    const ScaledRow& row = rows_[i];
    const float reach = upper()[i];
    Label best = 0;
    double least = std::numeric_limits<double>::infinity();
    for (Index group = 0; group < centers_.groups(); ++group) {
      if (lower(group)[i] > reach) continue;
      if (row.x != nullptr) score_group(centers_, form_, group, row, scores_.data());
      const Extent slots = centers_.slots_of(group);
      for (Index place = 0; place < slots.count; ++place) {
        if (row.x != nullptr && scores_[place] > reach * reach) continue;
        const Label label = centers_.label_in(slots.first + place);
        const double square = exact_square<Bytes>(block_.x[i], centers_.exact(label).data());
        if (row.x != nullptr && std::fabs(square - least) * tuning::parts_told_apart > least) ++needless_rechecks_;
        if (square < least || (square == least && label < best)) {
          least = square;
          best = label;
        }
      }
    }
    return best;
  }

  float* upper() const { return block_.bounds; }
  float* lower(Index group) const { return block_.bounds + (group + 1) * block_.x.rows(); }

  const PackedCenters& centers_;
  Block<T> block_{};
  bool has_bounds_ = false;
  Form form_ = Form::expanded;
  float widening_ = 1;
  Index screened_pairs_ = 0;
  Index needless_rechecks_ = 0;
  Index stride_;
  View<T> origin_;
  View<float> scaled_;
  View<float> passing_bounds_;  // for a block that keeps none
  View<float> least_lower_;
  View<float> reaches_;  // squared upper bounds, in the order of `open_`
  View<float> scores_;
  View<ScaledRow> rows_;  // without `x` if out of the scaling's range
  View<int> open_;
  View<int> listed_;          // the rows for one group to screen; then the group of each open row's leader
  Buffer<std::byte> memory_;  // of all these
  Index open_count_ = 0;
  Index moves_ = 0;
};

}  // namespace metamr::kmeans::cpu
