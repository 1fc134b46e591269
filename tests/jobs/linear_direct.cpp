#include <cmath>

#include "linear_support.hpp"
#include "metamr/cpu/cpu.hpp"
#include "numbered_table.hpp"
#include "support/budget.hpp"
#include "support/passed_deadline.hpp"
#include "support/sparse_table.hpp"

using namespace metamr;

namespace {

double error_against(const LinearFit& fit, const std::vector<double>& expected) {
  return test::relative_error(test::parameters(fit.model), expected);
}

/// Weights that combine the centred rows, with targets to match: no other exact fit is as short.
template <class T>
std::vector<double> plant_shortest_fit(test::Table<T>& table, bool intercept) {
  std::vector<double> w(table.columns);
  for (Index j = 0; j < table.columns; ++j) w[j] = 2.0 * table.at(0, j) - table.at(1, j) - table.at(table.rows - 1, j);
  const double b = intercept ? 3 : 0;
  for (Index i = 0; i < table.rows; ++i) {
    double y = b;
    for (Index j = 0; j < table.columns; ++j) y += w[j] * table.at(i, j);
    table.y[i] = static_cast<T>(y);
  }
  w.push_back(b);
  return w;
}

/// Small whole numbers, whose products and sums are exact.
template <class T>
test::Table<T> whole_numbers(Index rows, Index columns) {
  auto table = test::Table<T>::random(rows, columns);
  for (T& value : table.x) value = std::round(4 * value);
  return table;
}

}  // namespace

TEST_CASE("identical columns share the weight", "[known]") {
  const LinearFit fit = test::fit<double>({4, 2, {1, 1, 2, 2, 3, 3, 4, 4}, {3, 5, 7, 9}});
  CHECK(error_against(fit, {1, 1, 1}) < 1e-8);
  CHECK(fit.rank == 1);
  CHECK_THAT(fit.r2, test::WithinRel(1.0, 1e-12));
}

TEST_CASE("the least norm is that of the weights as given, not of scaled ones", "[known]") {
  // The second column is twice the first, and the tiny third is independent.
  const LinearFit fit = test::fit<double>({4, 3, {1, 2, 1e-9, 2, 4, 0, 3, 6, 0, 4, 8, 0}, {7, 11, 16, 21}});
  CHECK(fit.rank == 2);
  CHECK_THAT(fit.model.coefficients[0], test::WithinRel(1.0, 1e-8));
  CHECK_THAT(fit.model.coefficients[1], test::WithinRel(2.0, 1e-8));
  CHECK_THAT(fit.model.coefficients[2], test::WithinRel(1e9, 1e-8));
}

TEST_CASE("twins of very unlike scales each share their weight") {
  const std::vector<double> scales{1e9, 1, 1e-9};
  auto table = whole_numbers<double>(40, 6);
  for (Index i = 0; i < table.rows; ++i) {
    table.y[i] = 2 * (table.at(i, 0) + table.at(i, 1) + table.at(i, 2));
    for (Index j = 0; j < 3; ++j) table.at(i, j + 3) = table.at(i, j) *= scales[j];
  }
  const LinearFit fit = test::fit(table);
  CHECK(fit.rank == 3);
  for (Index j = 0; j < 6; ++j) CHECK_THAT(fit.model.coefficients[j], test::WithinRel(1 / scales[j % 3], 1e-9));
}

TEST_CASE("a direct solve that is out of time fits the rows that it has reached") {
  auto table = test::Table<float>::random(12'000, 300);
  for (Index i = 0; i < table.rows; ++i) {
    table.at(i, 1) = table.at(i, 0);
    table.at(i, 2) = 0.1F;
    table.y[i] += 5 + 10 * table.at(i, 0);
  }
  const Cpu alone{{.threads = 1}};
  const LinearFit whole = test::fit(table);
  CHECK(whole.rank == 298);
  CHECK_THAT(whole.model.coefficients[1], test::WithinRel(whole.model.coefficients[0], 1e-9));
  const test::PassedDeadline deadline{test::cluster().rank() == 0};
  const LinearFit cut = test::fit(table);
  CHECK(cut.report.reason == StopReason::time_limit);
  CHECK_FALSE(cut.rank.has_value());
  CHECK(cut.model.coefficients[2] == 0);
  CHECK(cut.objective < 1.1 * whole.objective);
  if (test::cluster().rank() > 0) return;
  const LinearFit of_first_rows = fit_linear(alone, copy_of(alone, table.arrays({0, table.rows})));
  CHECK(of_first_rows.objective > 1.01 * whole.objective);
  CHECK(of_first_rows.objective < 1.1 * whole.objective);
}

TEST_CASE("a direct solve of a wide table that is out of time predicts the mean") {
  const auto table = test::Table<float>::random(600, 700);
  const test::PassedDeadline deadline{test::cluster().rank() == 0};
  CHECK(test::fit(test::Table<float>::random(60, 70)).report.converged());
  const LinearFit cut = test::fit(table);
  CHECK(cut.report.reason == StopReason::time_limit);
  CHECK_FALSE(cut.rank.has_value());
  CHECK(cut.model.coefficients == std::vector<double>(700));
  CHECK(std::abs(cut.r2) < 1e-6);
}

TEST_CASE("a constant column gets no weight", "[known]") {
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

TEST_CASE("more columns than rows give the shortest exact fit", "[known]") {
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
    if (columns == 400 && test::cluster().ranks() > 1) break;  // most of the time, which is the reference's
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

// Whole numbers keep the targets exact, and the error of a stable method is then about 1e-16 over the gap.
TEST_CASE("columns that are nearly alike, equal or constant get the digits that their conditioning leaves") {
  for (const Index columns : {12, 80}) {
    for (const int bits : {12, 22, 32}) {
      CAPTURE(columns, bits);
      auto table = whole_numbers<double>(700, columns);
      std::vector<double> expected(columns + 1, 1);
      expected[3] = -2;
      expected[6] = 0;
      for (Index i = 0; i < table.rows; ++i) {
        for (const Index j : {1, 3}) table.at(i, j) = table.at(i, j - 1) + std::ldexp(table.at(i, j), -bits);
        table.at(i, 5) = table.at(i, 4);
        table.at(i, 6) = 7;
        table.at(i, 9) = table.at(i, 8);
        table.y[i] = 1;
        for (Index j = 0; j < columns; ++j) table.y[i] += expected[j] * table.at(i, j);
      }
      const test::Budget streams{bits == 22 ? 2000 * columns : Index{1} << 40};
      const LinearFit fit = test::fit(table);
      CHECK(fit.rank == columns - 3);
      CHECK(error_against(fit, expected) < std::ldexp(1e-14, bits));
    }
  }
}

TEST_CASE("many f32 columns that are rounded multiples of others each count as one") {
  auto table = test::Table<float>::random(600, 60);
  std::vector<double> expected(61);
  for (Index i = 0; i < table.rows; ++i) {
    table.y[i] = 10 * table.at(i, 0) + table.at(i, 59);
    for (Index j = 1; j < 20; j += 2) table.at(i, j) = 3 * table.at(i, j - 1);
  }
  expected[0] = expected[59] = 1;
  expected[1] = 3;
  const LinearFit fit = test::fit(table);
  CHECK(fit.rank == 50);
  CHECK(error_against(fit, expected) < 1e-6);
}

TEST_CASE("equal columns share the weight where their squares nearly overflow or underflow") {
  for (const double scale : {1e-150, 1e150}) {
    auto table = whole_numbers<double>(50, 3);
    for (Index i = 0; i < table.rows; ++i) {
      table.y[i] = 2 * table.at(i, 0) + table.at(i, 2);
      table.at(i, 1) = table.at(i, 0) *= scale;
    }
    const LinearFit fit = test::fit(table);
    CHECK(fit.rank == 2);
    for (const Index j : {0, 1}) CHECK_THAT(fit.model.coefficients[j], test::WithinRel(1 / scale, 1e-9));
  }
}

TEST_CASE("a matrix beyond the memory is refused with a remedy") {
  const test::Table<float> one_row{1, 1'000'000, std::vector<float>(1'000'000), std::vector<float>(1'000'000)};
  CHECK_THROWS_WITH(test::fit(one_row), test::contains("use the gd solver"));

  constexpr Index many = 1'000'000;
  const LinearModel model{1, std::vector<double>(many), std::vector<double>(many)};
  CHECK_THROWS_WITH(predict(test::cluster(), model, test::Table<float>{many, 1, one_row.x, one_row.y}.spread()),
                    test::contains("take fewer rows at a time"));
}

TEMPLATE_TEST_CASE("twenty rows of 100,000 columns give the shortest exact fit", "[known]", float, double) {
  auto table = whole_numbers<TestType>(20, 100'000);
  const std::vector<double> expected = plant_shortest_fit(table, true);
  const LinearFit fit = test::fit(table);
  CHECK(error_against(fit, expected) < 1e-9);
  CHECK(fit.rank == 19);
  CHECK(test::same_on_all_ranks(fit.model.coefficients.back()));
}

TEST_CASE("the shortest fit is found with a few more or fewer rows than columns", "[known]") {
  for (const Index rows : {68, 69, 70, 71, 72}) {
    for (const bool intercept : {true, false}) {
      CAPTURE(rows, intercept);
      auto table = whole_numbers<double>(rows, 70);
      const std::vector<double> expected = plant_shortest_fit(table, intercept);
      const LinearFit fit = test::fit(table, {.intercept = intercept});
      CHECK(error_against(fit, expected) < 1e-9);
      CHECK(fit.rank == std::min<Index>(intercept ? rows - 1 : rows, 70));
    }
  }
}

TEMPLATE_TEST_CASE("a wide table has the fit of its rows repeated into a tall one", "[known]", float, double) {
  auto wide = test::awkward_table<TestType>(12, 30, 2);
  for (Index i = 0; i < wide.rows; ++i) {
    wide.weights.push_back(static_cast<TestType>(i % 4));
    wide.at(i, 3) = 7;
    wide.at(i, 4) = wide.at(i, 5);
    wide.at(i, 6) += 1000;
  }
  std::copy_n(&wide.at(1, 0), wide.columns, &wide.at(2, 0));  // with other targets
  auto tall = wide;
  for (int copy = 0; copy < 2; ++copy) {
    tall.rows += wide.rows;
    tall.x.insert(tall.x.end(), wide.x.begin(), wide.x.end());
    tall.y.insert(tall.y.end(), wide.y.begin(), wide.y.end());
    tall.weights.insert(tall.weights.end(), wide.weights.begin(), wide.weights.end());
  }
  const test::Budget streams{2 * wide.columns * Index{sizeof(TestType)}};
  for (const double l2 : {0.0, 0.3}) {
    for (const bool intercept : {true, false}) {
      CAPTURE(l2, intercept);
      const LinearFit fit = test::fit(wide, {.l2 = l2, .intercept = intercept});
      const LinearFit expected = test::fit(tall, {.l2 = l2, .intercept = intercept});
      CHECK(test::relative_error(fit.model.coefficients, expected.model.coefficients) < 1e-9);
      CHECK(test::relative_error(fit.model.intercept, expected.model.intercept) < 1e-9);
      CHECK_THAT(fit.objective, test::WithinRel(expected.objective, 1e-9));
      CHECK(fit.rank == (intercept ? 7 : 8));
      if (intercept) CHECK(fit.model.coefficients[3] == 0);
      if (l2 > 0) CHECK(error_against(fit, test::reference_fit(wide, 0, l2, intercept)) < 1e-9);
    }
  }
}

TEST_CASE("in a wide table, the rounding of large twins does not stand in for a tiny column") {
  constexpr double start = 1.7e9;
  const LinearFit fit = test::fit<double>(
      {3,
       4,
       {start + 1e7, start + 1e7, 1e-9, 0, start + 2e7, start + 2e7, 0, 0, start + 4e7, start + 4e7, 0, 0},
       {7, 4, 8}});
  CHECK(fit.rank == 2);
  CHECK_THAT(fit.model.coefficients[0], test::WithinRel(1e-7, 1e-9));
  CHECK_THAT(fit.model.coefficients[1], test::WithinRel(1e-7, 1e-9));
  CHECK_THAT(fit.model.coefficients[2], test::WithinRel(5e9, 1e-9));
}

TEMPLATE_TEST_CASE("a sentinel that columns share does not hide their other rows", "", float, double) {
  for (const Index missing : {1, 100}) {
    auto table = whole_numbers<TestType>(200, 3);
    for (Index i = 0; i < table.rows; ++i) {
      if (i < missing) table.at(i, 0) = table.at(i, 1) = static_cast<TestType>(999'999'999);
      table.y[i] = 2 * (table.at(i, 0) - table.at(i, 1)) + 3 * table.at(i, 2) + 1;
    }
    const LinearFit fit = test::fit(table);
    CHECK(fit.rank == 3);
    CHECK(error_against(fit, {2, -2, 3, 1}) < 1e-6);
  }
  auto wide = whole_numbers<TestType>(6, 9);
  std::fill_n(wide.x.begin(), wide.columns, static_cast<TestType>(999'999'999));
  CHECK(test::fit(wide).r2 > 1 - 1e-9);
}

TEST_CASE("an f32 column that varies in its last bit counts if the target follows it") {
  auto table = test::Table<float>::random(200, 2);
  for (Index i = 0; i < table.rows; ++i) table.at(i, 0) = 1e7F + static_cast<float>(i % 2);
  CHECK(test::fit(table).model.coefficients[0] == 0);
  for (Index i = 0; i < table.rows; ++i) table.y[i] = static_cast<float>(2 * (i % 2)) + table.at(i, 1);
  const LinearFit fit = test::fit(table);
  CHECK(fit.rank == 2);
  CHECK(error_against(fit, {2, 1, -2e7}) < 1e-6);
  CHECK_THAT(fit.model.coefficients[1], test::WithinRel(1.0, 1e-6));
}

TEMPLATE_TEST_CASE("sparse rows give the shortest exact fit, tall or wide, and also if they stream", "", float,
                   double) {
  const Index rows = GENERATE(12, 3000);
  const bool streams = GENERATE(false, true);
  auto table = whole_numbers<double>(rows, 30);
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < 29; ++j) table.at(i, j) = j < 3 ? i % 3 == j : (i + j) % 4 == 0 ? table.at(i, j) : 0;
    table.at(i, 29) += 10'000;
  }
  const std::vector<double> expected = plant_shortest_fit(table, true);
  const auto sparse = test::sparse_form<TestType>(table);
  const LinearFit fit = [&] {
    const test::Budget budget{streams ? 2048 : Index{1} << 30};
    return fit_linear(test::cluster(), sparse.spread());
  }();
  CHECK(fit.rank == test::fit(table).rank);
  CHECK(fit.rank < 30);
  CHECK(error_against(fit, expected) < 1e-6);
}

TEST_CASE("a sentinel that sparse f32 columns share does not hide their other rows") {
  auto table = whole_numbers<double>(200, 3);
  table.at(0, 0) = table.at(0, 1) = 1e9;
  for (Index i = 0; i < table.rows; ++i) table.y[i] = 2 * (table.at(i, 0) - table.at(i, 1)) + 3 * table.at(i, 2) + 1;
  const LinearFit fit = fit_linear(test::cluster(), test::sparse_form<float>(table).spread());
  CHECK(fit.rank == 3);
  CHECK(error_against(fit, {2, -2, 3, 1}) < 1e-6);
}

TEST_CASE("class numbers give the fit and score of their one-hot form, on every route") {
  struct Case {
    Index rows;
    Index columns;
    Index classes;
    bool has_twins;
  };
  for (const Case& shape :
       {Case{90, 4, 3, false}, {90, 4, 3, true}, {6, 9, 3, false}, {2100, 3, 300, false}, {400, 3, 300, true}}) {
    CAPTURE(shape.rows, shape.classes, shape.has_twins);
    auto table = test::Table<double>::random(shape.rows, shape.columns);
    table.y.assign(shape.rows * shape.classes, 0);
    for (Index i = 0; i < table.rows; ++i) {
      table.y[i * shape.classes + i * 7 % shape.classes] = 1;
      table.weights.push_back(0.1 * static_cast<double>(1 + i % 7));
      if (shape.has_twins) table.at(i, 1) = table.at(i, 0);
    }
    auto numbered = test::with_class_numbers(table);
    const Dataset<double> data = test::spread_classes(numbered, shape.classes);
    const LinearFit fit = fit_linear(test::cluster(), data, {.l2 = 0.1});
    const LinearFit one_hot = test::fit(table, {.l2 = 0.1});
    const Index last = shape.classes - 1;
    CHECK(test::relative_error(test::parameters(fit.model, last), test::reference_fit(table, last, 0.1, true)) < 1e-10);
    CHECK(test::relative_error(fit.model.coefficients, one_hot.model.coefficients) < 1e-10);
    CHECK_THAT(fit.r2, test::WithinRel(one_hot.r2, 1e-9));
    const LinearScore scored = score(test::cluster(), fit.model, data);
    CHECK_THAT(scored.r2, test::WithinRel(fit.r2, 1e-9));
    CHECK(scored.accuracy == score(test::cluster(), fit.model, table.spread()).accuracy);
    if (shape.rows < shape.columns) CHECK(score(test::cluster(), test::fit(table).model, data).accuracy == 1);

    numbered.y[5] = 0.5;
    CHECK_THROWS_WITH(fit_linear(test::cluster(), test::spread_classes(numbered, shape.classes)),
                      test::contains("row 5 (counting from 0): the target is no class"));
  }
}

TEST_CASE("a far outlier without weight changes nothing") {
  auto table = test::awkward_table<double>(40, 2, 1);
  table.weights.assign(40, 1);
  table.weights[0] = 0;
  const std::vector<double> expected = test::reference_fit(table, 0, 0, true);
  table.at(0, 1) = 1e15;
  CHECK(error_against(test::fit(table), expected) < 1e-10);
}
