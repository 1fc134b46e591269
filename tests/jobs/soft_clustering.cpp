#include <numbers>

#include "jobs/kmeans_support.hpp"
#include "jobs/three_groups.hpp"
#include "metamr/jobs/fuzzy_c_means.hpp"
#include "metamr/jobs/gaussian_mixture.hpp"

namespace test {
namespace {

using namespace metamr;

MixtureOptions mixture_of_three(Covariance covariance) {
  return {.k = 3,
          .covariance = covariance,
          .init = KMeansInit::first,
          .variance_floor = 1e-6,
          .loop = {.rounds = 25, .tolerance = -1}};
}

/// From the centres that k-means ends with, which give only one partition.
MixtureFit fit_from_k_means(const Dataset<double>& data, Covariance covariance) {
  MixtureOptions options = mixture_of_three(covariance);
  options.centers = fit_kmeans(cluster(), data, {.k = 3, .init = options.init, .loop = {.tolerance = 0}}).model.centers;
  options.init = KMeansInit::given;
  return fit_mixture(cluster(), data, options);
}

FuzzyOptions fuzzy_three(double fuzziness) {
  return {.k = 3, .fuzziness = fuzziness, .init = KMeansInit::first, .loop = {.rounds = 600, .tolerance = 1e-15}};
}

TEST_CASE("a diagonal mixture follows scikit-learn's from the same start") {
  const auto data = three_groups().spread();
  const MixtureFit fit = fit_from_k_means(data, Covariance::diagonal);
  CHECK_THAT(fit.objective, WithinRel(-4.370962242937, 1e-10));
  CHECK(score(cluster(), fit.model, data).objective == fit.objective);
  CHECK(relative_error(fit.model.weights, Numbers{0.4498631009638, 0.08261757515498, 0.4675193238812}) < 1e-9);
  CHECK(relative_error(last_of(fit.model.centers, 3), Numbers{-0.3294828565102, 0.1359376586336, 0.9068689417491}) <
        1e-9);
  CHECK(relative_error(last_of(fit.model.covariances, 3), Numbers{1.056663889808, 1.591321233785, 1.58117433139}) <
        1e-9);
  CHECK(relative_error(of_last_row(memberships(cluster(), fit.model, data), 3),
                       Numbers{0.0004175284143014, 0, 0.9995824715857}) < 1e-9);
  CHECK(all_labels(predict(cluster(), fit.model, data)).back() == 2);
}

TEST_CASE("a full mixture follows scikit-learn's from the same start") {
  const auto data = three_groups().spread();
  const MixtureFit fit = fit_from_k_means(data, Covariance::full);
  CHECK_THAT(fit.objective, WithinRel(-4.034301266035, 1e-10));
  CHECK(relative_error(fit.model.weights, Numbers{0.5366461738128, 0.2156164384804, 0.2477373877067}) < 1e-9);
  CHECK(relative_error(last_of(fit.model.centers, 3), Numbers{-0.4224535732816, -0.4179424733152, -0.06091882800931}) <
        1e-9);
  CHECK(relative_error(last_of(fit.model.covariances, 6),
                       Numbers{0.7665272186263, 1.291787489735, -0.1304608139171, -0.03921835780643, -0.1304608139171,
                               0.6234649024491}) < 1e-9);
  CHECK(relative_error(of_last_row(memberships(cluster(), fit.model, data), 3),
                       Numbers{0.001106214040035, 0.9981511623314, 0.0007426236285233}) < 1e-9);
  CHECK(all_labels(predict(cluster(), fit.model, data)).back() == 1);
}

TEST_CASE("fuzzy c-means ends where scikit-fuzzy does") {
  const auto data = three_groups().spread();
  const FuzzyFit fit = fit_fuzzy(cluster(), data, fuzzy_three(2));
  CHECK_THAT(fit.objective, WithinRel(361.6742688446, 1e-11));
  CHECK(relative_error(last_of(fit.model.centers, 3), Numbers{-0.938738571837, -0.4021991180084, 0.4852228918355}) <
        1e-5);
  CHECK(relative_error(of_last_row(memberships(cluster(), fit.model, data), 3),
                       Numbers{0.421008807489, 0.1840934441359, 0.3948977483751}) < 1e-5);
  CHECK(all_labels(predict(cluster(), fit.model, data)).back() == 0);
  CHECK_THAT(fit_fuzzy(cluster(), data, fuzzy_three(1.5)).objective, WithinRel(535.5796215396, 1e-11));
}

TEST_CASE("soft clusters are the same far from the origin, in float, and with weights for repeats") {
  const auto [repeated, weighted] = repeated_and_weighted(three_groups());
  const auto check_alike = [&, &repeated = repeated, &weighted = weighted](const auto& objective_on) {
    const double plain = objective_on(three_groups());
    CHECK_THAT(objective_on(three_groups(0, 1e7)), WithinRel(plain, 1e-8));
    CHECK_THAT(objective_on(three_groups<float>()), WithinRel(plain, 1e-6));
    CHECK_THAT(objective_on(weighted), WithinRel(objective_on(repeated), 1e-10));
  };
  for (const Covariance covariance : {Covariance::diagonal, Covariance::full}) {
    check_alike([&](const auto& table) {
      return fit_mixture(cluster(), table.spread(), mixture_of_three(covariance)).objective;
    });
  }
  FuzzyOptions options = fuzzy_three(2);
  options.loop.rounds = 10;
  check_alike([&](const auto& table) { return fit_fuzzy(cluster(), table.spread(), options).objective; });
}

TEST_CASE("a component on equal rows has the floor for its variance, and one without rows stays") {
  for (const Covariance covariance : {Covariance::diagonal, Covariance::full}) {
    const MixtureFit fit =
        fit_mixture(cluster(), points<double>({0, 0, 0, 1000}).spread(),
                    {.k = 3, .covariance = covariance, .init = KMeansInit::given, .centers = {1, 999, 1e9}});
    CHECK(fit.report.converged());
    CHECK(relative_error(fit.model.weights, Numbers{0.75, 0.25, 0}) < 1e-12);
    CHECK(relative_error(fit.model.centers, Numbers{0, 1000, 1e9}) < 1e-18);
    const double expected = 0.75 * std::log(0.75) + 0.25 * std::log(0.25) - std::log(2e-6 * std::numbers::pi) / 2;
    CHECK_THAT(fit.objective, WithinRel(expected, 1e-8));
  }
}

TEST_CASE("a narrow component far from its start has its true variance") {
  const auto data = points<double>({-0.25, 0.25, 1e9 - 0.25, 1e9 + 0.25}).spread();
  for (const Covariance covariance : {Covariance::diagonal, Covariance::full}) {
    const MixtureFit fit = fit_mixture(
        cluster(), data, {.k = 2, .covariance = covariance, .init = KMeansInit::given, .centers = {1e8 / 3, 7e8}});
    CHECK(fit.report.converged());
    CHECK(relative_error(fit.model.covariances, Numbers{0.062501, 0.062501}) < 1e-9);
  }
}

TEST_CASE("fuzzy centres that start on rows do not stop while their steps still grow") {
  const auto data = blobs_of(60, 2, 3, 0.2).spread();
  FuzzyOptions options{.k = 3, .fuzziness = 30, .init = KMeansInit::first};
  const double found = fit_fuzzy(cluster(), data, options).objective;
  options.loop = {.rounds = 300, .tolerance = -1};
  CHECK_THAT(found, WithinRel(fit_fuzzy(cluster(), data, options).objective, 1e-7));
}

TEST_CASE("seeded fuzzy centres miss the local minima beside their rows") {
  // By symmetry the best centres are the middles of the two squares. Each corner is a local minimum.
  const Table<double> squares{8, 2, {-1, -1, -1, 1, 1, -1, 1, 1, 999, -1, 999, 1, 1001, -1, 1001, 1}};
  for (const double fuzziness : {3.0, 30.0, 600.0}) {
    INFO("fuzziness " << fuzziness);
    const FuzzyModel best{.columns = 2, .fuzziness = fuzziness, .centers = {0, 0, 1000, 0}};
    const FuzzyFit fit = fit_fuzzy(cluster(), squares.spread(), {.k = 2, .fuzziness = fuzziness});
    CHECK(fit.report.converged());
    CHECK_THAT(fit.objective, WithinRel(score(cluster(), best, squares.spread()).objective, 1e-5));
  }
}

TEST_CASE("many clusters share a row as few do") {
  constexpr Index k = 150;
  const auto table = points(random_values<double>(40, 1));
  const FuzzyModel model{.columns = 1, .centers = random_values<double>(k, 2)};
  Numbers expected;
  double sum = 0;
  for (const double center : model.centers) sum += expected.emplace_back(std::pow(center - table.x.back(), -2));
  for (double& share : expected) share /= sum;
  CHECK(relative_error(of_last_row(memberships(cluster(), model, table.spread()), k), expected) < 1e-12);
  CHECK(all_labels(predict(cluster(), model, table.spread())).back() == nearest_center(table, 39, model.centers));
}

TEST_CASE("soft clustering names what is wrong") {
  auto table = three_groups();
  const MixtureModel model = fit_mixture(cluster(), table.spread(), {.k = 2, .loop = {.rounds = 1}}).model;
  CHECK_THROWS_WITH(fit_fuzzy(cluster(), table.spread(), {.fuzziness = 1}), contains("above 1"));
  CHECK_THROWS_WITH(fit_fuzzy(cluster(), table.spread(), {.k = 3, .fuzziness = 700}), contains("at most 419"));
  CHECK_THROWS_WITH(fit_mixture(cluster(), table.spread(), {.k = 301}), contains("cannot make 301 clusters"));
  CHECK_THROWS_WITH(fit_mixture(cluster(), table.spread(), {.variance_floor = 0}), contains("variance floor"));
  CHECK_THROWS_WITH(predict(cluster(), model, points<double>({1, 2}).spread()), contains("1 feature columns"));
  table.at(77, 2) = NAN;
  CHECK_THROWS_WITH(fit_mixture(cluster(), table.spread()), contains("row 77"));
  CHECK_THROWS_WITH(predict(cluster(), model, table.spread()), contains("row 77"));
}

}  // namespace
}  // namespace test
