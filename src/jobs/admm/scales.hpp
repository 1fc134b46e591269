#pragma once

#include <vector>

#include "jobs/linear/statistics.hpp"

namespace metamr::admm {

/// ADMM measures a coefficient by its effect on the scores: for a shard, by its own rows' weighted squares of that
/// column. So columns may have any scale, and a shard has no say in one that it lacks.
/// Each array has an entry for every feature, and then one for the intercept.
struct Scales {
  /// Scores are taken of the features less these. The intercept's is -1, as its feature is 1, or 0 without one.
  std::vector<double> centre;
  std::vector<double> metric;   ///< this shard's part of the mean squares about the centre
  std::vector<double> unscale;  ///< one over the root of the whole; 0 for a flat column
  double target_centre = 0;
  double target_scale = 1;
};

struct ScaleOptions {
  bool intercept;
  bool is_sparse;  ///< then rare columns are not centred, which would give every shard a part in them
  bool classifies;
  double rounding;
};

/// Collective. `own` are the moments of a shard with that `share` of the weight: its features, and then its targets.
Scales agree_on_scales(const Level& level, const linear::Moments& own, double share, Index features,
                       const ScaleOptions& options);

}  // namespace metamr::admm
