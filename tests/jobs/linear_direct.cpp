#include <cmath>

#include "linear_support.hpp"

using namespace metamr;

namespace {

double error_against(const LinearFit& fit, const std::vector<double>& expected) {
  return test::relative_error(test::parameters(fit.model), expected);
}

}  // namespace

TEST_CASE("identical columns share the weight") {
  const LinearFit fit = test::fit<double>({4, 2, {1, 1, 2, 2, 3, 3, 4, 4}, {3, 5, 7, 9}});
  CHECK(error_against(fit, {1, 1, 1}) < 1e-8);
  CHECK(fit.rank == 1);
  CHECK_THAT(fit.r2, test::WithinRel(1.0, 1e-12));
}

TEST_CASE("the least norm is that of the weights as given, not of scaled ones") {
  // The second column is twice the first, and the tiny third is independent.
  const LinearFit fit = test::fit<double>({4, 3, {1, 2, 1e-9, 2, 4, 0, 3, 6, 0, 4, 8, 0}, {7, 11, 16, 21}});
  CHECK(fit.rank == 2);
  CHECK_THAT(fit.model.coefficients[0], test::WithinRel(1.0, 1e-8));
  CHECK_THAT(fit.model.coefficients[1], test::WithinRel(2.0, 1e-8));
  CHECK_THAT(fit.model.coefficients[2], test::WithinRel(1e9, 1e-8));
}

TEST_CASE("a constant column gets no weight") {
  const LinearFit alone = test::fit<double>({3, 2, {0.1, 1, 0.1, 2, 0.1, 3}, {3, 5, 7}});
  CHECK(alone.model.coefficients[0] == 0);
  CHECK(error_against(alone, {0, 2, 1}) < 1e-8);
  CHECK(alone.rank == 1);

  const LinearFit with_twins = test::fit<double>({3, 3, {1, 0.1, 1, 2, 0.1, 2, 3, 0.1, 3}, {3, 5, 7}});
  CHECK(error_against(with_twins, {1, 0, 1, 1}) < 1e-8);
  CHECK(with_twins.rank == 1);

  const LinearFit one_row = test::fit<double>({1, 2, {4, 5}, {6}});
  CHECK(test::parameters(one_row.model) == std::vector<double>{0, 0, 6});
  CHECK(one_row.rank == 0);
  CHECK(one_row.r2 == 1);

  CHECK(error_against(test::fit<double>({3, 2, {0.1, 1, 0.1, 2, 0.1, 3}, {3, 5, 7}}, {.intercept = false}),
                      {10, 2, 0}) < 1e-8);
}

TEST_CASE("more columns than rows give the shortest exact fit") {
  const LinearFit fit = test::fit<double>({2, 3, {1, 0, 0, 2, 2, 2}, {1, 10}});
  CHECK(error_against(fit, {1, 2, 2, 0}) < 1e-8);
  CHECK(fit.rank == 1);
  const LinearFit through_origin = test::fit<double>({2, 3, {1, 1, 0, 0, 1, 1}, {3, 3}}, {.intercept = false});
  CHECK(error_against(through_origin, {1, 2, 1, 0}) < 1e-8);
  CHECK(through_origin.rank == 2);
}

TEST_CASE("columns that differ only by f32 rounding count as one") {
  auto table = test::Table<float>::random(5000, 2);
  for (Index i = 0; i < table.rows; ++i) {
    table.y[i] = 10 * table.at(i, 0);
    table.at(i, 1) = 3 * table.at(i, 0);
  }
  const LinearFit fit = test::fit(table);
  CHECK(fit.rank == 1);
  CHECK(error_against(fit, {1, 3, 0}) < 1e-6);
}

TEST_CASE("a rounded f32 sum of large columns does not disturb a small one") {
  auto table = test::Table<float>::random(2000, 4);
  for (Index i = 0; i < table.rows; ++i) {
    table.at(i, 0) = 5e5F + 4e5F * table.at(i, 0);
    table.at(i, 1) = 5e5F + 4e5F * table.at(i, 1);
    table.at(i, 2) = table.at(i, 0) + table.at(i, 1);
    table.at(i, 3) = 3e-4F + 2e-4F * table.at(i, 3);
    table.y[i] = 3e-6F * table.at(i, 0) + 1e4F * table.at(i, 3);
  }
  const LinearFit fit = test::fit(table);
  CHECK(fit.rank == 3);
  const std::vector<double> shortest{2e-6, -1e-6, 1e-6, 1e4};
  for (Index j = 0; j < 4; ++j) CHECK_THAT(fit.model.coefficients[j], test::WithinRel(shortest[j], 1e-6));
}

TEMPLATE_TEST_CASE("the direct solver is right at every width, on both routes", "", float, double) {
  for (const Index columns : {1, 14, 31, 62, 63, 94, 95, 200, 400}) {
    CAPTURE(columns);
    auto table = test::awkward_table<TestType>(2 * columns + 300, columns, 1);
    for (Index i = 0; i < table.rows; ++i) table.weights.push_back(static_cast<TestType>(i % 4));
    const std::vector<double> expected = test::reference_fit(table, 0, 0, true);
    const LinearFit fit = test::fit(table);
    CHECK(error_against(fit, expected) < 1e-9);
    CHECK(fit.rank == columns);

    // A copy of the first column sends it to QR.
    auto twin = table;
    twin.x.clear();
    for (Index i = 0; i < table.rows * columns; ++i) twin.x.insert(twin.x.end(), i % columns == 0 ? 2 : 1, table.x[i]);
    ++twin.columns;
    std::vector<double> halved = expected;
    halved.insert(halved.begin(), halved[0] /= 2);
    const LinearFit twin_fit = test::fit(twin);
    CHECK(error_against(twin_fit, halved) < 1e-9);
    CHECK(twin_fit.rank == columns);
    CHECK_THAT(twin_fit.r2, test::WithinRel(fit.r2, 1e-10));
    CHECK(error_against(test::fit(twin, {.l2 = 0.3}), test::reference_fit(twin, 0, 0.3, true)) < 1e-9);
  }
}

TEST_CASE("a matrix beyond the memory is refused with a remedy") {
  const auto wide = test::Table<float>{1, 4'000'000, std::vector<float>(4'000'000), {1}}.spread();
  CHECK_THROWS_WITH(fit_linear(test::cluster(), wide), test::contains("use the gd solver"));
}

TEST_CASE("a far outlier without weight changes nothing") {
  auto table = test::awkward_table<double>(40, 2, 1);
  table.weights.assign(40, 1);
  table.weights[0] = 0;
  const std::vector<double> expected = test::reference_fit(table, 0, 0, true);
  table.at(0, 1) = 1e15;
  CHECK(error_against(test::fit(table), expected) < 1e-10);
}
