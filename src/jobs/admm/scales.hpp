#pragma once

#include <vector>

#include "metamr/jobs/column_moments.hpp"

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
  bool centres;    ///< which takes a free intercept
  bool is_sparse;  ///< then rare columns are not centred, which would give every shard a part in them
  bool classifies;
};

/// Collective. `own` are the moments of a shard with that `share` of the weight: its features, and then its targets.
Scales agree_on_scales(const Level& level, const ColumnMoments& own, double share, Index features,
                       const ScaleOptions& options);

/// Whether a sparse column is too rare to centre.
inline bool is_rare(double mean, double mean_square) { return 64 * mean * mean <= mean_square; }

/// A column's scale by the loss's curvature, in place of the first. A checkpoint keeps it as three doubles.
struct ColumnScale {
  double column;
  double centre;
  double mean_square;  ///< about the centre
};

/// Collective. Shards share each new mean square by their weights. `columns` are those of a shard with that `share`, in
/// rising order. A column that some shard lacks cannot be centred, and its change is amended to say so.
void rescale(const Level& level, Scales& scales, std::vector<ColumnScale>& changes, const std::vector<Index>& columns,
             double share);

}  // namespace metamr::admm
