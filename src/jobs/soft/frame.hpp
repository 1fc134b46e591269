#pragma once

#include <cmath>
#include <vector>

#include "jobs/algebra/dense.hpp"
#include "jobs/dispatch.hpp"
#include "jobs/kmeans/stages.hpp"
#include "jobs/linear/statistics.hpp"
#include "jobs/model_support.hpp"
#include "jobs/soft/stages.hpp"

// What the soft clustering jobs do around their passes. All calls are collective.

namespace metamr::soft {

/// A fit's checks, checkpoint and first centres. `Options` has the fields that both jobs' options share.
template <Space S, class T>
class Start {
 public:
  template <class Options>
  Start(const LevelIn<S>& level, const Dataset<T>& data, const Options& options, std::vector<Setting> settings)
      : rows(data.records(level).without_targets()),
        seeding_{.k = options.k, .init = options.init, .centers = options.centers, .seed = options.seed},
        weights_(kmeans::check_problem(level, rows, data.rows(), seeding_, settings)),
        checkpoint_(kmeans::open_checkpoint(level, rows, options.checkpoint, settings)),
        loop_(options.loop.for_totals()) {
    moments = linear::measure_moments(level, rows);
    centers = checkpoint_.resumes()
                  ? Buffer<double>{level, options.k * data.columns()}
                  : kmeans::choose_start(level, rows, weights_, seeding_, random_bits(options.seed, 0));
  }

  Course course() { return {moments.weight, loop_, checkpoint_}; }

  Rows<T> rows;
  linear::Moments moments;
  Buffer<double> centers;

 private:
  KMeansOptions seeding_;
  kmeans::Weights weights_;
  Checkpoint checkpoint_;
  LoopOptions loop_;
};

enum class Wanted : std::uint8_t { labels, shares, objective };

struct Applied {
  std::vector<std::int32_t> labels;
  std::vector<double> shares;
  double sum = 0;     ///< what the pass returns
  double weight = 0;  ///< of all rows, if the objective is wanted
};

/// `pass(level, rows, outputs)` applies a model of k clusters.
template <class T, class Pass>
Applied apply(const Level& level, const Dataset<T>& data, Index columns, Index k, Wanted wanted, const Pass& pass) {
  return detail::dispatch(level, [&](const auto& on) {
    detail::check_count(data.columns(), columns, "feature columns");
    const algebra::BlasThreads each_thread_alone{1};
    const Rows<T> rows = data.records(on).without_targets();
    Buffer<std::int32_t> labels{on, wanted == Wanted::labels ? rows.size() : 0};
    Buffer<double> shares{on, wanted == Wanted::shares ? rows.size() * k : 0};
    const double sum = pass(on, rows, Outputs{labels.data(), shares.data()});
    const bool surveys = wanted == Wanted::objective || !std::isfinite(sum);
    const double weight = surveys ? linear::measure_moments(on, rows).weight : 0;
    if (!std::isfinite(sum)) detail::fail("a row is too far from every centre: its squared distance overflows");
    return Applied{labels.to_vector(), shares.to_vector(), sum, weight};
  });
}

}  // namespace metamr::soft
