#pragma once

#include "jobs/kmeans/points.hpp"
#include "metamr/jobs/seeding.hpp"

namespace metamr::kmeans {

/// Collective. Centres to start from, in the level's pool, for options that a Problem has checked. Each number has a
/// seed of its own.
MatrixBuffer<double> draw_centers(const Level& level, const Points& points, const WeightSummary& weights,
                                  const SeedingOptions& seeding, Index number);

}  // namespace metamr::kmeans
