#include <numbers>

#include "checkpoints/folder.hpp"
#include "jobs/kmeans_support.hpp"
#include "jobs/three_groups.hpp"
#include "metamr/data/tensor_file.hpp"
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

/// Rows × k × columns is enough for a fit with k = 8 to start in floats.
Table<float> many_floats(double spread) { return blobs_of<float>(8192, 16, 8, spread); }

Table<double> in_doubles(const Table<float>& table) {
  return {table.rows, table.columns, {table.x.begin(), table.x.end()}};
}

/// Also tells which loops the fit had, by their marks in its checkpoint.
template <class Options, class T>
auto fit_and_loops(const Table<T>& table, Options options) {
  const Folder folder;
  options.checkpoint = folder.resuming();
  const auto fit = [&] {
    if constexpr (std::is_same_v<Options, FuzzyOptions>) {
      return fit_fuzzy(cluster(), table.spread(), options);
    } else {
      return fit_mixture(cluster(), table.spread(), options);
    }
  }();
  std::string loops;
  for (const auto& [name, tensor] : load_tensors(cluster(), folder.path()).tensors) {
    for (const char* const mark : {"in_floats", "unmeasured", "origins", "/rounds"}) {
      if (name.ends_with(mark)) loops += name + ' ';
    }
  }
  return std::pair{fit, loops};
}

TEST_CASE("a large fit starts in floats, and ends where one in doubles does") {
  Table<float> table = many_floats(1);
  const float shift = GENERATE(0.0F, 1000.0F);
  for (float& value : table.x) value += shift;
  const auto check = [&](auto options, const std::string& loops_in_floats, const std::string& loops_in_doubles) {
    const auto [expected, exact_loops] = fit_and_loops(in_doubles(table), options);
    CHECK(exact_loops == loops_in_doubles);
    Index reported = 0;
    options.loop.on_round = [&](RoundEnd& end) { CHECK(end.number == ++reported); };
    const auto [fit, loops] = fit_and_loops(table, options);
    CHECK(loops == loops_in_floats);
    CHECK(fit.report.converged());
    CHECK(fit.report.rounds == reported);
    CHECK(fit.report.rounds <= expected.report.rounds + 3);
    CHECK_THAT(fit.objective, WithinRel(expected.objective, 1e-9));
  };
  check(MixtureOptions{.init = KMeansInit::random, .loop = {.tolerance = 1e-10}}, "continued1/rounds in_floats ", "");
  const bool is_tight = shift == 0;  // at a fuzziness of 2, centres settle quickly only in tight groups
  if (is_tight) table = many_floats(0.4);
  check(FuzzyOptions{.fuzziness = is_tight ? 2 : 1.3, .init = KMeansInit::first},
        "continued1/rounds continued1/unmeasured continued2/rounds in_floats ", "continued1/rounds unmeasured ");
}

TEST_CASE("a large fit does without floats, and without one origin, where they would blur a cluster") {
  Table<float> table = many_floats(0.3);
  for (Index i = 0; i < table.rows; i += 8) table.at(i, 0) = 1e15F;
  const auto check = [&](const auto& options, const std::string& expected_loops) {
    const auto [fit, loops] = fit_and_loops(table, options);
    CHECK(loops == expected_loops);
    CHECK(fit.report.converged());
    CHECK(fit.model.centers[0] == 1e15F);
    double mean = 0;
    for (Index i = 1; i < table.rows; i += 8) mean += table.at(i, 0) / 1024.0;
    CHECK_THAT(fit.model.centers[16], WithinAbs(mean, 1e-9));
  };
  check(MixtureOptions{.init = KMeansInit::first}, "");
  check(FuzzyOptions{.fuzziness = 1.05, .init = KMeansInit::first}, "origins ");
}

TEST_CASE("a mixture leaves floats once a component has grown narrow, whatever the tolerance") {
  // The first component starts with some of the second's rows, and sheds them.
  Table<float> table = many_floats(0.3);
  for (Index i = 0; i < table.rows; i += 8) {
    table.at(i, 0) = i % 16 == 0 ? 1.0F + 0x1p-9F : 1.0F - 0x1p-9F;
    table.at(i + 1, 0) = 2.5F - static_cast<float>(i % 88) / 64;
    std::copy_n(&table.at(i, 1), 15, &table.at(i + 1, 1));
  }
  const MixtureOptions options{
      .init = KMeansInit::first, .variance_floor = 1e-9, .loop = {.rounds = 30, .tolerance = -1}};
  const auto [fit, loops] = fit_and_loops(table, options);
  CHECK(loops == "continued1/rounds in_floats ");
  CHECK_THAT(fit.model.covariances[0], WithinRel(0x1p-18 + 1e-9, 1e-7));
}

TEST_CASE("a component of two rows does not keep a mixture from floats, and gets its variance in doubles") {
  Table<float> table = many_floats(0.3);
  for (Index i = 8; i < table.rows; i += 8) std::copy_n(&table.at(i + 1, 0), 16, &table.at(i, 0));
  table.at(0, 0) = 100;
  std::copy_n(&table.at(0, 0), 16, &table.at(8, 0));
  table.at(8, 0) += 0x1p-5F;
  const auto [fit, loops] = fit_and_loops(table, MixtureOptions{.init = KMeansInit::first, .variance_floor = 1e-4});
  CHECK(loops == "continued1/rounds in_floats ");
  CHECK(fit.report.converged());
  CHECK_THAT(fit.model.covariances[0], WithinRel(0x1p-12 + 1e-4, 1e-9));
}

TEST_CASE("a fit that is out of time as its rounds in floats end begins none in doubles, until it is resumed") {
  const auto data = many_floats(0.3).spread();
  MixtureOptions options{.init = KMeansInit::first};
  const MixtureFit unbroken = fit_mixture(cluster(), data, options);
  const Folder folder;
  options.checkpoint = folder.resuming();
  options.loop.seconds = 0;
  MixtureFit fit;
  for (Index run = 0; run <= unbroken.report.rounds && !fit.report.converged(); ++run) {
    const Index before = fit.report.rounds;
    fit = fit_mixture(cluster(), data, options);
    CHECK(fit.report.rounds <= before + 1);
  }
  CHECK(fit.report.converged());
  CHECK(fit.model.centers == unbroken.model.centers);
}

/// The weighted covariance of every third row from `first` on, and the mean of their log-densities under it.
std::pair<Numbers, double> group_covariance(const Table<float>& table, Index first, double floor) {
  const Index d = table.columns;
  Numbers mean(d), covariance(d * d);
  double weight = 0;
  for (Index i = first; i < table.rows; i += 3) weight += table.weight(i);
  for (Index i = first; i < table.rows; i += 3) {
    for (Index a = 0; a < d; ++a) mean[a] += table.weight(i) / weight * table.at(i, a);
  }
  for (Index i = first; i < table.rows; i += 3) {
    for (Index cell = 0; cell < d * d; ++cell) {
      covariance[cell] += table.weight(i) / weight * (table.at(i, cell / d) - mean[cell / d]) *
                          (table.at(i, cell % d) - mean[cell % d]);
    }
  }
  for (Index a = 0; a < d; ++a) covariance[a * (d + 1)] += floor;
  Numbers rest = covariance;  // whose pivots multiply to the determinant
  double log_density = 0;
  for (Index a = 0; a < d; ++a) {
    log_density -= (std::log(2 * std::numbers::pi * rest[a * (d + 1)]) + 1) / 2;
    for (Index cell = (a + 1) * d; cell < d * d; ++cell) {
      if (cell % d > a) rest[cell] -= rest[cell / d * d + a] * rest[a * d + cell % d] / rest[a * (d + 1)];
    }
  }
  return {covariance, log_density};
}

TEST_CASE("a full mixture of far groups has their covariances, at any width") {
  const Index d = GENERATE(9, 32, 75, 130);
  Table<float> table = blobs_of<float>(903, d, 3, 1);
  for (Index i = 0; i < table.rows; ++i) {
    for (Index c = d - 1; c > 0; --c) table.at(i, c) += table.at(i, c - 1) / 2 + static_cast<float>(i % 3 * 1000);
    table.weights.push_back(static_cast<float>(1 + i / 3 % 4));
  }
  const MixtureFit fit = fit_mixture(cluster(), table.spread(),
                                     {.k = 3,
                                      .covariance = Covariance::full,
                                      .init = KMeansInit::first,
                                      .variance_floor = 1e-14,
                                      .loop = {.rounds = 2}});
  double objective = -std::log(3);
  for (Index j = 0; j < 3; ++j) {
    const auto [covariance, log_density] = group_covariance(table, j, 1e-14);
    CHECK(relative_error(View{&fit.model.covariances[j * d * d], d * d}, covariance) < 1e-10);
    objective += log_density / 3;
  }
  CHECK_THAT(fit.objective, WithinRel(objective, 1e-10));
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
