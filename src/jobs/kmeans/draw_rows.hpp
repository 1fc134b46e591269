#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "jobs/kmeans/ranking.hpp"
#include "jobs/kmeans/transfers.hpp"
#include "metamr/core/random.hpp"

// Priority sampling: a row's priority is its score over a uniform number of its own, and the highest are drawn.
// A row's chance then goes with its score until it reaches 1. No sum is taken, so no split of the rows can matter.

namespace metamr::kmeans {

template <class T>
struct Priority {
  Rows<T> rows;
  std::uint64_t seed = 0;
  const double* squares = nullptr;  ///< the score is the weight, times these if there are any
  bool in_order = false;            ///< instead, all rows of a weight above 0 tie, so that the first win

  METAMR_HD double operator()(Index i) const {
    if (i >= rows.size()) return 0;
    const Row<T> row = rows[i];
    if (in_order) return row.weight > 0 ? 1 : 0;
    const double score = squares != nullptr ? row.weight * squares[i] : row.weight;
    return score / (1 - random_uniform(seed, static_cast<std::uint64_t>(row.index)));
  }
};

template <class T>
struct HighestInGroup {
  Priority<T> priority;
  Index group_size;
  Indexed<double>* out;

  METAMR_HD void operator()(Index group) const {
    double highest = 0;
    for (Index i = 0; i < group_size; ++i) highest = detail::greater(highest, priority(group * group_size + i));
    out[group] = {highest, group};
  }
};

template <class T>
struct ListGroups {
  Priority<T> priority;
  Index group_size;
  const Index* groups;
  Indexed<double>* out;

  METAMR_HD void operator()(Index i) const {
    const Index position = groups[i / group_size] * group_size + i % group_size;
    out[i] = {priority(position), priority.rows.index_at(position)};
  }
};

/// Collective. The global indices of the `count` rows of highest priority, or of all whose priority is above 0.
/// They lie in the `count` groups of consecutive rows with the highest maxima, so the host sees only those.
template <Space S, class T>
std::vector<Index> draw_rows(const LevelIn<S>& level, const Priority<T>& priority, Index count) {
  constexpr Index groups_to_fill_a_level = 65536;
  const Index rows = priority.rows.size();
  const auto balanced = static_cast<Index>(std::sqrt(static_cast<double>(rows) / static_cast<double>(count)));
  const Index group_size = std::max<Index>(std::min(balanced, rows / groups_to_fill_a_level), 1);
  const auto leaders_in = [&](const Buffer<Indexed<double>>& entries) {
    const View<const Indexed<double>> seen = peek(level, entries.data(), entries.size());
    return leaders({seen.begin(), seen.end()}, count);
  };

  Buffer<Indexed<double>> maxima{level, detail::divide_up(rows, group_size), Allocation::scratch};
  for_each(level, maxima.size(), HighestInGroup<T>{priority, group_size, maxima.data()});
  const Buffer<Index> groups = upload(level, indices_of(leaders_in(maxima)));
  Buffer<Indexed<double>> listed{level, groups.size() * group_size, Allocation::scratch};
  for_each(level, listed.size(), ListGroups<T>{priority, group_size, groups.data(), listed.data()});
  const Ranking mine = leaders_in(listed);
  return indices_of(leaders(concatenate<Indexed<double>>(level, {mine.data(), std::ssize(mine)}), count));
}

}  // namespace metamr::kmeans
