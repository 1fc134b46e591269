#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "jobs/algebra/dense.hpp"
#include "jobs/kmeans/model.hpp"
#include "jobs/kmeans/problem.hpp"
#include "jobs/soft/passes.hpp"

// What the soft clustering jobs do around their passes. All calls are collective.

namespace metamr::soft {

/// Local and blocking. A copy in the level's pool.
inline MatrixBuffer<double> upload_rows(const Level& level, const std::vector<double>& cells, Index columns) {
  MatrixBuffer<double> rows{level, std::ssize(cells) / columns, columns, Allocation::scratch};
  rows.storage().assign(cells);
  return rows;
}

/// The rows, each given to its nearest centre.
struct Partition {
  std::vector<double> centers;
  double inertia = 0;
  std::vector<Index> sizes{};
};

/// The cells after up to so many rounds of k-means.
inline Partition partition_from(const Level& level, const Points& points, const std::vector<double>& centers,
                                Index rounds) {
  Checkpoint none;
  KMeansFit fit = kmeans::run_lloyd(level, points, upload_rows(level, centers, points.columns),
                                    {.rounds = rounds, .tolerance = 1e-4}, rounds > 0, none);
  fit.labels = {};
  if (level.space() == Space::host) level.backend().trim_scratch();
  return {std::move(fit.model.centers), fit.inertia, std::move(fit.sizes)};
}

/// Of a start.
inline constexpr Index k_means_rounds = 100;

class Problem : public kmeans::Problem {
 public:
  /// `Options` has the fields that both jobs' options share.
  template <class T, class Options>
  Problem(const Level& on, const Dataset<T>& data, const Options& options, std::vector<Setting> settings)
      : kmeans::Problem(on, Points{data.records(on)}, data.rows(),
                        {options.k, options.init, options.centers, options.restarts, options.seed}, options.checkpoint,
                        std::move(settings)),
        loop(options.loop),
        moments(moments_of(on, points)) {}

  /// For another pass of the start.
  bool has_time() const { return !must_stop(level); }

  /// Local. Whether rounds take long enough to make up for a second loop.
  bool is_large() const {
    return static_cast<double>(weights.rows) * static_cast<double>(seeding.k * points.columns) >= 0x1p20;
  }

  /// Local. The rows' mean, rounded to floats, if they suit rounds in floats; otherwise nothing. Without weights, the
  /// variances bound every row's distance.
  std::vector<double> float_origin() const {
    const bool is_unweighted = weights.largest == 1 && moments.weight == static_cast<double>(weights.rows);
    if (!points.are_floats() || !is_large() || !is_unweighted || std::ranges::max(moments.variance) > 1e12) return {};
    const std::vector<float> rounded{moments.mean.begin(), moments.mean.end()};
    return {rounded.begin(), rounded.end()};
  }

  /// Local. The copies of its state, and of its map's table, that a loop keeps in host memory.
  double state_copies() const {
    const Index saved = checkpoint.saves() && level.rank() == 0 ? starts : 0;
    return static_cast<double>(saved) + (level.space() == Space::host ? 1 : 0);
  }

  double table_copies() const {
    return (level.space() == Space::host ? 1 : 0) + (level.ranks() > 1 ? 2 : 0) +
           (loop.in_blocks() || !loop.is_exact() ? 6 : 0);
  }

  const LoopOptions loop;
  const ColumnMoments moments;
};

enum class Wanted : std::uint8_t { labels, shares, objective };

struct Prediction {
  std::vector<std::int32_t> labels;
  std::vector<double> shares;
  double sum = 0;     ///< what the pass returns
  double weight = 0;  ///< of all rows, if the objective is wanted
};

/// `pass` applies a model of k clusters, with up to `doubles` of host memory.
inline Prediction apply(const Level& level, const Points& points, Index columns, Index k, double doubles, Wanted wanted,
                        const std::function<double(Outputs)>& pass) {
  detail::check_count(points.columns, columns, "feature columns");
  const algebra::BlasThreads each_thread_alone{1};
  const bool wants_shares = wanted == Wanted::shares;
  const double cells = wants_shares ? static_cast<double>(points.size()) * static_cast<double>(k) : 0;
  detail::require_bytes(level, (doubles + (level.space() == Space::host ? 2 : 1) * cells) * sizeof(double),
                        wants_shares ? "each row's memberships" : "the model's tables",
                        wants_shares ? "ask for labels, or give fewer rows" : "lower k");
  Buffer<std::int32_t> labels{level, wanted == Wanted::labels ? points.size() : 0};
  Buffer<double> shares{level, wants_shares ? points.size() * k : 0};
  const double sum = pass({labels.data(), shares.data()});
  // The moments also name a value that is not finite.
  const double weight = wanted == Wanted::objective || !std::isfinite(sum) ? moments_of(level, points).weight : 0;
  if (!std::isfinite(sum)) detail::fail("a row is too far from every centre: its squared distance overflows");
  return {labels.to_vector(), shares.to_vector(), sum, weight};
}

}  // namespace metamr::soft
