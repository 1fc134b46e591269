#include "jobs/kmeans/cpu/packed_centers.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "jobs/kmeans/cpu/row_loops.hpp"
#include "jobs/kmeans/cpu/tuning.hpp"
#include "metamr/core/threads.hpp"

namespace metamr::kmeans::cpu {
namespace {

// In units of the scaling's widest square. A centre at four times a row's greatest norm is over twice that from it.
constexpr float far_square = 16;
constexpr float far_score = 4;

Index panel_width_for(Index clusters) {
  const Index lanes = vector_bytes() / Index{sizeof(float)};
  return clusters <= lanes ? lanes : 2 * lanes;
}

Index group_size_for(Index columns, const AssignerOptions& options) {
  const Index most_bounds = columns / 2 + 2;  // half the size of an f32 row, and 8 bytes
  const Index cached = tuning::unbounded_group_bytes / Index{sizeof(float)} / std::max<Index>(columns, 1);
  const Index wanted = options.skip ? divide_up(options.clusters, most_bounds)
                                    : std::min({options.clusters, cached, tuning::unbounded_group});
  return round_up(std::clamp<Index>(wanted, 1, tuning::most_group), tuning::least_group);
}

constexpr int power_steps = 3;

/// Sets each member's position along the direction in which the members spread most, roughly.
template <int Bytes>
void project(MatrixView<const float> points, std::span<const Label> members, std::vector<float>& positions) {
  const Index columns = points.columns();
  std::vector<float> storage(static_cast<std::size_t>(3 * columns));
  const View<float> mean{storage.data(), columns};
  const View<float> axis{mean.end(), columns};
  const View<float> next_axis{axis.end(), columns};
  const float share = 1 / static_cast<float>(members.size());
  for (const Label member : members) {
    fill<Bytes>(mean, [=, point = points[member]](Index c) { return mean[c] + share * point[c]; });
  }
  fill<Bytes>(next_axis, [=, point = points[members.front()]](Index c) { return point[c] - mean[c]; });
  for (int step = 0; step < power_steps; ++step) {
    const float length = std::sqrt(sum_of<Bytes>(columns, [=](Index c) { return next_axis[c] * next_axis[c]; }));
    fill<Bytes>(axis, [=](Index c) { return next_axis[c] / length; });
    std::ranges::fill(next_axis, 0);
    for (const Label member : members) {
      const View<const float> point = points[member];
      const float along = sum_of<Bytes>(columns, [=](Index c) { return (point[c] - mean[c]) * axis[c]; });
      fill<Bytes>(next_axis, [=](Index c) { return next_axis[c] + along * (point[c] - mean[c]); });
      positions[member] = std::isnan(along) ? 0 : along;
    }
  }
}

/// Orders the members so that each run of `group_size` lies close together. Only speed depends on it.
void bisect(MatrixView<const float> points, std::span<Label> members, Index group_size, std::vector<float>& positions) {
  const Index groups = divide_up(std::ssize(members), group_size);
  if (groups < 2) return;
  with_widest_vectors([&](auto bytes) { project<bytes()>(points, members, positions); });
  const Index half = groups / 2 * group_size;
  std::nth_element(members.begin(), members.begin() + half, members.end(),
                   [&](Label a, Label b) { return positions[a] < positions[b]; });
  bisect(points, members.first(half), group_size, positions);
  bisect(points, members.subspan(half), group_size, positions);
}

}  // namespace

PackedCenters::PackedCenters(const HostLevel& leaf, Scaling scaling, const AssignerOptions& options)
    : leaf_(leaf),
      scaling_(std::move(scaling)),
      clusters_(options.clusters),
      keeps_bounds_(options.skip),
      panel_width_(panel_width_for(clusters_)),
      group_size_(group_size_for(columns(), options)),
      exact_(leaf, clusters_ * columns()),
      rounded_(leaf, clusters_ * columns(), Allocation::uninitialised),
      panels_(leaf, round_up(clusters_, panel_width_) * columns()),
      squares_(clusters_),
      drifts_(clusters_, infinity),
      group_drifts_(groups()),
      slots_(clusters_),
      groups_(clusters_) {
  const Index slots = round_up(clusters_, panel_width_);
  terms_.fill({std::vector(slots, far_score * scaling_.widest_square), std::vector(slots, infinity)});
}

void PackedCenters::update(MatrixView<const double> centers) {
  const Index panels = divide_up(clusters_, panel_width_);
  const Index worthwhile = std::min(panels, clusters_ * columns() / tuning::elements_per_thread);
  const int tasks = static_cast<int>(std::clamp<Index>(worthwhile, 1, leaf_.threads()));
  const auto on_whole_panels = [&](const auto& work) {
    on_threads(tasks, [&](int task) {
      const Extent mine = even_share(panels, task, tasks);
      for (Index i = mine.first * panel_width_; i < std::min(mine.end() * panel_width_, clusters_); ++i) work(i);
    });
  };

  on_whole_panels([&](Index label) {
    with_widest_vectors([&](auto bytes) { take<bytes()>(static_cast<Label>(label), centers[label]); });
  });
  if (labels_.empty()) choose_slots();
  on_whole_panels([&](Index slot) {
    if (drifts_[labels_[slot]] > 0) pack(slot);
  });

  std::ranges::fill(group_drifts_, 0);
  for (Index label = 0; label < clusters_; ++label) {
    float& drift = group_drifts_[groups_[label]];
    drift = std::max(drift, drifts_[label]);
  }
}

template <int Bytes>
void PackedCenters::take(Label label, View<const double> center) {
  const View<double> kept{exact_.data() + label * columns(), columns()};
  const bool is_first = labels_.empty();
  if (!is_first) {
    drifts_[label] = 0;
    if (std::ranges::equal(kept, center)) return;
  }
  const double scale = scaling_.scale;
  const auto scaled = [=, origin = scaling_.origin.data()](Index c) { return (center[c] - origin[c]) * scale; };
  const Index count = columns();
  double moved = 0;
  double square = 0;
#pragma omp simd reduction(+ : moved, square)
  for (Index c = 0; c < count; ++c) {
    const double step = (center[c] - kept[c]) * scale;
    moved += step * step;
    square += scaled(c) * scaled(c);
    kept[c] = center[c];
  }
  const double drift = std::sqrt(moved);
  if (!is_first) drifts_[label] = drift < 0x1p120 ? static_cast<float>(drift + 0x1p-100) * upward : infinity;

  const View<float> rounded{rounded_.data() + label * columns(), columns()};
  if (square <= far_square * scaling_.widest_square) {
    squares_[label] = static_cast<float>(square);
    fill<Bytes>(rounded, scaled);
  } else {
    squares_[label] = infinity;
    std::ranges::fill(rounded, 0);
  }
}

void PackedCenters::choose_slots() {
  labels_.resize(clusters_);
  std::iota(labels_.begin(), labels_.end(), 0);
  std::vector<float> positions(clusters_);
  if (keeps_bounds_) bisect({rounded_.data(), clusters_, columns()}, labels_, group_size_, positions);
  for (Label slot = 0; slot < clusters_; ++slot) {
    slots_[labels_[slot]] = slot;
    groups_[labels_[slot]] = static_cast<Label>(slot / group_size_);
  }
}

void PackedCenters::pack(Index slot) {
  const Label label = labels_[slot];
  const float square = squares_[label];
  for (const Form form : {Form::expanded, Form::differences}) {
    FormTerms& own = terms_[static_cast<int>(form)];
    own.slacks[slot] = scaling_.slack(square, form);
    own.least_squares[slot] =
        square < infinity ? scaling_.least_square(square, form) : far_score * scaling_.widest_square;
  }
  const Index lane = slot % panel_width_;
  float* const cells = panels_.data() + (slot - lane) * columns() + lane;
  const float* const center = rounded(label);
  for (Index c = 0; c < columns(); ++c) cells[c * panel_width_] = -2 * center[c];
}

}  // namespace metamr::kmeans::cpu
