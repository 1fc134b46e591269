#pragma once

#include <cmath>

#include "jobs/soft/convergence.hpp"
#include "jobs/soft/full_gpu.hpp"
#include "jobs/soft/mixture.hpp"
#include "metamr/core/job.hpp"

// A full mixture's maximisation step, in the level's memory.

namespace metamr::soft {

/// One component's moments about its origin, from the lower triangle of its sum of the products of (offset, 1).
struct FullMoments {
  MatrixView<const double> products;
  const double* floors;

  METAMR_INLINE Index ones() const { return products.rows() - 1; }
  METAMR_INLINE double mass() const { return products[ones()][ones()]; }
  METAMR_INLINE double mean(Index a) const { return products[ones()][a] / mass(); }

  METAMR_INLINE double covariance(Index a, Index b) const {
    const double own = (a < b ? products[b][a] : products[a][b]) / mass() - mean(a) * mean(b);
    return a == b ? std::fmax(own, 0.0) + floors[a] : own;
  }
};

/// What a round's update reads and writes.
struct FullStep {
  MatrixView<const double> sums;
  const double* floors;
  double weight;  ///< of all rows
  Components<double> model;
  View<double> old_weights;
  MatrixView<double> old_centers;
  MatrixView<double> old_covariances;
  MatrixView<double> offsets;  ///< of each centre from its origin: squared, in variances
  View<double> largest_offsets;

  METAMR_INLINE Index columns() const { return model.centers.columns(); }
  METAMR_INLINE FullMoments moments(Index j) const { return {{sums[j].data(), columns() + 1, columns() + 1}, floors}; }
  METAMR_INLINE double share(Index j) const { return std::fmax(moments(j).mass() / weight, least_share * least_share); }
};

/// For each cell of the centres.
struct MoveFullCenters {
  FullStep step;

  METAMR_HD void operator()(Index row) const {
    const Index j = row / step.columns();
    const Index a = row % step.columns();
    if (a == 0) step.old_weights[j] = step.model.weights[j], step.model.weights[j] = step.share(j);
    double& center = step.model.centers[j][a];
    step.old_centers[j][a] = center;
    step.offsets[j][a] = 0;
    if (step.share(j) <= least_share) return;
    center = step.model.origins[j][a] + step.moments(j).mean(a);
    const double offset = center - step.model.origins[j][a];
    step.offsets[j][a] = offset * offset / step.moments(j).covariance(a, a);
  }
};

/// For each component.
struct MoveFullOrigins {
  FullStep step;

  METAMR_HD void operator()(Index j) const {
    double largest = 0;
    for (const double offset : step.offsets[j]) largest = std::fmax(largest, offset);
    step.largest_offsets[j] = largest;
    for (Index a = 0; largest > far_offset && a < step.columns(); ++a)
      step.model.origins[j][a] = step.model.centers[j][a];
  }
};

/// For each cell of the covariances.
struct MoveFullCovariances {
  FullStep step;

  METAMR_HD void operator()(Index place) const {
    const Index d = step.columns();
    const Index j = place / (d * d);
    const Index own = place - j * d * d;
    const bool moves = step.share(j) > least_share && step.largest_offsets[j] < ruinous_offset;
    double& cell = step.model.covariances[j][own];
    step.old_covariances[j][own] = cell;
    if (moves) cell = step.moments(j).covariance(own / d, own % d);
  }
};

/// A value map on the centres' cells, into the step, in spreads; the largest offset; and 1 if a covariance has not been
/// factored.
struct MeasureFullStep {
  FullStep step;

  METAMR_HD Tuple<double, double, double> operator()(Index row) const {
    const Index d = step.columns();
    const Index j = row / d;
    const Index a = row % d;
    const View<const double> from = step.old_covariances[j];
    const View<const double> to = step.model.covariances[j];
    const double center = step.model.centers[j][a];
    const double spread = std::sqrt(to[a * (d + 1)]);
    double moved = (std::fabs(center - step.old_centers[j][a]) - center_rounding * std::fabs(center)) / spread;
    if (step.model.weights[j] > least_share) moved = std::fmax(moved, 1 - step.old_weights[j] / step.model.weights[j]);
    for (Index b = 0; b <= a; ++b) {
      moved = std::fmax(moved, std::fabs(to[b * d + a] - from[b * d + a]) / (2 * spread * std::sqrt(to[b * (d + 1)])));
    }
    return {std::fmax(moved, 0.0), step.largest_offsets[j], std::isnan(step.model.log_peaks[j]) ? 1.0 : 0.0};
  }
};

/// An OnHost update.
template <Space S>
class FullMaximisation {
 public:
  FullMaximisation(const LevelIn<S>& level, const MixtureShape& shape, const MixtureSettings& settings,
                   double tolerance)
      : leaf_(level.local()),
        settings_(settings),
        check_{tolerance},
        floors_(leaf_, shape.columns, Allocation::scratch),
        old_weights_(leaf_, shape.k, Allocation::scratch),
        old_centers_(leaf_, shape.k, shape.columns, Allocation::scratch),
        old_covariances_(leaf_, shape.k, shape.spread(), Allocation::scratch),
        offsets_(leaf_, shape.k, shape.columns, Allocation::scratch),
        largest_offsets_(leaf_, shape.k, Allocation::scratch) {
    floors_.assign(settings.floors);
  }

  double& last_step() { return last_step_; }

  Progress operator()(const auto& total, Mixture& state, const Round& round) {
    double likelihood = 0;
    leaf_.backend().copy(&likelihood, total.totals().matrix(Part<0>{}).data(), sizeof likelihood);
    leaf_.fence();
    Progress progress = progress_to(likelihood / settings_.weight, round, 1);
    if (!std::isfinite(progress.objective)) return progress;

    const FullStep step{total.totals().matrix(Part<1>{}),
                        floors_.data(),
                        settings_.weight,
                        state.view(),
                        old_weights_.view(),
                        old_centers_.view(),
                        old_covariances_.view(),
                        offsets_.view(),
                        largest_offsets_.view()};
    const Index rows = state.shape.k * state.shape.columns;
    for_each(leaf_, rows, MoveFullCenters{step});
    for_each(leaf_, state.shape.k, MoveFullOrigins{step});
    for_each(leaf_, rows * state.shape.columns, MoveFullCovariances{step});
    derive_quickly(leaf_, state, settings_.may_widen);
    const MapReduceJob measure{MeasureFullStep{step}, Several{Max<double>{}, Max<double>{}, Max<double>{}}};
    auto found = measure.run(leaf_, Indices{{0, rows}});
    if (found[Part<2>{}] > 0) {
      derive(state, settings_.may_widen);
      found = measure.run(leaf_, Indices{{0, rows}});
    }
    if (found[Part<1>{}] > far_offset) progress = {.objective = progress.objective, .needs_whole_pass = true};
    progress = check_(progress, found[Part<0>{}], last_step_, round);
    last_step_ = StepCheck::step_to_keep(found[Part<0>{}], round);
    return progress;
  }

 private:
  LevelIn<S> leaf_;
  const MixtureSettings& settings_;
  StepCheck check_;
  Buffer<double> floors_;
  Buffer<double> old_weights_;
  MatrixBuffer<double> old_centers_;
  MatrixBuffer<double> old_covariances_;
  MatrixBuffer<double> offsets_;
  Buffer<double> largest_offsets_;
  double last_step_ = 0;
};

}  // namespace metamr::soft
