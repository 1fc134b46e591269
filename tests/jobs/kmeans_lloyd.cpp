#include <array>
#include <cmath>
#include <limits>

#include "jobs/kmeans_support.hpp"

namespace test {
namespace {

using namespace metamr;

/// The second half of a plain round: means in long double, and then the rule for empty clusters.
template <class T>
Centers moved_centers(const Table<T>& table, const Labels& labels, Centers centers, bool refill = true) {
  const Index d = table.columns;
  const Index k = std::ssize(centers) / d;
  std::vector<long double> sums(k * d);
  std::vector<long double> weights(k);
  for (Index i = 0; i < table.rows; ++i) {
    weights[labels[i]] += table.weight(i);
    for (Index c = 0; c < d; ++c) sums[labels[i] * d + c] += static_cast<long double>(table.weight(i)) * table.at(i, c);
  }
  for (Index i = 0; i < k * d; ++i) {
    if (weights[i / d] > 0) centers[i] = static_cast<double>(sums[i] / weights[i / d]);
    if (weights[i / d] == 0 && !refill) centers[i] = NAN;
  }
  std::vector<Indexed<double>> offers(k, {0, -1});
  for (Index i = 0; i < table.rows; ++i) {
    const double square = table.weight(i) > 0 ? square_to(table, i, centers, labels[i]) : 0;
    if (square > offers[labels[i]].value) offers[labels[i]] = {square, i};
  }
  std::sort(offers.begin(), offers.end(), [](const auto& a, const auto& b) { return a.value > b.value; });
  for (Index j = 0, next = 0; refill && j < k && offers[next].index >= 0; ++j) {
    if (weights[j] == 0) std::copy_n(&table.x[offers[next++].index * d], d, &centers[j * d]);
  }
  return centers;
}

struct PlainFit {
  Centers centers;
  Labels labels;
};

/// Collective: rank 0 runs Lloyd's algorithm as a textbook has it.
template <class T>
PlainFit plain_lloyd(const Table<T>& table, const Centers& start, Index rounds) {
  PlainFit fit{start, Labels(table.rows)};
  for (Index round = 0; round <= rounds && cluster().rank() == 0; ++round) {
    if (round > 0) fit.centers = moved_centers(table, fit.labels, fit.centers);
    for (Index i = 0; i < table.rows; ++i) fit.labels[i] = nearest_center(table, i, fit.centers);
  }
  broadcast(cluster(), fit.centers);
  broadcast(cluster(), fit.labels);
  return fit;
}

struct Problem {
  Index rows;
  Index columns;
  Index k;
};

constexpr std::array<Problem, 9> problems{{{1, 1, 1},
                                           {97, 1, 7},
                                           {513, 2, 33},
                                           {1031, 7, 3},
                                           {3001, 20, 10},
                                           {700, 33, 65},
                                           {61, 1025, 2},
                                           {1201, 130, 70},
                                           {1500, 17, 259}}};

/// Overlapping blobs at a seeded scale and offset. Some get weights, 0 among them; `tied` puts them on a coarse grid.
template <class T>
Table<T> seeded_table(const Problem& problem, std::uint64_t seed, bool tied) {
  const double scale = std::array{1.0, 0x1p-40, 0x1p30}[random_bits(seed, 0) % 3];
  const double offset = std::array{0.0, 100.0, -3000.0}[random_bits(seed, 1) % 3];
  Table<T> table = blobs_of<T>(problem.rows, problem.columns, problem.k / 2 + 1, 1, seed);
  for (T& value : table.x) value = static_cast<T>(((tied ? std::round(value) : value) + offset) * scale);
  for (Index i = 0; i < table.rows && random_bits(seed, 2) % 2 == 0; ++i) {
    table.weights.push_back(i % 7 == 6 ? 0 : static_cast<T>(0.1 + 3 * random_uniform(seed + 1, i)));
  }
  return table;
}

template <class T>
Centers first_rows(const Table<T>& table, Index k) {
  return {table.x.begin(), table.x.begin() + k * table.columns};
}

TEMPLATE_TEST_CASE("a fit follows plain Lloyd, with the same bits whether it skips or not", "", float, double) {
  constexpr Index rounds = 8;
  std::uint64_t seed = sizeof(TestType) * 100;
  for (const Problem& problem : problems) {
    CAPTURE(problem.rows, problem.columns, problem.k, ++seed);
    const auto table = seeded_table<TestType>(problem, seed, false);
    KMeansOptions options = from_centers(first_rows(table, problem.k), table.columns, rounds);
    const KMeansFit fit = clustered(table, options);
    const PlainFit plain = plain_lloyd(table, options.centers, rounds);
    CHECK(all_labels(fit) == plain.labels);
    CHECK(relative_error(fit.model.centers, plain.centers) < 1e-13);
    check_belongs_together(table, fit);

    options.skip = false;
    const KMeansFit thorough = clustered(table, options);
    CHECK(thorough.model.centers == fit.model.centers);
    CHECK(thorough.labels.to_vector() == fit.labels.to_vector());
    CHECK(thorough.inertia == fit.inertia);
    CHECK(thorough.report.rounds == fit.report.rounds);
  }
}

// Rounding may settle a tie either way, so each round is checked from where the fit itself had got to.
TEMPLATE_TEST_CASE("on data full of ties, each round takes nearest centres and then their means", "", float, double) {
  std::uint64_t seed = sizeof(TestType) * 200;
  for (const Problem& problem : problems) {
    CAPTURE(problem.rows, problem.columns, problem.k, ++seed);
    const auto table = seeded_table<TestType>(problem, seed, true);
    const Centers start = first_rows(table, problem.k);
    Centers means;
    for (Index rounds = 0; rounds < 4; ++rounds) {
      const KMeansFit fit = clustered(table, from_centers(start, table.columns, rounds));
      check_belongs_together(table, fit);
      const Labels labels = all_labels(fit);
      if (rounds == 0) CHECK(labels == plain_lloyd(table, start, 0).labels);  // these ties are exact
      for (std::size_t i = 0; i < means.size(); ++i) means[i] = std::isnan(means[i]) ? fit.model.centers[i] : means[i];
      if (rounds > 0) CHECK(relative_error(fit.model.centers, means) < 1e-13);
      means = moved_centers(table, labels, fit.model.centers, false);
    }
  }
}

TEST_CASE("empty clusters take the farthest rows of different clusters", "[known]") {
  const auto table = points({0, 1, 5, 100, 101, 111, 200, 201, 203});
  CHECK(clustered(table, from_centers({-900, 0, 100, 900, 200}, 1, 1)).model.centers ==
        Centers{111, 2, 104, 5, 604.0 / 3});
  const KMeansFit from_one_spot = clustered(table, from_centers(Centers(9, 0)));
  CHECK(sorted(from_one_spot.model.centers) == table.x);
}

TEST_CASE("what leaves a cluster leaves no rounding error behind") {
  SECTION("a far row") {
    const KMeansFit fit = clustered(points({0.1, 0.2, 0.6, 1e15, 1.5e15}), from_centers({0, 2.5e15}));
    CHECK_THAT(fit.model.centers[0], WithinRel(0.3, 1e-15));
  }
  SECTION("a far row among many columns, which a GPU recounts another way") {
    constexpr Index columns = 40;
    const auto widen = [](const Centers& values) {
      Centers wide;
      for (const double value : values) wide.insert(wide.end(), columns, value);
      return wide;
    };
    const Table<double> table{.rows = 5, .columns = columns, .x = widen({0.1, 0.2, 0.6, 1e15, 1.5e15})};
    const KMeansFit fit = clustered(table, from_centers(widen({0, 2.5e15}), columns));
    CHECK_THAT(fit.model.centers[columns - 1], WithinRel(0.3, 1e-15));
    CHECK(fit.sizes == std::vector<Index>{3, 2});
  }
  SECTION("heavy rows") {
    // The outer centres land beside the heavy rows, and so take them from the first.
    const KMeansFit fit =
        clustered(points({0.1, 0.2, -4, 4, -4.5, 4.5}, {1, 1, 1e20, 1e20, 1, 1}), from_centers({0, -8.5, 8.5}));
    CHECK_THAT(fit.model.centers[0], WithinRel(0.15, 1e-15));
  }
}

TEST_CASE("a constant column of any size changes no cluster") {
  for (const Index columns : {3, 40}) {
    auto table = blobs_of(20000, columns, 3, 1);
    const auto fit_with = [&](double constant) {
      for (Index i = 0; i < table.rows; ++i) table.at(i, 1) = constant;
      return clustered(table, from_centers(first_rows(table, 4), columns, 10));
    };
    const KMeansFit near = fit_with(0);
    for (const double constant : {1700000000123.0, 1e30 / 3}) {
      const KMeansFit far = fit_with(constant);
      CHECK(far.model.centers[1] == constant);
      CHECK(far.sizes == near.sizes);
      CHECK_THAT(far.inertia, WithinRel(near.inertia, 1e-12));
    }
  }
}

TEST_CASE("ranks that differ in their seed or their centres all fail", "[known]") {
  if (cluster().ranks() == 1) return;
  const auto table = points({0, 1, 10, 11});
  const int odd = cluster().rank() % 2;
  CHECK_THROWS_WITH(clustered(table, {.k = 2, .seed = static_cast<std::uint64_t>(odd)}), contains("'seed' differs"));
  CHECK_THROWS_WITH(clustered(table, from_centers({0, 10.0 + odd})), contains("rank 1: 'centers' differs"));
}

TEST_CASE("each round reports the inertia of its labels about their means, even from a far start") {
  const auto table = blobs_of(400, 3, 4, 0.8);
  for (const double shift : {0.0, 1e9}) {
    KMeansOptions options = from_centers(first_rows(table, 3), 3, 6);
    for (double& value : options.centers) value += shift;
    std::vector<double> reported;
    options.loop.on_round = [&](const RoundEnd& end) { reported.push_back(end.objective); };
    clustered(table, options);
    REQUIRE(reported.size() == 6);
    for (Index round = 0; round < 6; ++round) {
      const PlainFit before = plain_lloyd(table, options.centers, round);
      const Centers means = moved_centers(table, before.labels, before.centers);
      double inertia = 0;
      for (Index i = 0; i < table.rows; ++i) inertia += square_to(table, i, means, before.labels[i]);
      CHECK_THAT(reported[round], WithinRel(inertia, 1e-10));
    }
  }
}

TEST_CASE("the tolerance is on the inertia's relative fall, and at 0 the last round changes no label") {
  const auto table = blobs_of(2000, 2, 1, 1);
  KMeansOptions options = from_centers(first_rows(table, 6), 2);
  std::vector<double> inertias;
  options.loop.on_round = [&](const RoundEnd& end) { inertias.push_back(end.objective); };
  const KMeansFit settled = clustered(table, options);
  const Index rounds = settled.report.rounds;
  CHECK(plain_lloyd(table, options.centers, rounds - 2).labels == all_labels(settled));
  CHECK(plain_lloyd(table, options.centers, rounds - 3).labels != all_labels(settled));

  constexpr double tolerance = 1e-2;
  const auto last_but_one =
      std::adjacent_find(inertias.begin(), inertias.end(), [](double a, double b) { return a - b <= tolerance * a; });
  options.loop = {.tolerance = tolerance};
  const KMeansFit early = clustered(table, options);
  CHECK(early.report.converged());
  CHECK(early.report.rounds == last_but_one - inertias.begin() + 2);
  CHECK(early.report.rounds < rounds);
  check_belongs_together(table, early);
}

TEST_CASE("borrowed rows may have gaps between them, and targets, which are not read") {
  auto table = blobs_of(90, 5, 3, 0.01);
  const std::vector<double> unread(90, NAN);
  const Extent mine = uneven_share(table.rows);
  const auto data =
      borrow<double>(cluster(), {.x = table.arrays(mine).x.slice_columns({1, 3}), .y = {unread.data(), mine.count, 1}});
  const KMeansFit fit = fit_kmeans(cluster(), data, {.k = 3});
  Table<double> packed{90, 3};
  for (Index i = 0; i < 270; ++i) packed.x.push_back(table.at(i / 3, 1 + i % 3));
  CHECK(fit.sizes == Sizes(3, 30));
  check_belongs_together(packed, fit);
}

TEST_CASE("options and weights that make no sense are errors on every rank") {
  const auto table = points({1, 2, 3});
  CHECK_THROWS_WITH(clustered(table, {.k = 0}), contains("k must be from 1"));
  CHECK_THROWS_WITH(clustered(table, {.k = 2, .restarts = 0}), contains("at least one start"));
  CHECK_THROWS_WITH(clustered(table, {.k = 2, .centers = {1, 2}}), contains("init must be KMeansInit::given"));
  CHECK_THROWS_WITH(clustered(table, {.k = 2, .init = KMeansInit::given, .centers = {1}}),
                    contains("have 1 values, not 2 rows of 1"));
  CHECK_THROWS_WITH(clustered(table, from_centers({1, NAN})), contains("a given centre is not finite"));
  CHECK_THROWS_WITH(clustered(Table<double>{0, 2}, {.k = 1}), contains("cannot make 1 cluster of 0 rows"));
  for (const double bad : {-0.5, std::numeric_limits<double>::infinity(), std::numeric_limits<double>::quiet_NaN()}) {
    CHECK_THROWS_WITH(clustered(points({1, 2, 3}, {1, 1, bad}), {.k = 1}),
                      contains("row 2 (counting from 0): the weight is negative or not finite"));
  }
}

}  // namespace
}  // namespace test
