#pragma once

#include "jobs/kmeans/points.hpp"
#include "jobs/restarts.hpp"
#include "metamr/iterate/checkpoint.hpp"
#include "metamr/jobs/kmeans.hpp"

namespace metamr::kmeans {

/// How many fits the options ask for: a start that is not seeded is the same each time.
inline Index count_starts(const KMeansOptions& options) {
  return options.init == KMeansInit::parallel || options.init == KMeansInit::random ? options.restarts : 1;
}

/// Collective. Throws unless each rank's host has room for the tables of such a fit.
void check_room(const Level& level, const Points& points, const KMeansOptions& options);

/// Collective. Runs the loop, which may have no rounds, and labels the rows by the centres that it ends with.
/// The fit's model has no schema. Throws, naming row and column, on a value that is not finite.
KMeansFit run_lloyd(const Level& level, const Points& points, MatrixBuffer<double> centers, const LoopOptions& loop,
                    bool skip, Checkpoint& checkpoint, const detail::WantsScore& wants_score = {});

}  // namespace metamr::kmeans
