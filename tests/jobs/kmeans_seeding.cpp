#include <algorithm>
#include <numeric>

#include "jobs/kmeans_support.hpp"
#include "metamr/jobs/device_choice.hpp"

namespace test {
namespace {

using namespace metamr;

KMeansOptions start_only(Index k, KMeansInit init, std::uint64_t seed) {
  return {.k = k, .init = init, .seed = seed, .loop = {.rounds = 0}};
}

/// Local. On one thread of this rank alone.
template <class T>
KMeansFit clustered_alone(const Table<T>& table, const KMeansOptions& options) {
  const Level alone = choose_leaf({.device = Device::cpu, .threads = 1});
  return fit_kmeans(alone, borrow(alone, table.arrays({0, table.rows})), options);
}

TEMPLATE_TEST_CASE("a seed gives the same start on any ranks and threads, and another seed another", "[known]", float,
                   double) {
  auto weighted = blobs_of<TestType>(3000, 19, 12, 0.7);
  for (Index i = 0; i < weighted.rows; ++i) weighted.weights.push_back(static_cast<TestType>(i % 5) / 3);
  // The long table is drawn from in groups, whose bounds depend on the shards.
  for (const auto& [table, k] : {std::pair{weighted, 40}, std::pair{blobs_of<TestType>(150'000, 1, 3, 1), 5}}) {
    for (const KMeansInit init : {KMeansInit::parallel, KMeansInit::random}) {
      const Centers start = clustered(table, start_only(k, init, 7)).model.centers;
      if (cluster().rank() > 0) continue;
      CHECK(start == clustered_alone(table, start_only(k, init, 7)).model.centers);
      CHECK(start != clustered_alone(table, start_only(k, init, 8)).model.centers);
    }
  }
}

TEST_CASE("a start is k different rows") {
  std::vector<double> values(40);
  std::iota(values.begin(), values.end(), 0.5);
  for (const KMeansInit init : {KMeansInit::parallel, KMeansInit::random, KMeansInit::first}) {
    CHECK(sorted(clustered(points(values), start_only(40, init, 3)).model.centers) == values);
  }
  CHECK(clustered(points({5, 4, 3, 2, 1}), start_only(3, KMeansInit::first, 0)).model.centers == Centers{5, 4, 3});
  CHECK(clustered(points({5, 4, 3, 2, 1}, {0, 1, 0, 9, 5}), start_only(2, KMeansInit::first, 0)).model.centers ==
        Centers{4, 2});
}

TEST_CASE("random starts favour no position, but do favour weight") {
  constexpr Index rows = 600;
  std::vector<double> values(rows);
  std::iota(values.begin(), values.end(), 0);
  const auto drawn_from_first_half = [&](double their_weight) {
    std::vector<double> weights(rows, 1);
    std::fill_n(weights.begin(), rows / 2, their_weight);
    Index count = 0;
    for (std::uint64_t seed = 0; seed < 10; ++seed) {
      const Centers start = clustered(points(values, weights), start_only(40, KMeansInit::random, seed)).model.centers;
      count += std::count_if(start.begin(), start.end(), [&](double value) { return 2 * value < rows; });
    }
    return static_cast<double>(count);
  };
  CHECK_THAT(drawn_from_first_half(1), WithinAbs(200, 30));  // three standard deviations
  CHECK_THAT(drawn_from_first_half(3), WithinAbs(300, 26));
}

TEST_CASE("the default start puts a centre in every blob, where random rows do not") {
  constexpr Index blobs = 60;
  const auto table = blobs_of<float>(blobs * 30, 9, blobs, 0.02);
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    CHECK(clustered(table, start_only(blobs, KMeansInit::parallel, seed)).sizes == Sizes(blobs, 30));
    CHECK(clustered(table, start_only(blobs, KMeansInit::random, seed)).sizes != Sizes(blobs, 30));
  }
}

TEST_CASE("a start of many centres, chosen in batches, finds every blob at any scale and on any ranks") {
  constexpr Index blobs = 330;
  auto table = blobs_of<double>(blobs * 8, 5, blobs, 1e-4);
  for (Index i = 0; i < table.rows; ++i) table.at(i, 0) += i % blobs < 4 ? std::pow(100.0, i % blobs + 1) : 0;
  const KMeansOptions options = start_only(blobs, KMeansInit::parallel, 5);
  const KMeansFit fit = clustered(table, options);
  CHECK(fit.sizes == Sizes(blobs, 8));
  if (cluster().rank() == 0) CHECK(fit.model.centers == clustered_alone(table, options).model.centers);
}

TEST_CASE("on heavy tails, a start in batches is as good as one from a table", "[once]") {
  Table<double> table{2000, 2};
  const std::vector<double> noise = random_values<double>(3 * table.rows * table.columns, 1);
  for (auto i = noise.begin(); i != noise.end(); i += 3) table.x.push_back(std::exp(4 * (i[0] + i[1] + i[2])));
  const auto total_inertia = [&](Index k) {
    double total = 0;
    for (std::uint64_t seed = 0; seed < 8; ++seed) total += clustered(table, {.k = k, .seed = seed}).inertia;
    return total;
  };
  CHECK(total_inertia(308) < 1.01 * total_inertia(307));
}

TEST_CASE("a batch does not spend its centres on a far, tight crowd that has all of its trials") {
  constexpr Index blobs = 320;
  auto table = blobs_of<double>((blobs - 1) * 8, 5, blobs - 1, 1e-4);
  for (const double noise : random_values<double>(2000 * table.columns, 3)) table.x.push_back(1e3 + 1e-3 * noise);
  table.rows += 2000;
  for (std::uint64_t seed = 0; seed < 3; ++seed)
    CHECK(std::ranges::count(clustered(table, start_only(blobs, KMeansInit::parallel, seed)).sizes, 8) == blobs - 1);
}

TEST_CASE("a start of many centres takes each distinct row, if there are too few") {
  std::vector<double> values(4000);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i % 400);
  Centers start = sorted(clustered(points(values), start_only(800, KMeansInit::parallel, 1)).model.centers);
  start.erase(std::unique(start.begin(), start.end()), start.end());
  CHECK(start == Centers(values.begin(), values.begin() + 400));
}

TEST_CASE("the default start weighs a candidate by the rows that it stands for") {
  // Two crowds and some stray rows. Were all candidates to count alike, a stray would win a centre.
  std::vector<double> values{-40, -30, 50, 60};
  for (int i = 0; i < 4000; ++i) values.push_back(i % 2 * 20);
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    CHECK(sorted(clustered(points(values), start_only(2, KMeansInit::parallel, seed)).model.centers) == Centers{0, 20});
  }
}

TEST_CASE("more restarts never do worse, and the winner comes whole") {
  const auto table = blobs_of(300, 2, 10, 0.02);
  std::vector<double> inertias;
  for (const Index restarts : {1, 3, 8}) {
    const KMeansFit fit = clustered(table, {.k = 10, .init = KMeansInit::random, .restarts = restarts});
    check_belongs_together(table, fit);
    inertias.push_back(fit.inertia);
  }
  CHECK(std::is_sorted(inertias.rbegin(), inertias.rend()));
  CHECK(inertias.back() < inertias.front());
}

TEST_CASE("a callback's stop, on any rank, ends all restarts") {
  Index calls = 0;
  KMeansOptions options{.k = 4, .restarts = 5};
  options.loop.on_round = [&](RoundEnd& end) { end.stop = ++calls > 0 && cluster().rank() == cluster().ranks() - 1; };
  CHECK(clustered(blobs_of(200, 2, 1, 1), options).report.reason == StopReason::callback);
  CHECK(calls == 1);
}

}  // namespace
}  // namespace test
