#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "jobs/kmeans/draw_rows.hpp"
#include "jobs/kmeans/nearest.hpp"
#include "jobs/kmeans/transfers.hpp"
#include "metamr/core/blocks.hpp"
#include "metamr/iterate/deadline.hpp"

namespace metamr::kmeans {

struct PairTable {
  MatrixView<const double> rows;
  MatrixView<double> squares;
};

/// Fills in a row's squared distances from all rows. It emits nothing.
struct MeasurePairs {
  METAMR_HD void operator()(auto& team, const auto& row, const PairTable& table) const {
    for (Index j = 0; j < table.rows.rows(); ++j) {
      const double square = squared_distance(team, row.x, table.rows[j]);
      team.once([&] { table.squares[row.index][j] = square; });
    }
  }
};

/// Greedy k-means++ on weighted candidates that all ranks have: it draws trials by weight × squared distance from the
/// centres so far, and keeps those that lower the sum of these most. Each rank measures a share of the candidates, and
/// all hosts make the same choices. All calls are collective.
template <Space S>
class GreedyChoice {
 public:
  /// The weights sum to at most 1.
  GreedyChoice(const LevelIn<S>& level, MatrixView<const double> candidates, std::vector<double> weights,
               std::uint64_t seed)
      : level_(level), candidates_(candidates), weights_(std::move(weights)), seed_(seed) {}

  /// Queues writing the centres, the last of which repeat if the distinct candidates run out.
  void choose(MatrixView<double> centers) const {
    const Index k = centers.rows();
    std::vector<Index> chosen = candidates_.rows() <= most_in_table ? one_by_one(k) : in_batches(k);
    chosen.resize(k, chosen.front());
    gather(chosen, centers);
  }

 private:
  static constexpr Index most_in_table = 1536;  ///< rows whose distances from each other the host takes at once
  static constexpr Index most_in_batch = 1024;
  static constexpr Index least_batches = 8;
  static constexpr Index trials_per_center = 7;  ///< in a batch

  /// Each step keeps the best of a few trials.
  std::vector<Index> one_by_one(Index k) const {
    const Index width = 2 + static_cast<Index>(std::log(static_cast<double>(k)));
    MatrixBuffer<double> storage;
    const MatrixView<const double> table = measure_pairs(candidates_, storage);
    std::vector<double> before(weights_.size(), HUGE_VAL);
    std::vector<double> ends = weights_;  // of each candidate's stretch in a draw
    std::vector<Index> chosen;
    for (Index step = 0; step < k; ++step) {
      std::partial_sum(ends.begin(), ends.end(), ends.begin());
      const double cost_before = ends.back();
      if (!(cost_before > 0 && std::isfinite(cost_before))) break;
      std::vector<Index> trials;
      std::vector<double> costs;
      for (Index t = 0; t < (step == 0 ? 1 : width); ++t) {
        const double spot = (1 - random_uniform(seed_, static_cast<std::uint64_t>(step * width + t))) * cost_before;
        trials.push_back(std::ranges::lower_bound(ends, spot) - ends.begin());
        costs.push_back(cost_with(table[trials.back()], before));
      }
      // Costs that are equal but for rounding are common, and the choice must not hang on the processor.
      const double least = std::ranges::min(costs) + 0x1p-36 * cost_before;
      chosen.push_back(
          trials[std::ranges::find_if(costs, [&](double cost) { return !(cost > least); }) - costs.begin()]);
      for (Index i = 0; i < table.columns(); ++i) {
        before[i] = std::min(before[i], table[chosen.back()][i]);
        ends[i] = weights_[i] * before[i];
      }
    }
    return chosen;
  }

  double cost_with(View<const double> squares, const std::vector<double>& before) const {
    double cost = 0;
#pragma omp simd reduction(+ : cost)
    for (Index i = 0; i < squares.size(); ++i) cost += weights_[i] * detail::lesser(squares[i], before[i]);
    return cost;
  }

  /// A batch labels the candidates by many trials at once, as a round of k-means would, and credits each trial with
  /// what its own candidates gain.
  std::vector<Index> in_batches(Index k) const {
    const Index batch = std::min(detail::divide_up(k, least_batches), most_in_batch);
    const Points mine{share_of(candidates_)};
    Nearest<S> to_centers{level_, mine};
    Nearest<S> to_trials{level_, mine};
    std::vector<Index> chosen = draw(std::vector<double>(weights_.size(), 1), 1, 0);
    while (std::ssize(chosen) < k && !must_stop(level_)) {
      to_centers.meet(gathered({chosen.begin() + to_centers.count(), chosen.end()}).view());
      const std::vector<double> before = of_all(to_centers.squares());
      const std::vector<Index> trials = draw(before, trials_per_center * batch, to_centers.count());
      if (trials.empty()) break;

      to_trials.forget();
      to_trials.meet(gathered(trials).view());
      const std::vector<Label> owners = of_all(to_trials.owners());
      const std::vector<double> after = of_all(to_trials.squares());
      Ranking gains;
      for (const Index trial : trials) gains.push_back({0, trial});
      for (std::size_t i = 0; i < owners.size(); ++i) {
        if (after[i] < before[i]) gains[owners[i]].value += weights_[i] * (before[i] - after[i]);
      }
      const std::vector<Index> best = indices_of(highest(gains, batch));
      if (best.empty()) break;
      for (const Index winner : without_rivals(best, before)) chosen.push_back(winner);
    }
    return chosen;
  }

  /// Up to `count` different candidates, by weight × factor.
  std::vector<Index> draw(const std::vector<double>& factors, Index count, Index number) const {
    const Index all = candidates_.rows();
    const Priority priority{{0, all}, RowWeights{weights_.data()}, random_bits(seed_, number), factors.data()};
    Ranking entries(all);
    for (Index i = 0; i < all; ++i) entries[i] = {priority(i), i};
    return indices_of(highest_unsorted({entries.data(), all}, count));
  }

  /// Leaves out each trial that an earlier winner is nearer to than the centres are, as its gain no longer holds.
  std::vector<Index> without_rivals(const std::vector<Index>& trials, const std::vector<double>& before) const {
    MatrixBuffer<double> storage;
    const MatrixView<const double> table = measure_pairs(gathered(trials).view(), storage);
    std::vector<Index> winners;
    for (Index t = 0; t < table.rows(); ++t) {
      const auto is_rival = [&](Index winner) { return table[t][winner] < before[trials[t]]; };
      if (std::ranges::none_of(winners, is_rival)) winners.push_back(t);
    }
    for (Index& winner : winners) winner = trials[winner];
    return winners;
  }

  /// The squared distances between rows that all ranks have, as `peek` gives them.
  MatrixView<const double> measure_pairs(MatrixView<const double> rows, MatrixBuffer<double>& storage) const {
    const Index count = rows.rows();
    storage = {level_, count, count, Allocation::scratch};
    const MatrixView<double> table = storage.view();
    const Rows<double> mine = share_of(rows);
    MapReduceJob{MeasurePairs{}, Sum<double>{}}.run(level_, mine, PairTable{rows, table});
    if (level_.ranks() > 1) all_gather(level_, mine.holding(), table.slice({mine.shard_index, mine.size()}), table);
    return {peek<double>(level_, table.data(), count * count).data(), count, count};
  }

  Rows<double> share_of(MatrixView<const double> rows) const {
    const Extent share = even_share(rows.rows(), level_.rank(), level_.ranks());
    return {.x = rows.slice(share), .y = {nullptr, share.count, 0}, .shard_index = share.first};
  }

  /// A value for each candidate, from those of each rank's share.
  template <class Value>
  std::vector<Value> of_all(const Value* mine) const {
    return concatenate(level_, peek(level_, mine, share_of(candidates_).size()));
  }

  void gather(const std::vector<Index>& positions, MatrixView<double> to) const {
    const Buffer<Index> wanted = upload(level_, positions);
    gather_features(level_, Rows<double>{.x = candidates_, .y = {}}, wanted.view(), to.data());
  }

  MatrixBuffer<double> gathered(const std::vector<Index>& positions) const {
    MatrixBuffer<double> rows{level_, std::ssize(positions), candidates_.columns(), Allocation::scratch};
    gather(positions, rows.view());
    return rows;
  }

  const LevelIn<S>& level_;
  MatrixView<const double> candidates_;
  std::vector<double> weights_;
  std::uint64_t seed_;
};

}  // namespace metamr::kmeans
