#pragma once

#include <cstdint>
#include <vector>

#include "jobs/kmeans/points.hpp"
#include "jobs/soft/fuzzy.hpp"
#include "jobs/soft/mixture.hpp"
#include "jobs/soft/stages.hpp"
#include "metamr/jobs/column_moments.hpp"

// Clustering in which a row belongs to every cluster in part: Gaussian mixtures and fuzzy c-means. Here is all that
// runs their functors, and each call is collective. The maps sum offsets from an origin amid the rows, or from one for
// each centre, which keeps small spreads far from the others. Origins stay where they are, so that contributions from
// different rounds add up, unless a whole pass follows.

namespace metamr::soft {

using kmeans::Points;

inline ColumnMoments moments_of(const Level& level, const Points& points) {
  return points.visit([&](const auto& rows) { return column_moments(level, rows); });
}

Report iterate_mixture(const Level& level, const Points& points, const MixtureSettings& settings, Mixture& state,
                       Stages stages);

/// Returns the weighted sum of the log-likelihoods.
double apply_mixture(const Level& level, const Points& points, const Mixture& state, Outputs out);

/// What a loop of fuzzy c-means computes. Only the last kind can converge.
enum class FuzzyRounds : std::uint8_t { in_floats, unmeasured, measured };

/// `origins` has a row for each centre, or one for all. That for floats holds values of floats.
Report iterate_fuzzy(const Level& level, const Points& points, double fuzziness, FuzzyRounds rounds,
                     const MatrixBuffer<double>& origins, FuzzyState& state, const LoopOptions& loop,
                     Checkpoint& checkpoint);

struct FuzzyTotals {
  double objective = 0;
  std::vector<double> spreads;  ///< for each centre, the mean squared distance of the rows nearest to it, or 0
  bool has_empty_cell = false;  ///< some centre is nearest to no row
};

/// There are spreads if the map measures them.
FuzzyTotals apply_fuzzy(const Level& level, const Points& points, const FuzzyShares<double>& map,
                        const MatrixBuffer<double>& centers);

}  // namespace metamr::soft
