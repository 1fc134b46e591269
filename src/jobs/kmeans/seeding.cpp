#include "jobs/kmeans/seeding.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "jobs/kmeans/draw_rows.hpp"
#include "jobs/kmeans/greedy_choice.hpp"
#include "jobs/kmeans/problem.hpp"
#include "jobs/model_support.hpp"
#include "jobs/rows_variant.hpp"

namespace metamr {
namespace kmeans {
namespace {

using detail::fail;

/// Whether a weight is 0, and the weight, or infinity for a negative one.
struct InspectWeight {
  RowWeights weights;

  METAMR_HD Tuple<Index, double> operator()(Index i) const {
    const double weight = weights[i];
    return {weight == 0 ? 1 : 0, weight >= 0 ? weight : HUGE_VAL};
  }
};

template <class T>
struct CopyOwnRows {
  MatrixView<const T> rows;
  const Index* positions;  ///< -1 for another rank's row
  double* to;

  METAMR_HD void operator()(Index cell) const {
    const Index position = positions[cell / rows.columns()];
    if (position >= 0) to[cell] = rows[position][cell % rows.columns()];
  }
};

/// k-means||. Each pass draws rows by weight × squared distance to the candidates so far. A candidate then stands
/// for the rows nearest to it.
template <Space S>
void seed_in_parallel(const LevelIn<S>& level, const Points& points, const WeightSummary& weights, std::uint64_t seed,
                      Choices choices, MatrixView<double> centers) {
  constexpr Index passes = 5;
  constexpr Index least_batch = 16;
  const Index batch = std::min(std::max(centers.rows() / choices.sets, least_batch), weights.positive);
  MatrixBuffer<double> storage{level, 1 + passes * batch, centers.columns(), Allocation::scratch};
  Nearest<S> nearest{level, points};
  for (Index pass = 0; pass <= passes; ++pass) {
    const bool is_first = pass == 0;
    const Priority priority{points.holding, points.weights, random_bits(seed, pass),
                            is_first ? nullptr : nearest.squares()};
    const std::vector<Index> drawn = indices_of(draw_ranking(level, priority, is_first ? 1 : batch));
    if (drawn.empty()) break;
    const MatrixView<double> fresh = storage.view().slice({nearest.count(), std::ssize(drawn)});
    fetch_rows(level, points, drawn, fresh.data());
    const double sum = nearest.meet(fresh);
    if (is_first && !std::isfinite(sum)) throw_bad_value(level, points);
    if (must_stop(level)) return;
  }
  GreedyChoice<S>{level, storage.view().slice({0, nearest.count()}), nearest.shares(weights),
                  random_bits(seed, passes + 1)}
      .choose(choices, centers);
}

}  // namespace

void fetch_rows(const Level& level, const Points& points, const std::vector<Index>& indices, double* to) {
  dispatch_points(level, points, [&]<class T>(const auto& on, const Rows<T>& rows) {
    const Index cells = std::ssize(indices) * rows.x.columns();
    std::vector<Index> positions = indices;
    for (Index& position : positions) position = rows.holding().position_of(position);
    Buffer<Index> wanted = upload(level, positions);
    Buffer<T> gathered{level, rows.streams() ? cells : 0, Allocation::scratch};
    MatrixView<const T> from = rows.x;
    if (rows.streams()) {
      gather_features(level, rows, wanted.view(), gathered.data());
      from = {gathered.data(), wanted.size(), rows.x.columns()};
      for (Index i = 0; i < wanted.size(); ++i) positions[i] = positions[i] < 0 ? -1 : i;
      wanted.assign(positions);
    }
    Accumulator found{on, VectorSum<double>{cells}};
    double* const table = found.totals().matrix().data();
    for_each(on, cells, CopyOwnRows<T>{from, wanted.data(), table});
    found.all_reduce();
    level.backend().copy(to, table, cells * Index{sizeof(double)});
  });
}

WeightSummary summarise_weights(const Level& level, const Points& points, Index all_rows) {
  const Index telling = points.weights.are_all_one() ? std::min<Index>(points.size(), 1) : points.size();
  const MapReduceJob job{InspectWeight{points.weights}, Several{Sum<Index>{}, Max<double>{}}};
  const auto found = dispatch(level, [&](const auto& on) { return job.run(on, Indices{{0, telling}}); });
  if (found[part<1>] == HUGE_VAL) throw_bad_value(level, points);
  return {.rows = all_rows, .positive = all_rows - found[part<0>], .largest = found[part<1>]};
}

WeightSummary Problem::check_input(Index all_rows, const KMeansOptions& options, std::vector<Setting>& settings) const {
  constexpr Index most_clusters = Index{1} << 28;  // a start's candidates, a few for each, must fit 32-bit labels too
  const Index k = options.k;
  if (options.restarts < 1) fail("a fit needs at least one start, not ", options.restarts);
  if (points.columns == 0) fail("there are no feature columns to cluster");
  if (k < 1 || k > most_clusters) fail("k must be from 1 to ", most_clusters, ", not ", k);
  const bool is_given = options.init == KMeansInit::given;
  if (!is_given && !options.centers.empty()) fail("centres are given, so init must be KMeansInit::given");
  if (is_given && std::ssize(options.centers) != k * points.columns) {
    fail("the given centres have ", options.centers.size(), " values, not ", k, " rows of ", points.columns);
  }
  if (!detail::all_finite(options.centers)) fail("a given centre is not finite");

  settings.push_back(Setting{"restarts", options.restarts}.if_absent(1));
  settings.insert(settings.end(),
                  {{"k", k}, {"init", options.init}, {"centers", options.centers}, {"seed", options.seed}});
  check_agreement(level, settings);
  const WeightSummary found = summarise_weights(level, points, all_rows);
  if (found.positive < k) {
    fail("cannot make ", k, k == 1 ? " cluster" : " clusters", " of ", found.positive,
         found.positive == 1 ? " row" : " rows", found.positive < all_rows ? " with a weight above 0" : "",
         "; lower k, or give more rows");
  }
  check_room(level, points, options);
  return found;
}

double Problem::estimate_seconds(const LastPass& last_pass) const {
  constexpr double least_steps = 0x1p27;
  const Index count = std::max(points.size() / 64, seeding.k);
  const double steps = static_cast<double>(points.size()) * static_cast<double>(seeding.k * steps_per_score);
  if (steps < least_steps || 8 * count > points.size()) return 0;
  const Level leaf = level.local();
  const Points few = points.visit([&](const auto& rows) { return Points{rows.slice({0, count})}; });
  std::vector<Index> leading(seeding.k);
  for (Index j = 0; j < seeding.k; ++j) leading[j] = few.holding.index_of(j);
  double least = HUGE_VAL;
  try {
    for (int run = 0; run < 2; ++run) {
      MatrixBuffer<double> centers{leaf, seeding.k, points.columns, Allocation::scratch};
      fetch_rows(leaf, few, leading, centers.view().data());
      least = std::min(least, last_pass(leaf, few, std::move(centers)));
    }
  } catch (const Error&) {  // the fit meets the same bad value, and names it on all ranks
    return 0;
  }
  return least * static_cast<double>(points.size()) / static_cast<double>(count);
}

MatrixBuffer<double> draw_centers(const Level& level, const Points& points, const WeightSummary& weights,
                                  const SeedingOptions& seeding, Index number, Choices choices) {
  const std::uint64_t seed = random_bits(seeding.seed, number);
  const bool first = seeding.init == KMeansInit::first;
  MatrixBuffer<double> centers{level, choices.sets * seeding.k, points.columns, Allocation::scratch};
  const auto take_rows = [&] {
    const Priority priority{points.holding, points.weights, seed, nullptr, first};
    const auto drawn = dispatch(level, [&](const auto& on) { return draw_ranking(on, priority, seeding.k); });
    fetch_rows(level, points, indices_of(drawn), centers.view().data());
  };
  if (seeding.init == KMeansInit::given) {
    centers.storage().assign(seeding.centers);
  } else if (seeding.init == KMeansInit::parallel) {
    dispatch(level, [&](const auto& on) { seed_in_parallel(on, points, weights, seed, choices, centers.view()); });
    if (must_stop(level)) take_rows();  // it may have given up
  } else if (first && weights.positive == weights.rows) {
    std::vector<Index> leading(seeding.k);
    std::iota(leading.begin(), leading.end(), 0);
    fetch_rows(level, points, leading, centers.view().data());
  } else {
    take_rows();
  }
  return centers;
}

}  // namespace kmeans

template <class T>
MatrixBuffer<double> seed_centers(const Level& level, const Dataset<T>& data, const SeedingOptions& options) {
  return level.together([&] {
    const kmeans::Points points{data.records(level)};
    const KMeansOptions fit{
        .k = options.k, .init = options.init, .centers = options.centers, .seed = options.seed, .skip = false};
    const std::vector<double> centers = kmeans::Problem{level, points, data.rows(), fit, {}, {}}.draw(0).to_vector();
    if (!detail::all_finite(centers)) kmeans::throw_bad_value(level, points);
    return MatrixBuffer<double>{level, options.k, data.columns(), centers};
  });
}

template MatrixBuffer<double> seed_centers(const Level&, const Dataset<float>&, const SeedingOptions&);
template MatrixBuffer<double> seed_centers(const Level&, const Dataset<double>&, const SeedingOptions&);

}  // namespace metamr
