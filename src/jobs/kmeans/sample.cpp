#include "jobs/kmeans/sample.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "jobs/kmeans/draw_rows.hpp"
#include "jobs/kmeans/nearest.hpp"
#include "jobs/kmeans/seeding.hpp"

namespace metamr::kmeans {
namespace {

/// A drawn row's weight over its chance, which is its score over the threshold of the draw, or 1.
struct WeighDrawnRow {
  Priority priority;
  double threshold;
  const Index* indices;
  double* to;

  METAMR_HD void operator()(Index i) const {
    const Index position = priority.holding.position_of(indices[i]);
    if (position < 0) return;
    const double factor = priority.factors != nullptr ? priority.factors[position] : 1;
    to[i] = std::fmax(priority.weights[position], threshold / factor);
  }
};

/// Turns a row's squared distance into the factor of its score.
struct RateRow {
  const Label* owners;
  const double* of_owner;
  double far_threshold;
  double* squares;

  METAMR_HD void operator()(Index i) const { squares[i] = of_owner[owners[i]] + squares[i] / far_threshold; }
};

/// The rows of highest priority.
template <Space S>
Sample sample_by(const LevelIn<S>& level, const Points& points, const Priority& priority, Index size) {
  Ranking drawn = draw_ranking(level, priority, size + 1);
  const double threshold = std::ssize(drawn) > size ? drawn.back().value : 0;
  drawn.resize(std::min<Index>(size, std::ssize(drawn)));
  const std::vector<Index> indices = indices_of(drawn);
  const Index count = std::ssize(indices);

  MatrixBuffer<double> x{level, count, points.columns, Allocation::scratch};
  fetch_rows(level, points, indices, x.view().data());
  const Buffer<Index> wanted = upload(level, indices);
  Accumulator found{level, VectorSum<double>{count}};
  double* const table = found.totals().matrix().data();
  for_each(level, count, WeighDrawnRow{priority, threshold, wanted.data(), table});
  found.all_reduce();
  const View<const double> seen = peek<double>(level, table, count);
  const std::vector<double> all(seen.begin(), seen.end());
  Buffer<double> weights = upload(level, all);

  const Extent share = even_share(count, level.rank(), level.ranks());
  const Rows<double> mine{.x = x.view().slice(share),
                          .y = {nullptr, share.count, 0},
                          .weights = weights.data() + share.first,
                          .shard_index = share.first};
  return {std::move(x), std::move(weights), Points{mine}, WeightSummary{count, count, std::ranges::max(all)},
          std::accumulate(all.begin(), all.end(), 0.0)};
}

/// Half of the sample goes by squared distance, a quarter evenly to the clusters, and a quarter by weight alone.
template <Space S>
Sample draw_coreset(const LevelIn<S>& level, const Points& points, const WeightSummary& weights, Index k, Index size,
                    std::uint64_t seed) {
  const auto priority = [&](Index number, const double* factors) {
    return Priority{points.holding, points.weights, random_bits(seed, number), factors};
  };
  Sample pilot = sample_by(level, points, priority(0, nullptr), size);
  const MatrixBuffer<double> centers =
      draw_centers(level, pilot.points, pilot.summary, {.k = k, .seed = random_bits(seed, 1)}, 0);
  pilot.x = {};

  Nearest<S> nearest{level, points};
  if (!std::isfinite(nearest.meet(centers.view()))) throw_bad_value(level, points);
  // A threshold, unlike the sum of the distances, leaves room for other far rows beside an extreme one.
  const Ranking far = draw_ranking(level, priority(2, nearest.squares()), size / 2 + 1);
  std::vector<double> rates = nearest.shares(weights);
  const double all = std::accumulate(rates.begin(), rates.end(), 0.0);
  for (double& rate : rates)
    rate = static_cast<double>(size) / 4 * (1 + all / rate / static_cast<double>(k)) / pilot.weight;
  const Buffer<double> of_owner = upload(level, rates);
  for_each(level, points.size(),
           RateRow{nearest.owners(), of_owner.data(), far.empty() ? 1 : far.back().value, nearest.squares()});
  return sample_by(level, points, priority(3, nearest.squares()), size);
}

}  // namespace

Sample draw_sample(const Level& level, const Points& points, const WeightSummary& weights, Index k, Index size,
                   std::uint64_t seed) {
  return dispatch(level, [&](const auto& on) { return draw_coreset(on, points, weights, k, size, seed); });
}

}  // namespace metamr::kmeans
