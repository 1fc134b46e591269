#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "jobs/kmeans/draw_rows.hpp"
#include "jobs/kmeans/greedy_steps.hpp"
#include "jobs/kmeans/nearest.hpp"
#include "jobs/kmeans/seeding.hpp"
#include "jobs/kmeans/transfers.hpp"
#include "jobs/time_limit.hpp"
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

/// The same for a GPU, which a team for each of so few rows would not fill. Neighbouring calls share their rows.
struct MeasurePair {
  static constexpr Index together = 4;

  PairTable table;
  Extent mine;

  Index calls() const { return round_up(mine.count, together) * table.rows.rows(); }

  METAMR_HD void operator()(Index call) const {
    const Index i = mine.first + call / together / table.rows.rows() * together + call % together;
    const Index j = call / together % table.rows.rows();
    if (i >= mine.end()) return;
    double square = 0;
    for (Index c = 0; c < table.rows.columns(); ++c) {
      const double gap = table.rows[i][c] - table.rows[j][c];
      square += gap * gap;
    }
    table.squares[i][j] = square;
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

  /// Queues writing each set of centres, the last of which repeat if the distinct candidates run out.
  /// They are of no use once `must_stop`.
  void choose(Choices choices, MatrixView<double> centers) const {
    const Index k = centers.rows() / choices.sets;
    const Index width = choices.breadth * (2 + static_cast<Index>(std::log(static_cast<double>(k))));
    const bool is_small = candidates_.rows() <= most_in_table;
    MatrixBuffer<double> storage;
    const MatrixView<const double> table = is_small ? measure_pairs(candidates_, storage) : MatrixView<const double>{};
    if (is_small && table.rows() == 0) return;
    const Field all{weights_, std::vector<double>(weights_.size(), HUGE_VAL)};
    std::vector<Index> sets;
    for (Index set = 0; set < choices.sets; ++set) {
      const std::uint64_t seed = set == 0 ? seed_ : random_bits(~seed_, set);
      std::vector<Index> chosen = is_small ? one_by_one(table, all, k, width, seed) : in_batches(k, seed);
      chosen.resize(k, chosen.front());
      sets.insert(sets.end(), chosen.begin(), chosen.end());
    }
    gather(sets, centers);
  }

 private:
  static constexpr Index most_in_table = 1536;  ///< rows whose distances from each other the host takes at once
  static constexpr Index least_batches = 8;
  static constexpr Index trials_per_center = 7;     ///< in a batch
  static constexpr Index finalists_per_center = 3;  ///< two would raise the inertia by 1%
  static constexpr Index finalists_per_step = 8;
  static constexpr Index most_in_batch = most_in_table / finalists_per_center;

  /// A batch draws many trials, and finalists among those by what they gain. It then chooses among the finalists one
  /// by one, so that a crowd's gain counts whole, however many of them share it.
  std::vector<Index> in_batches(Index k, std::uint64_t seed) const {
    const Index batch = std::min(divide_up(k, least_batches), most_in_batch);
    const Points mine{share_of(candidates_)};
    Nearest<S> to_centers{level_, mine};
    Nearest<S> to_trials{level_, mine};
    Nearest<S> to_finalists{level_, mine};
    std::vector<Index> chosen = draw(weights_, std::vector<double>(weights_.size(), 1), 1, random_bits(seed, 0));
    while (std::ssize(chosen) < k && !must_stop(level_)) {
      to_centers.meet(gathered({chosen.begin() + to_centers.count(), chosen.end()}).view());
      const std::vector<double> before = of_all(to_centers.squares());
      const Index number = 3 * to_centers.count();
      const std::vector<Index> trials = draw(weights_, before, trials_per_center * batch, random_bits(seed, number));
      if (trials.empty()) break;

      const Field of_trials = field_of(trials, before, to_trials);
      std::vector<double> weights(weights_.size());
      for (std::size_t t = 0; t < trials.size(); ++t) weights[trials[t]] = of_trials.weights[t];
      const std::vector<Index> finalists =
          draw(weights, before, finalists_per_center * batch, random_bits(seed, number + 1));
      if (finalists.empty()) break;

      Field field = field_of(finalists, before, to_finalists);
      MatrixBuffer<double> storage;
      const MatrixView<const double> table = measure_pairs(gathered(finalists).view(), storage);
      if (table.rows() == 0) break;
      const std::vector<Index> winners = one_by_one(table, std::move(field), std::min(batch, k - std::ssize(chosen)),
                                                    finalists_per_step, random_bits(seed, number + 2));
      if (winners.empty()) break;
      for (const Index winner : winners) chosen.push_back(finalists[winner]);
    }
    return chosen;
  }

  /// Labels the candidates by the trials, as a round of k-means would. A trial's weight × squared distance is then what
  /// its own candidates would gain.
  Field field_of(const std::vector<Index>& trials, const std::vector<double>& before, Nearest<S>& nearest) const {
    nearest.forget();
    nearest.meet(gathered(trials).view());
    const std::vector<Label> owners = of_all(nearest.owners());
    const std::vector<double> after = of_all(nearest.squares());
    Field field{std::vector<double>(trials.size()), {}};
    for (const Index trial : trials) field.before.push_back(before[trial]);
    for (std::size_t i = 0; i < owners.size(); ++i) {
      if (after[i] < before[i]) field.weights[owners[i]] += weights_[i] * (before[i] - after[i]);
      field.least_gain += weights_[i] * std::min(before[i], after[i]);
    }
    for (std::size_t t = 0; t < trials.size(); ++t) field.weights[t] /= field.before[t];
    field.least_gain /= static_cast<double>(owners.size());
    return field;
  }

  /// Up to `count` different candidates, by weight × factor.
  std::vector<Index> draw(const std::vector<double>& weights, const std::vector<double>& factors, Index count,
                          std::uint64_t seed) const {
    const Index all = candidates_.rows();
    const Priority priority{{0, all}, RowWeights{weights.data()}, seed, factors.data()};
    Ranking entries;
    for (Index i = 0; i < all; ++i) {
      if (weights[i] > 0) entries.push_back({priority(i), i});
    }
    return indices_of(highest({entries.data(), std::ssize(entries)}, count));
  }

  /// The squared distances between rows that all ranks have, as `peek` gives them. None once `must_stop`.
  MatrixView<const double> measure_pairs(MatrixView<const double> rows, MatrixBuffer<double>& storage) const {
    const Index count = rows.rows();
    storage = {level_, count, count, Allocation::scratch};
    const MatrixView<double> table = storage.view();
    const Rows<double> mine = share_of(rows);
    if constexpr (S == Space::device) {
      const MeasurePair measure{{rows, table}, {mine.shard_index, mine.size()}};
      for_each(level_, measure.calls(), measure);
    } else {
      const Index steps = count * rows.columns();
      detail::sum_in_time(level_.local(), MeasurePairs{}, mine, steps, PairTable{rows, table});
    }
    if (must_stop(level_)) return {};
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
