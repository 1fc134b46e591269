#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "jobs/kmeans/placement.hpp"

// Finds, in a sample in host memory, the groups of rows that lie far from an origin. Only speed depends on the result.

namespace metamr::kmeans::gpu {

template <class T, class U>
double square_between(View<const T> a, const U* b) {
  double square = 0;
#pragma omp simd reduction(+ : square)
  for (Index c = 0; c < a.size(); ++c) {
    const double offset = static_cast<double>(a[c]) - b[c];
    square += offset * offset;
  }
  return square;
}

/// The square of a group's radius: some times the usual distance from a row to its nearest neighbour. In few columns
/// that distance is a small part of a group's width.
template <class T>
double square_of_radius(MatrixView<const T> sample) {
  constexpr Index probes = 9;
  std::vector<double> squares;
  for (Index probe = 0; probe < probes; ++probe) {
    double least = INFINITY;
    for (Index i = 0; i < sample.rows(); ++i) {
      const double square = square_between(sample[i], sample[probe * sample.rows() / probes].data());
      if (square > 0 && square < least) least = square;
    }
    squares.push_back(least);
  }
  const double times = std::max(4.0, 256 / static_cast<double>(sample.columns()));
  return times * times * median(squares, 0);
}

/// Places up to `most` groups whose rows' `gains` sum to 1 or more, the most gainful first.
template <class T>
std::vector<Placement> place_far_groups(MatrixView<const T> sample, const std::vector<double>& gains,
                                        const std::vector<double>& origin, Index most) {
  struct Found {
    std::vector<T> cells;
    double gain = 0;
  };
  const double limit = square_of_radius(sample);
  std::vector<Found> groups;
  for (Index i = 0; i < sample.rows(); ++i) {
    if (!(square_between(sample[i], origin.data()) > limit)) continue;
    auto group = std::ranges::find_if(
        groups, [&](const Found& found) { return square_between(sample[i], found.cells.data()) <= limit; });
    if (group == groups.end()) group = groups.insert(group, Found{});
    group->cells.insert(group->cells.end(), sample[i].begin(), sample[i].end());
    group->gain += gains[i];
  }
  std::ranges::sort(groups, std::greater{}, &Found::gain);

  constexpr Index fewest_members = 3;  // an outlier is no group, however many rows it stands for
  std::vector<Placement> placements;
  for (const Found& group : groups) {
    const MatrixView<const T> members{group.cells.data(), std::ssize(group.cells) / sample.columns(), sample.columns()};
    if (group.gain < 1 || members.rows() < fewest_members || std::ssize(placements) == most) continue;
    placements.push_back(place(sample_of(members)));
  }
  return placements;
}

}  // namespace metamr::kmeans::gpu
