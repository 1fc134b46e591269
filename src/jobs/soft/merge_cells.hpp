#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "jobs/soft/problem.hpp"

namespace metamr::soft {

/// Local. Ward's method: joins the two cells whose union adds least to the inertia, until k centres are left.
inline std::vector<double> merge_cells(Partition cells, Index k) {
  const Index count = std::ssize(cells.sizes);
  const Index d = std::ssize(cells.centers) / count;
  const MatrixView<double> centers{cells.centers.data(), count, d};
  std::vector<double> sizes{cells.sizes.begin(), cells.sizes.end()};
  std::vector<Index> left;
  std::vector<double> costs(count * count);
  HostTeam team;
  const auto price = [&](Index a) {
    for (const Index b : left) {
      const double apart = team.sum(square(centers[a] - centers[b]));
      costs[a * count + b] = costs[b * count + a] = apart * sizes[a] * sizes[b] / std::max(sizes[a] + sizes[b], 1.0);
    }
  };
  for (Index a = 0; a < count; left.push_back(a++)) price(a);

  while (std::ssize(left) > k) {
    Index kept = left[0];
    Index gone = left[1];
    for (const Index a : left) {
      for (const Index b : left) {
        if (a < b && costs[a * count + b] < costs[kept * count + gone]) kept = a, gone = b;
      }
    }
    sizes[kept] += sizes[gone];
    const double share = sizes[gone] / std::max(sizes[kept], 1.0);
    for (Index c = 0; c < d; ++c) centers[kept][c] += share * (centers[gone][c] - centers[kept][c]);
    std::erase(left, gone);
    price(kept);
  }
  std::vector<double> merged;
  for (const Index j : left) merged.insert(merged.end(), centers[j].begin(), centers[j].end());
  return merged;
}

}  // namespace metamr::soft
