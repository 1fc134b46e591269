#pragma once

#include <vector>

#include "metamr/core/operations.hpp"
#include "metamr/core/view.hpp"

namespace metamr::kmeans {

using Ranking = std::vector<Indexed<double>>;

/// Up to `count` of the entries whose values are above 0, the highest first. Of equals, the lower index comes first.
Ranking highest(View<const Indexed<double>> entries, Index count);

std::vector<Index> indices_of(const Ranking& entries);

}  // namespace metamr::kmeans
