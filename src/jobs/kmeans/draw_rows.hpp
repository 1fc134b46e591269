#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "jobs/kmeans/highest.hpp"
#include "jobs/kmeans/points.hpp"
#include "jobs/kmeans/transfers.hpp"
#include "metamr/core/random.hpp"

// Priority sampling: a row's priority is its score over a uniform number of its own, and the highest are drawn.
// A row's chance then goes with its score until it reaches 1. No sum is taken, so no split of the rows can matter.

namespace metamr::kmeans {

struct Priority {
  Holding holding;
  RowWeights weights;
  std::uint64_t seed = 0;
  const double* factors = nullptr;  ///< the score is the weight, times these if there are any
  bool in_order = false;            ///< instead, all rows of a weight above 0 tie, so that the first win

  METAMR_HD double operator()(Index i) const {
    if (i >= holding.count) return 0;
    if (in_order) return weights[i] > 0 ? 1 : 0;
    const double score = factors != nullptr ? weights[i] * factors[i] : weights[i];
    return score / (1 - random_uniform(seed, static_cast<std::uint64_t>(holding.index_of(i))));
  }
};

struct HighestInGroup {
  Priority priority;
  Index group_size;
  Indexed<double>* out;

  METAMR_HD void operator()(Index group) const {
    double top = 0;
    for (Index i = 0; i < group_size; ++i) top = detail::greater(top, priority(group * group_size + i));
    out[group] = {top, group};
  }
};

struct ListGroups {
  Priority priority;
  Index group_size;
  const Index* groups;
  Indexed<double>* out;

  METAMR_HD void operator()(Index i) const {
    const Index position = groups[i / group_size] * group_size + i % group_size;
    out[i] = {priority(position), priority.holding.index_of(position)};
  }
};

/// Collective. The priorities and global indices of the `count` highest rows, or of all whose priority is above 0.
/// They lie in the `count` groups of consecutive rows with the highest maxima, so the host sees only those.
template <Space S>
Ranking draw_ranking(const LevelIn<S>& level, const Priority& priority, Index count) {
  constexpr Index groups_to_fill_a_level = 65536;
  const Index rows = priority.holding.count;
  const auto balanced = static_cast<Index>(std::sqrt(static_cast<double>(rows) / static_cast<double>(count)));
  const Index group_size = std::max<Index>(std::min(balanced, rows / groups_to_fill_a_level), 1);
  const auto highest_in = [&](const Buffer<Indexed<double>>& entries) {
    return highest(peek(level, entries.data(), entries.size()), count);
  };

  Buffer<Indexed<double>> maxima{level, divide_up(rows, group_size), Allocation::scratch};
  for_each(level, maxima.size(), HighestInGroup{priority, group_size, maxima.data()});
  Ranking mine = highest_in(maxima);
  if (group_size == 1) {
    for (Indexed<double>& row : mine) row.index = priority.holding.index_of(row.index);
  } else {
    const Buffer<Index> groups = upload(level, indices_of(mine));
    Buffer<Indexed<double>> listed{level, groups.size() * group_size, Allocation::scratch};
    for_each(level, listed.size(), ListGroups{priority, group_size, groups.data(), listed.data()});
    mine = highest_in(listed);
  }
  if (level.ranks() == 1) return mine;
  const Ranking all = concatenate<Indexed<double>>(level, {mine.data(), std::ssize(mine)});
  return highest({all.data(), std::ssize(all)}, count);
}

}  // namespace metamr::kmeans
