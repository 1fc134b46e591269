#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include "jobs/kmeans/gpu/far_groups.hpp"
#include "jobs/kmeans/gpu/row_groups.cuh"
#include "jobs/kmeans/gpu/screen.cuh"
#include "jobs/kmeans/gpu/slice_search.cuh"
#include "jobs/kmeans/transfers.hpp"
#include "metamr/core/random.hpp"
#include "metamr/cuda/cuda.cuh"

namespace metamr::kmeans::gpu {

/// Takes a row at random from each of some equal runs of a list, so that no period in the data hides a group.
struct SampleList {
  RowList list;
  Index run;
  RowId* sample;

  METAMR_HD void operator()(Index i) const { sample[i] = list[i * run + random_bits(0, i) % run]; }
};

/// The f16 copy of a shard, and its screen. Rounding errs in proportion to a row's distance from the origin, so a far
/// group of rows can get a frame of its own, with its own copy of the centres. Margins and drifts are in the first
/// frame.
template <class T>
class GroupedScreen {
 public:
  GroupedScreen(const DeviceLevel& leaf, MatrixView<const T> x, Index clusters)
      : leaf_(leaf),
        x_(x),
        clusters_(clusters),
        width_(round_up(x.columns(), Screen::column_multiple)),
        rounded_(leaf, x.rows() * width_, Allocation::scratch),
        notes_(leaf, x.rows(), Allocation::scratch),
        screen_(leaf, rounded(), clusters),
        row_groups_(leaf) {
    add_group(place_rows(leaf, x));
    if (width_ > x.columns()) leaf.backend().zero(rounded_.data(), rounded_.bytes());
    round_rows(leaf, groups_.front().frame, x, rounded(), notes_.data());
  }

  /// Queues taking these centres, and returns them in the first frame.
  CentersView<Half> update(MatrixView<const double> centers) {
    for (Group& group : groups_) group.view = group.centers.update(centers);
    return groups_.front().view;
  }

  /// The result lasts until the next call of this or of `judge`.
  GroupedList split(RowList list) { return row_groups_.split(list); }

  /// As `Screen::judge`.
  void judge(RowList list, Verdicts verdicts, RowBits open) {
    const GroupedList grouped = split(list);
    for (std::size_t g = 0; g < grouped.groups.size(); ++g) {
      const auto margin_scale = static_cast<float>(groups_.front().frame.scale / groups_[g].frame.scale);
      screen_.judge(grouped.list.slice(grouped.groups[g]), groups_[g].view, notes_.data(), margin_scale, verdicts,
                    open);
    }
  }

  /// As `Screen::find_candidates`, for a batch of the list.
  void find_candidates(const GroupedList& grouped, Extent batch, const float* thresholds, Candidates candidates) const {
    for (std::size_t g = 0; g < grouped.groups.size(); ++g) {
      const Index first = std::max(batch.first, grouped.groups[g].first);
      const Index end = std::min(batch.first + batch.count, grouped.groups[g].first + grouped.groups[g].count);
      if (first >= end) continue;
      screen_.find_candidates(grouped.list.slice({first, end - first}), groups_[g].view, thresholds,
                              candidates.from(first - batch.first));
    }
  }

  /// Blocks; at most once. Gives a frame to each far group of the rows that `judge` left open, where that saves time.
  /// If there is one, it overwrites the labels, and all rows must be judged anew after an `update`.
  bool regroup(RowList open, Verdicts verdicts, Candidates candidates) {
    const std::vector<Placement> far = find_far_groups(open, verdicts.margins, candidates);
    if (far.empty()) return false;
    const double first_scale = groups_.front().frame.scale;
    for (const Placement& placement : far) {
      add_group({placement.origin, std::clamp(placement.scale, first_scale * 0x1p-60, first_scale * 0x1p60)});
    }
    std::vector<double> table;
    for (const Group& group : groups_) {
      table.insert(table.end(), group.origin.begin(), group.origin.end());
      table.push_back(group.frame.scale);
    }
    const Buffer<double> frames = upload(leaf_, table);
    const MatrixView<const double> origins{frames.data(), std::ssize(groups_), x_.columns(), x_.columns() + 1};
    const RowList all{.count = static_cast<RowId>(x_.rows())};
    slice_search::run<T>(leaf_, {x_, all, nullptr, origins, {verdicts.labels, x_.rows(), 1}});
    row_groups_.assign({verdicts.labels, x_.rows()}, origins.rows());
    round_rows(leaf_, {frames.data(), origins.rows(), origins.stride()}, row_groups_.of_rows(), x_, rounded(),
               notes_.data());
    return true;
  }

 private:
  struct Group {
    Group(const DeviceLevel& leaf, const Placement& placement, Index drifting, Shape padded)
        : origin(placement.origin), frame(leaf, placement), centers(leaf, frame, drifting, padded) {}

    std::vector<double> origin;
    Frame frame;
    RoundedCenters<Half> centers;
    CentersView<Half> view{};
  };

  static constexpr Index sample_rows = 512;

  // Costs are counted in the distances that `recheck` measures.
  static constexpr double bearable_cost_per_row = 0.5;  ///< about that of screening it
  static constexpr double searched_per_distance = 8;    ///< centres that `slice_search` takes in that time
  static constexpr double columns_per_group = 1 << 23;  ///< a group's launches take as long as measuring so many

  MatrixView<Half> rounded() { return {rounded_.data(), x_.rows(), width_}; }

  void add_group(const Placement& placement) {
    groups_.emplace_back(leaf_, placement, groups_.empty() ? clusters_ : 0, screen_.padded_centers());
  }

  Index most_groups() const {
    constexpr Index spare_values = Index{32} << 20;
    return std::clamp<Index>(spare_values / screen_.padded_centers().cells(), 16, RowGroups::most);
  }

  std::vector<Placement> find_far_groups(RowList open, const float* thresholds, Candidates candidates) const {
    if (open.count < sample_rows) return {};
    const Index run = open.count / sample_rows;
    Buffer<RowId> chosen{leaf_, sample_rows, Allocation::scratch};
    const RowList sample{chosen.data(), sample_rows};
    for_each(leaf_, sample_rows, SampleList{open, run, chosen.data()});
    leaf_.backend().zero(candidates.counts, sample_rows * Index{sizeof(int)});
    screen_.find_candidates(sample, groups_.front().view, thresholds, candidates);

    const double search_cost = Candidates::most + static_cast<double>(clusters_) / searched_per_distance;
    double all_costs = 0;
    std::vector<double> gains;
    for (const int count : peek(leaf_, candidates.counts, sample_rows)) {
      const double cost = static_cast<double>(run) * (Candidates::suffice(count) ? count : search_cost);
      all_costs += cost;
      gains.push_back(cost * static_cast<double>(width_) / columns_per_group);
    }
    if (all_costs < bearable_cost_per_row * static_cast<double>(x_.rows())) return {};
    if (all_costs * static_cast<double>(width_) < columns_per_group) return {};
    return place_far_groups(peek_rows(leaf_, x_, sample), gains, groups_.front().origin, most_groups() - 1);
  }

  DeviceLevel leaf_;
  MatrixView<const T> x_;
  Index clusters_;
  Index width_;
  Buffer<Half> rounded_;
  Buffer<RowNote> notes_;
  Screen screen_;
  RowGroups row_groups_;
  std::deque<Group> groups_;  ///< which must not move
};

}  // namespace metamr::kmeans::gpu
