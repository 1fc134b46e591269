#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <numeric>
#include <vector>

#include "jobs/bad_values.hpp"
#include "jobs/kmeans/draw_rows.hpp"
#include "jobs/kmeans/greedy_choice.hpp"
#include "jobs/kmeans/stages.hpp"

namespace metamr::kmeans {

/// Whether a weight is 0, and the weight, or infinity for a negative one.
struct InspectWeight {
  template <class T>
  METAMR_HD Tuple<Index, double> operator()(const Row<T>& row) const {
    return {row.weight == 0 ? 1 : 0, row.weight >= 0 ? row.weight : HUGE_VAL};
  }
};

template <Space S, class T>
Weights survey_weights(const LevelIn<S>& level, const Rows<T>& rows, Index all_rows) {
  const Index count = rows.weights != nullptr ? rows.size() : std::min<Index>(rows.size(), 1);
  const Rows<T> telling{.x = {nullptr, count, 0}, .y = {nullptr, count, 0}, .weights = rows.weights};
  const auto found = MapReduceJob{InspectWeight{}, Several{Sum<Index>{}, Max<double>{}}}.run(level, telling);
  if (found[part<1>] == HUGE_VAL) detail::explain_bad_sum(level, rows);
  return {.rows = all_rows, .positive = all_rows - found[part<0>], .largest = found[part<1>]};
}

/// The latest candidates, and for each row the nearest candidate so far.
struct Coverage {
  Labelling batch;  ///< without labels for the first candidate, which is alone
  Label batch_start;
  Label* owners;
  double* squares;
};

/// Into a Sum, which is finite if the rows are.
struct KeepNearer {
  METAMR_HD void operator()(auto& team, const auto& row, const Coverage& cover) const {
    const Index i = row.position;
    const bool first = cover.batch_start == 0;
    const Label label = first ? 0 : cover.batch.labels[i];
    const double distance = squared_distance(team, row.x, cover.batch.centers[label]);
    if (first) team.emit(row.weight * distance);
    team.once([&] {
      if (!first && distance >= cover.squares[i]) return;
      cover.owners[i] = cover.batch_start + label;
      cover.squares[i] = distance;
    });
  }
};

/// Gives a row's weight to its owner as a whole number, so that the sums are alike in any order.
template <class T>
struct WeighOwner {
  Rows<T> rows;
  const Label* owners;
  double largest_weight;
  double largest_units;

  METAMR_HD KeyValue<Index> operator()(Index i) const {
    const double weight = rows[i].weight;
    const auto units = static_cast<Index>(weight / largest_weight * largest_units);
    return {owners[i], weight > 0 && units == 0 ? 1 : units};
  }
};

/// k-means||. Each pass draws rows by weight × squared distance to the candidates so far. A candidate then stands
/// for the rows nearest to it.
template <Space S, class T>
void start_in_parallel(const LevelIn<S>& level, const Rows<T>& rows, const Weights& weights, std::uint64_t seed,
                       MatrixView<double> centers) {
  constexpr Index passes = 5;
  constexpr Index least_batch = 16;
  const Index columns = centers.columns();
  const Index batch = std::min(std::max(centers.rows(), least_batch), weights.positive);
  Buffer<double> storage{level, (1 + passes * batch) * columns, Allocation::scratch};
  Buffer<Label> owners{level, rows.size(), Allocation::scratch};
  Buffer<double> squares{level, rows.size(), Allocation::scratch};
  const std::unique_ptr<Assigner> assigner = assigner_for(level.local(), rows, {.clusters = batch});

  Index count = 0;
  for (Index pass = 0; pass <= passes; ++pass) {
    const Index wanted = pass == 0 ? 1 : batch;
    const Priority<T> priority{rows, random_bits(seed, pass), pass == 0 ? nullptr : squares.data()};
    std::vector<Index> drawn = draw_rows(level, priority, wanted);
    if (drawn.empty()) break;
    const Index distinct = std::ssize(drawn);
    drawn.resize(wanted, drawn.front());  // a repeat is never the nearest
    const MatrixView<double> fresh{storage.data() + count * columns, wanted, columns};
    fetch_rows(level, rows, drawn, fresh.data());
    if (pass > 0 && rows.size() > 0) assigner->assign(fresh, nullptr);
    const Coverage cover{{fresh, pass == 0 ? nullptr : assigner->labels().data()},
                         static_cast<Label>(count),
                         owners.data(),
                         squares.data()};
    if (!std::isfinite(MapReduceJob{KeepNearer{}, Sum<double>{}}.run(level, rows, cover).value())) {
      detail::explain_bad_sum(level, rows);
    }
    count += distinct;
  }

  constexpr int all_bits = 62;
  const int row_bits = all_bits - static_cast<int>(std::bit_width(static_cast<std::uint64_t>(weights.rows)));
  const WeighOwner<T> weigh{rows, owners.data(), weights.largest, std::ldexp(1.0, row_bits)};
  const auto units = MapReduceJob{weigh, KeyedSum<Index>{count}}.run(level, Indices{{0, rows.size()}});
  std::vector<double> shares(count);
  for (Index i = 0; i < count; ++i) shares[i] = std::ldexp(static_cast<double>(units.value()[i][0]), -all_bits);

  const Rows<double> candidates{.x = {storage.data(), count, columns}, .y = {nullptr, count, 0}};
  const auto chosen = choose_greedily(level, candidates.x, shares, centers.rows(), random_bits(seed, passes + 1));
  fetch_rows(level.local(), candidates, chosen, centers.data());
}

template <Space S, class T>
Buffer<double> choose_start(const LevelIn<S>& level, const Rows<T>& rows, const Weights& weights,
                            const KMeansOptions& options, std::uint64_t seed) {
  if (options.init == KMeansInit::given) return upload(level, options.centers);
  Buffer<double> centers{level, options.k * rows.x.columns(), Allocation::scratch};
  const bool first = options.init == KMeansInit::first;
  if (options.init == KMeansInit::parallel) {
    start_in_parallel(level, rows, weights, seed, {centers.data(), options.k, rows.x.columns()});
  } else if (first && weights.positive == weights.rows) {
    std::vector<Index> leading(options.k);
    std::iota(leading.begin(), leading.end(), 0);
    fetch_rows(level, rows, leading, centers.data());
  } else {
    const Priority<T> priority{.rows = rows, .seed = seed, .in_order = first};
    fetch_rows(level, rows, draw_rows(level, priority, options.k), centers.data());
  }
  return centers;
}

#define METAMR_KMEANS_SEEDING(S, T)                                                                             \
  template Weights survey_weights(const LevelIn<S>&, const Rows<T>&, Index);                                    \
  template Buffer<double> choose_start(const LevelIn<S>&, const Rows<T>&, const Weights&, const KMeansOptions&, \
                                       std::uint64_t)

}  // namespace metamr::kmeans
