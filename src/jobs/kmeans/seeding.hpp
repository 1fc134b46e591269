#pragma once

#include "jobs/kmeans/points.hpp"
#include "metamr/jobs/seeding.hpp"

namespace metamr::kmeans {

/// What k-means|| makes of its candidates.
struct Choices {
  Index sets = 1;     ///< of k centres, one after another
  Index breadth = 1;  ///< times the usual trials for each centre
};

/// Collective. Centres to start from, in the level's pool, for options that a Problem has checked. Each number has a
/// seed of its own. Only `parallel` takes choices, and if it is cut short, it fills only the first set.
MatrixBuffer<double> draw_centers(const Level& level, const Points& points, const WeightSummary& weights,
                                  const SeedingOptions& seeding, Index number, Choices choices = {});

}  // namespace metamr::kmeans
