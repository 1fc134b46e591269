#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "jobs/kmeans/lloyd.hpp"
#include "jobs/kmeans/seeding.hpp"
#include "jobs/restarts.hpp"
#include "jobs/rows_variant.hpp"

namespace metamr::kmeans {

using detail::beats;
using detail::Best;

/// What every clustering fit does around its loop: checks, checkpoint, starts and restarts. All calls are collective.
class Problem {
 public:
  /// `options` give the starts, and the k-means runs that there must be room for. `settings` are the job's own.
  Problem(const Level& on, const Points& rows, Index all_rows, const KMeansOptions& options,
          const CheckpointOptions& saving, std::vector<Setting> settings)
      : level(on),
        points(rows),
        meter(on),
        starts(count_starts(options)),
        seeding{options.k, options.init, options.centers, options.seed},
        weights(check_input(all_rows, options, settings)),
        checkpoint(detail::open_checkpoint(on, rows.typed, 0, saving, settings)) {}

  MatrixBuffer<double> draw(Index number) const {
    if (seeding.init == KMeansInit::parallel) Deadline::has_passed(pass_seconds_);  // it begins none that cannot end
    return draw_centers(level, points, weights, seeding, number);
  }

  /// Measures a model of these centres on some of this rank's rows. Returns the seconds of the part that grows with the
  /// rows.
  using LastPass = std::function<double(const Level& leaf, const Points& few, MatrixBuffer<double> centers)>;

  /// A fit ends with a last pass, for which a time limit leaves room.
  template <class FitFrom>
  auto best_fit(Best best, LoopOptions loop, const LastPass& last_pass, const FitFrom& fit_from) {
    if (std::isfinite(loop.seconds)) pass_seconds_ = estimate_seconds(last_pass);
    loop.seconds -= std::max(pass_seconds_ - Deadline::grace_seconds, 0.0);
    return detail::best_of_restarts(level, meter, checkpoint, loop, starts, best, fit_from);
  }

  /// Of the last pass on this rank. It is 0 if there is no time limit, or the rows are few.
  double pass_seconds() const { return pass_seconds_; }

  const Level& level;
  const Points points;
  const Meter meter;
  const Index starts;
  const SeedingOptions seeding;
  const WeightSummary weights;
  Checkpoint checkpoint;
  Index steps_per_score = points.columns;  ///< the last pass's work for one row and centre

 private:
  /// Local. By the quicker of two runs on a few rows; 0 if the rows are few anyway.
  double estimate_seconds(const LastPass& last_pass) const;

  /// Throws unless centres can be chosen. Adds its options to the job's settings, which all ranks must agree on.
  WeightSummary check_input(Index all_rows, const KMeansOptions& options, std::vector<Setting>& settings) const;

  double pass_seconds_ = 0;
};

}  // namespace metamr::kmeans
