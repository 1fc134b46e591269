#pragma once

#include <cstring>

#include "check/reference.cuh"
#include "check/samples.cuh"
#include "routes.cuh"

// One problem, run and compared with the reference.

namespace matrix_map {

inline constexpr double tolerance = 2e-6;

struct Trial {
  double score_error = 0, total_error = 0;
  bool repeats = true;

  double error() const { return std::max(score_error, total_error); }
  bool passed() const { return error() <= tolerance && repeats; }
};

template <class F>
Trial check_totals(const Sample& sample, F f, const Round& round) {
  const auto run = [&] {
    sample.totals.poison();
    round();
    return sample.totals.to_host();
  };
  const std::vector<double> first = run(), second = run();
  return {.total_error = reference::worst_error(first, reference::totals(sample.problem, f)),
          .repeats = std::memcmp(first.data(), second.data(), first.size() * sizeof(double)) == 0};
}

/// Each product alone: the scores, and the totals for given weights.
template <Score Kind>
Trial check_products(const SampleSpec& spec) {
  const Sample sample(spec, Kind);
  const DeviceArray<float> scores(spec.rows * spec.k);
  const Probe<Kind> probe{scores.data(), spec.k, spec.values};
  Trial trial = check_totals(sample, probe, plan_round(sample.problem, probe));
  trial.score_error = reference::worst_error(scores.to_host(), reference::scores(sample.problem, Kind).to_host());
  return trial;
}

/// Calls `visit(name, trial, round)` for each of the four functors, checked end to end.
template <class Visit>
void check_functors(const SampleSpec& spec, Visit visit) {
  const auto one = [&](const char* name, const Sample& sample, auto f) {
    const Round round = plan_round(sample.problem, f);
    visit(name, check_totals(sample, f, round), round);
  };
  Sample dots(spec, Score::dots);
  const Sample distances(spec, Score::squared_distances);
  dots.problem.labels = dots.labels.data();
  one("softmax gradient", dots, SoftmaxGradient{});
  dots.problem.labels = nullptr;
  one("soft means", distances, SoftMeans{1.0F / static_cast<float>(spec.d)});
  one("nearest centre", distances, NearestCenter{distances.assignments.data()});
  one("subspace step", dots, SubspaceStep{});
}

}  // namespace matrix_map
