#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "jobs/kmeans/row_maps.hpp"
#include "jobs/kmeans/transfers.hpp"
#include "metamr/core/job.hpp"
#include "metamr/iterate/deadline.hpp"

namespace metamr::kmeans {

inline constexpr int most_trials = 16;

/// One step's trials. The arrays follow this rank's share of the candidates.
struct Trials {
  MatrixView<const double> candidates;  ///< all of them
  detail::Pack<Index, most_trials> picks;
  Index count;
  const double* weights;
  const double* before;      ///< squared distances to the centres so far; null while there are none
  MatrixView<double> after;  ///< the same for each trial, were it chosen
  double cost_before;        ///< the weighted sum of `before` over all ranks
};

/// Into a KeyedSum: each trial's cost in 2^-60 of the cost before. Whole numbers sum alike in any order.
struct TryCandidates {
  METAMR_HD void operator()(auto& team, const auto& row, const Trials& trials) const {
    const Index i = row.position;
    for (Index t = 0; t < trials.count; ++t) {
      double distance = squared_distance(team, row.x, trials.candidates[trials.picks[t]]);
      if (trials.before != nullptr) {
        distance = detail::lesser(trials.before[i], distance);
        team.emit(t, static_cast<Index>(trials.weights[i] * distance / trials.cost_before * 0x1p60));
      }
      team.once([&] { trials.after[t][i] = distance; });
    }
  }
};

/// The first of the cheapest. Costs that are equal but for rounding are common, and must not hang on the processor.
inline Index cheapest(View<const Index> costs) {
  constexpr Index rounding = Index{1} << 24;
  const Index least = *std::min_element(costs.begin(), costs.end());
  return std::find_if(costs.begin(), costs.end(), [&](Index cost) { return cost <= least + rounding; }) - costs.begin();
}

/// Collective. Greedy k-means++ on weighted candidates that all ranks have, each rank measuring a share of them:
/// a step draws a few by weight × squared distance, and keeps the one that leaves the least sum of these.
/// The weights sum to at most 1. Returns k positions, the last of which repeat if the distinct candidates run out.
template <Space S>
std::vector<Index> choose_greedily(const LevelIn<S>& level, MatrixView<const double> candidates,
                                   const std::vector<double>& weights, Index k, std::uint64_t seed) {
  const Index width = std::min<Index>(2 + static_cast<Index>(std::log(static_cast<double>(k))), most_trials);
  const Extent share = even_share(candidates.rows(), level.rank(), level.ranks());
  const Rows<double> mine{.x = candidates.slice(share), .y = {nullptr, share.count, 0}};
  const Buffer<double> on_level = upload(level, weights);
  Buffer<double> distances{level, 2 * width * share.count, Allocation::scratch};  // steps use its halves in turn
  const MapReduceJob job{TryCandidates{}, KeyedSum<Index>{width}};

  Trials trials{candidates, {}, 1, on_level.data() + share.first, nullptr, {}, 0};
  std::vector<double> scores = weights;
  std::vector<Index> chosen;
  for (Index step = 0; step < k; ++step) {
    std::partial_sum(scores.begin(), scores.end(), scores.begin());
    trials.cost_before = scores.back();
    if (!(trials.cost_before > 0 && std::isfinite(trials.cost_before))) break;
    for (Index t = 0; t < trials.count; ++t) {
      const double spot = (1 - random_uniform(seed, static_cast<std::uint64_t>(step * width + t))) * scores.back();
      trials.picks[t] = std::lower_bound(scores.begin(), scores.end(), spot) - scores.begin();
    }
    trials.after = {distances.data() + step % 2 * width * share.count, width, share.count};
    const auto costs = job.accumulate(level, mine, trials);
    const Index best = cheapest(peek(level, costs.totals().matrix().data(), trials.count));
    chosen.push_back(trials.picks[best]);
    if (must_stop(level)) break;

    trials.count = width;
    trials.before = trials.after[best].data();
    scores = concatenate(level, peek(level, trials.before, share.count));
    for (std::size_t i = 0; i < scores.size(); ++i) scores[i] *= weights[i];
  }
  chosen.resize(k, chosen.front());
  return chosen;
}

}  // namespace metamr::kmeans
