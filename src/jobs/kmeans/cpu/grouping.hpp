#pragma once

#include <vector>

#include "jobs/kmeans/assigner.hpp"

namespace metamr::kmeans::cpu {

/// An order of the points in which each run of `group_size` lies close together. Only speed depends on it.
std::vector<Label> order_by_nearness(MatrixView<const float> points, Index group_size);

}  // namespace metamr::kmeans::cpu
