// What the clustering jobs give with default options: good starts, and convergence only at an optimum.

#include <map>
#include <numbers>

#include "jobs/kmeans_support.hpp"
#include "jobs/three_groups.hpp"
#include "metamr/data/load.hpp"
#include "metamr/jobs/device_choice.hpp"
#include "metamr/jobs/fuzzy_c_means.hpp"
#include "metamr/jobs/gaussian_mixture.hpp"
#include "support/known_data.hpp"

namespace test {
namespace {

using namespace metamr;

constexpr std::uint64_t seeds = 10;

/// 21 rows from -1 to 1 around each centre.
Table<double> groups_around(const Numbers& centers) {
  Numbers values;
  for (const double center : centers) {
    for (int step = -10; step <= 10; ++step) values.push_back(center + step / 10.0);
  }
  return points(values);
}

Table<double> grid_of_groups() {
  Table<double> table{225, 2};
  for (int group = 0; group < 25; ++group) {
    for (int i = 0; i < 9; ++i) {
      for (const int value : {group / 5 * 10 + i / 3 - 1, group % 5 * 10 + i % 3 - 1}) table.x.push_back(value);
    }
  }
  return table;
}

double adjusted_rand_index(const Labels& found, const Labels& truth) {
  std::map<int, double> of_found;
  std::map<int, double> of_truth;
  std::map<std::pair<int, int>, double> of_both;
  double pairs_found = 0;
  double pairs_true = 0;
  double pairs_shared = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    pairs_found += of_found[found[i]]++;
    pairs_true += of_truth[truth[i]]++;
    pairs_shared += of_both[{found[i], truth[i]}]++;
  }
  const auto rows = static_cast<double>(found.size());
  const double by_chance = pairs_found * pairs_true / (rows * (rows - 1) / 2);
  return (pairs_shared - by_chance) / ((pairs_found + pairs_true) / 2 - by_chance);
}

TEST_CASE("a mixture parts groups that lie ten apart, beside a far group or a far row", "[defaults][known]") {
  const auto three = groups_around({0, 10, 100}).spread();
  Table<double> with_outlier = groups_around({0, 10, 20});
  with_outlier.x.push_back(1e4);
  ++with_outlier.rows;
  const auto check = [](const MixtureFit& fit, const Numbers& centers, double objective) {
    CHECK(fit.report.converged());
    CHECK(relative_error(sorted(fit.model.centers), centers) < 1e-12);
    CHECK_THAT(fit.objective, WithinRel(objective, 1e-8));
  };
  for (const Covariance covariance : {Covariance::diagonal, Covariance::full}) {
    for (std::uint64_t seed = 0; seed < seeds; ++seed) {
      check(fit_mixture(cluster(), three, {.k = 3, .covariance = covariance, .seed = seed}), {0, 10, 100}, -2.01589977);
    }
    for (const Numbers& given : {Numbers{0, 10, 100}, Numbers{1, 2, 3}, Numbers{5, 5, 5}}) {
      const MixtureOptions options{.k = 3, .covariance = covariance, .init = KMeansInit::given, .centers = given};
      check(fit_mixture(cluster(), three, options), {0, 10, 100}, -2.01589977);
    }
    // By hand, with the floor of 1e-6 for the far row's variance.
    check(fit_mixture(cluster(), with_outlier.spread(), {.k = 4, .covariance = covariance}), {0, 10, 20, 1e4},
          -1.97131091);
  }
}

TEST_CASE("a mixture starts with each cluster's own weight and variance", "[defaults]") {
  const auto data = points<double>({-1, 1, 97, 103, 97, 103, 97, 103}).spread();
  for (const Covariance covariance : {Covariance::diagonal, Covariance::full}) {
    const MixtureOptions options{
        .k = 2, .covariance = covariance, .init = KMeansInit::given, .centers = {0, 100}, .loop = {.rounds = 0}};
    const MixtureModel start = fit_mixture(cluster(), data, options).model;
    CHECK(relative_error(start.weights, Numbers{0.25, 0.75}) < 1e-15);
    CHECK(relative_error(start.covariances, Numbers{1.000001, 9.000001}) < 1e-15);
  }
}

TEST_CASE("a mixture that starts from a sample keeps small far groups, and passes over rows of no weight",
          "[defaults]") {
  constexpr Index rows = 30'000;
  Table<double> table = points(random_values<double>(rows, 1), Numbers(rows, 1));
  for (Index i = 0; i < rows; i += 2) table.x[i] += 10;
  for (Index i = 1; i < rows; i += 10) {
    table.x[i] = -1e12;
    table.weights[i] = 0;
  }
  for (const Index i : {4, 15'000, 29'998}) table.x[i] = 5000;
  table.x[20'000] = 1e9;
  const auto data = table.spread();
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    const Covariance covariance = seed % 2 == 0 ? Covariance::diagonal : Covariance::full;
    const MixtureModel start =
        fit_mixture(cluster(), data, {.k = 4, .covariance = covariance, .seed = seed, .loop = {.rounds = 0}}).model;
    CHECK(relative_error(sorted(start.weights), Numbers{1 / 27e3, 3 / 27e3, 12'000 / 27e3, 14'996 / 27e3}) < 1e-12);
  }
}

TEST_CASE("a mixture spends no component on the farthest rows of heavy tails", "[defaults]") {
  const Index rows = GENERATE(600, 6000);  // the start samples the latter
  Table<double> table{rows, 4};
  for (Index i = 0; i < rows * 4; ++i) table.x.push_back(std::tan(std::numbers::pi * (random_uniform(5, i) - 0.5)));
  const auto data = table.spread();
  for (const Covariance covariance : {Covariance::diagonal, Covariance::full}) {
    MixtureOptions options{.k = 3, .covariance = covariance, .loop = {.rounds = 10}};
    const double by_default = fit_mixture(cluster(), data, options).objective;
    options.init = KMeansInit::first;  // typical rows
    CHECK(by_default > fit_mixture(cluster(), data, options).objective - 0.5);
  }
}

TEST_CASE("a mixture of many wide groups finds them all from one partition", "[defaults]") {
  constexpr Index k = 24;
  constexpr Index d = 80;
  Table<float> table{100 * k, d};
  for (Index i = 0; i < table.rows * d; ++i) {
    table.x.push_back(static_cast<float>(random_uniform(1, i / d % k * d + i % d) + random_uniform(2, i)));
  }
  const MixtureModel start = fit_mixture(cluster(), table.spread(), {.k = k, .loop = {.rounds = 0}}).model;
  CHECK(relative_error(start.weights, Numbers(k, 1.0 / k)) < 1e-12);
}

TEST_CASE("a seed gives the same sample, and so the same start of a mixture, on any ranks", "[defaults][known]") {
  const auto table = Table<float>::random(5000, 2);
  const MixtureOptions options{.k = 3, .seed = 3, .loop = {.rounds = 0}};
  const MixtureModel start = fit_mixture(cluster(), table.spread(), options).model;
  if (cluster().rank() > 0) return;
  const Level alone = choose_leaf({.device = Device::cpu, .threads = 1});
  const MixtureModel expected = fit_mixture(alone, borrow(alone, table.arrays({0, table.rows})), options).model;
  CHECK(relative_error(start.centers, expected.centers) < 1e-10);
}

TEST_CASE("a mixture finds a grid of 25 groups at nine seeds in ten", "[defaults][known]") {
  const auto data = grid_of_groups().spread();
  int found = 0;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    found += std::fabs(fit_mixture(cluster(), data, {.k = 25, .seed = seed}).objective + 5.65128778) < 1e-8 ? 1 : 0;
  }
  CHECK(found >= 9);
}

TEST_CASE("a mixture tells the digits apart as well as scikit-learn's", "[defaults][public][once]") {
  const auto path = public_data("digits.csv");
  if (!path) return;
  const auto data = load<double>(cluster(), *path, {.has_targets = false, .ignore = {"digit"}});
  const Level host = choose_leaf({.device = Device::cpu, .threads = 1});
  const auto labelled = load<double>(host, *path, {.targets = {"digit"}});
  Labels digits;
  for (Index i = 0; i < labelled.rows(); ++i) digits.push_back(static_cast<int>(labelled.records(host).y[i][0]));
  Numbers agreements;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    const MixtureFit fit = fit_mixture(cluster(), data, {.k = 10, .seed = seed});
    CHECK(fit.report.converged());
    agreements.push_back(adjusted_rand_index(all_labels(predict(cluster(), fit.model, data)), digits));
  }
  agreements = sorted(agreements);
  CHECK((agreements[4] + agreements[5]) / 2 >= 0.47);
}

TEST_CASE("a full mixture fits columns that are multiples of each other, at any scale", "[defaults]") {
  Table<double> table{63, 2};
  for (const double value : groups_around({0, 10, 100}).x) table.x.insert(table.x.end(), {1e7 * value, 3e7 * value});
  const MixtureFit fit = fit_mixture(cluster(), table.spread(), {.k = 3, .covariance = Covariance::full});
  CHECK(fit.report.converged());
  CHECK(relative_error(sorted(fit.model.centers), Numbers{0, 0, 1e8, 3e8, 1e9, 3e9}) < 1e-12);
  CHECK_THAT(score(cluster(), fit.model, table.spread()).objective, WithinRel(fit.objective, 1e-12));
}

TEST_CASE("a fuzzy fit tells when its centres coincide", "[defaults][known]") {
  const FuzzyFit too_many = fit_fuzzy(cluster(), points<double>({0, 0, 7, 7}).spread(), {.k = 3});
  CHECK(too_many.report.converged());
  CHECK(too_many.distinct_centers == 2);
  CHECK(too_many.rows_lie_on_centers);
  CHECK(fit_fuzzy(cluster(), groups_around({0, 10, 1e9}).spread(), {.k = 3}).distinct_centers == 3);
}

TEST_CASE("the fuzzy centres of the digits coincide, unless the fuzziness is low", "[defaults][public]") {
  const auto path = public_data("digits.csv");
  if (!path) return;
  const auto digits = load<double>(cluster(), *path, {.has_targets = false, .ignore = {"digit"}});
  const FuzzyFit merged = fit_fuzzy(cluster(), digits, {.k = 10});
  CHECK(merged.distinct_centers == 1);
  CHECK(!merged.rows_lie_on_centers);
  CHECK(fit_fuzzy(cluster(), digits, {.k = 10, .fuzziness = 1.2}).distinct_centers == 10);
}

TEST_CASE("fuzzy centres leave the first rows, given rows and each other, as seeded ones do", "[defaults][known]") {
  const auto table = blobs_of(160, 8, 16, 0.1);
  const auto data = table.spread();
  const double seeded = fit_fuzzy(cluster(), data, {.k = 16, .fuzziness = 10}).objective;
  FuzzyOptions options{.k = 16, .fuzziness = 10, .init = KMeansInit::first};
  CHECK_THAT(fit_fuzzy(cluster(), data, options).objective, WithinRel(seeded, 1e-8));
  options.init = KMeansInit::given;
  options.centers = last_of(table.x, 16 * table.columns);
  CHECK_THAT(fit_fuzzy(cluster(), data, options).objective, WithinRel(seeded, 1e-8));

  const FuzzyFit parted =
      fit_fuzzy(cluster(), groups_around({0, 100}).spread(), {.k = 2, .init = KMeansInit::given, .centers = {3, 3}});
  CHECK(relative_error(sorted(parted.model.centers), Numbers{0, 100}) < 1e-6);
}

TEST_CASE("restarts keep the best of their fits", "[defaults]") {
  const auto data = grid_of_groups().spread();
  const auto check = [&](auto options, const auto& fit_to, double sign) {
    Numbers ends;
    options.init = KMeansInit::random;
    options.restarts = 4;
    options.loop.on_round = [&](const RoundEnd& end) {
      if (end.number == 1) ends.emplace_back();
      ends.back() = sign * end.objective;
    };
    const auto fit = fit_to(cluster(), data, options);
    REQUIRE(ends.size() == 4);
    CHECK(std::ranges::min(ends) < std::ranges::max(ends) - 1e-3);
    CHECK_THAT(sign * fit.objective, WithinRel(std::ranges::min(ends), 1e-7));
    CHECK(score(cluster(), fit.model, data).objective == fit.objective);
    options.restarts = 0;
    CHECK_THROWS_WITH(fit_to(cluster(), data, options), contains("at least one start"));
  };
  check(MixtureOptions{.k = 25}, fit_mixture<double>, -1);
  check(FuzzyOptions{.k = 25, .fuzziness = 1.3}, fit_fuzzy<double>, 1);
}

/// With default limits, the fit must end near where one of 600 rounds does. Its last centre is that of a far group.
/// Centres that start close together can pass each other where the ranks' timing decides the rounds, so order is free.
template <class Options, class Fit>
void check_settles(const Table<double>& table, const Centers& start, Options options, const Fit& fit_to, double error) {
  const auto data = table.spread();
  options.k = std::ssize(start);
  options.init = KMeansInit::given;
  options.centers = start;
  options.loop = {.rounds = 600, .tolerance = -1};
  const Centers settled = sorted(fit_to(cluster(), data, options).model.centers);
  for (const Sync& sync : {Sync{Bsp{}}, Sync{Fsp{.interval = 1e-9, .block_rows = 64}}, Sync{Async{.min_ready = 1}}}) {
    if (std::is_same_v<Options, KMeansOptions> && std::holds_alternative<Async>(sync)) continue;
    CAPTURE(sync.index());
    options.loop = {.sync = sync};
    const auto fit = fit_to(cluster(), data, options);
    CHECK(fit.report.converged());
    const Centers ended = sorted(fit.model.centers);
    for (std::size_t j = 0; j + 1 < start.size(); ++j) CHECK_THAT(ended[j], WithinAbs(settled[j], error));
  }
}

TEST_CASE("a wide or heavy group does not hide that the other clusters still move", "[defaults]") {
  Table<double> table = points<double>({1e12 - 1e7, 1e12 + 1e7});
  for (; table.rows < 202; ++table.rows) table.x.push_back(std::pow(static_cast<double>(table.rows) / 200, 2));
  check_settles(table, {0, 0.01, 0.02, 0.03, 1e12}, KMeansOptions{}, fit_kmeans<double>, 5e-3);
  check_settles(table, {0, 0.01, 0.02, 1e12}, FuzzyOptions{}, fit_fuzzy<double>, 1e-3);

  table.weights.assign(table.x.size(), 1);
  table.weights[0] = table.weights[1] = 1e11;
  for (const Covariance covariance : {Covariance::diagonal, Covariance::full}) {
    check_settles(table, {0.2, 0.7, 1e12}, MixtureOptions{.covariance = covariance}, fit_mixture<double>, 3e-3);
  }
}

TEST_CASE("rows too close for their squared distances are refused, where clusters would have to part them",
          "[defaults]") {
  const auto tiny = points<double>({1e-200, 2e-200, 8e-200, 9e-200}).spread();
  CHECK_THROWS_WITH(fit_kmeans(cluster(), tiny, {.k = 2}), contains("underflow"));
  CHECK_THROWS_WITH(fit_mixture(cluster(), tiny, {.k = 2}), contains("underflow"));
  CHECK_THROWS_WITH(fit_fuzzy(cluster(), tiny, {.k = 2}), contains("underflow"));
  CHECK(clustered(points<double>({0, 1e-200, 5, 5}), {.k = 2}).sizes == Sizes{2, 2});
}

TEST_CASE("tables that the memory cannot hold are refused before they are made", "[defaults]") {
  const auto wide = Table<double>::random(4, 400'000).spread();
  CHECK_THROWS_WITH(fit_mixture(cluster(), wide, {.k = 2, .covariance = Covariance::full}), contains("use diagonal"));
  const FuzzyModel model{.columns = 1, .centers = Numbers(2'000'000)};
  CHECK_THROWS_WITH(memberships(cluster(), model, points(Numbers(1'000'000)).spread()), contains("memberships"));
}

}  // namespace
}  // namespace test
