#include <array>
#include <cmath>
#include <limits>

#include "linear_support.hpp"
#include "support/sparse_table.hpp"

using namespace metamr;

namespace {

constexpr std::array all_solvers{LinearSolver::direct, LinearSolver::gd, LinearSolver::sgd};

/// Two columns this far apart, and a target that depends on their difference.
template <class T>
test::Table<T> nearly_parallel(double gap) {
  auto table = test::Table<T>::random(500, 2);
  for (Index i = 0; i < table.rows; ++i) {
    table.y[i] = table.y[i] / 10 + table.at(i, 0) + table.at(i, 1);
    table.at(i, 1) = table.at(i, 0) + static_cast<T>(gap) * table.at(i, 1);
  }
  return table;
}

}  // namespace

TEMPLATE_TEST_CASE("the solvers agree with the normal equations under every option", "[known]", float, double) {
  struct Setting {
    Index targets;
    bool intercept;
    bool weighted;
    double l2;
  };
  for (const Setting setting :
       {Setting{1, true, false, 0}, {1, false, true, 0.5}, {3, true, true, 0.01}, {2, false, false, 0}}) {
    auto table = test::awkward_table<TestType>(240, setting.intercept ? 5 : 2, setting.targets);
    for (Index i = 0; setting.weighted && i < table.rows; ++i) table.weights.push_back(static_cast<TestType>(i % 3));
    for (const LinearSolver solver : all_solvers) {
      CAPTURE(setting.targets, setting.intercept, solver);
      const LinearFit fit = test::fit(
          table,
          {.solver = solver, .l2 = setting.l2, .intercept = setting.intercept, .batch = 30, .loop = {.tolerance = 0}});
      CHECK(fit.report.converged());
      CHECK(fit.rank.has_value() == (solver == LinearSolver::direct));
      CHECK(test::same_on_all_ranks(fit.model.coefficients[0]));
      for (Index t = 0; t < setting.targets; ++t) {
        const std::vector<double> expected = test::reference_fit(table, t, setting.l2, setting.intercept);
        CHECK(test::relative_error(test::parameters(fit.model, t), expected) < (sizeof(TestType) == 4 ? 1e-6 : 1e-8));
      }
      CHECK_THAT(score(test::cluster(), fit.model, table.spread()).r2, test::WithinRel(fit.r2, 1e-10));
    }
  }
}

TEST_CASE("gd needs few rounds, and reports a falling objective that ends at the true one") {
  std::vector<double> objectives;
  const auto note = [&](RoundEnd& end) { objectives.push_back(end.objective); };
  const auto table = test::awkward_table<double>(2000, 300, 1);
  const LinearFit fit =
      test::fit(table, {.solver = LinearSolver::gd, .l2 = 0.01, .loop = {.tolerance = 1e-12, .on_round = note}});
  CHECK(fit.report.rounds < 60);
  CHECK(std::is_sorted(objectives.rbegin(), objectives.rend()));
  CHECK_THAT(objectives.back(), test::WithinRel(fit.objective, 1e-9));
  CHECK_THAT(fit.objective, test::WithinRel(test::fit(table, {.l2 = 0.01}).objective, 1e-9));
}

TEST_CASE("gd and sgd cope with dependent and constant columns") {
  for (const LinearSolver solver : {LinearSolver::gd, LinearSolver::sgd}) {
    const LinearFit fit = test::fit<double>({4, 3, {1, 7, 1, 2, 7, 2, 3, 7, 3, 4, 7, 4}, {3, 5, 7, 9}},
                                            {.solver = solver, .loop = {.tolerance = 0}});
    CHECK(fit.report.converged());
    CHECK(test::relative_error(test::parameters(fit.model), std::vector<double>{1, 0, 1, 1}) < 1e-8);
    const LinearFit constant_target = test::fit<double>({3, 1, {1, 2, 3}, {5, 5, 5}}, {.solver = solver});
    CHECK(test::parameters(constant_target.model) == std::vector<double>{0, 5});
    CHECK(constant_target.report.converged());
  }
}

TEMPLATE_TEST_CASE("of many exact fits gd finds the shortest, and stays there", "", float, double) {
  const Index targets = GENERATE(1, 3);
  const Index every = GENERATE(2, 10);
  auto table = test::Table<double>::random(30, 300, targets);
  for (Index i = 0; i < std::ssize(table.x); ++i)
    table.x[i] = random_bits(5, i) % every == 0 ? std::fabs(table.x[i]) : 0;
  const auto sparse = test::sparse_form<TestType>(table);
  const std::vector<double> shortest = test::fit(table).model.coefficients;
  const LinearOptions gd{.solver = LinearSolver::gd};
  for (const LinearFit& fit : {fit_linear(test::cluster(), sparse.spread(), gd), test::fit(sparse.dense(), gd)}) {
    CHECK(fit.report.converged());
    CHECK(test::relative_error(fit.model.coefficients, shortest) < (sizeof(TestType) == 4 ? 1e-2 : 1e-6));
  }
  const LinearFit flexible =
      fit_linear(test::cluster(), sparse.spread(), {.solver = gd.solver, .loop = {.sync = Fsp{}}});
  CHECK(flexible.report.converged());
  CHECK(flexible.r2 > 1 - 1e-6);
}

TEMPLATE_TEST_CASE("on nearly parallel columns that its type can tell apart, gd finds the answer", "", float, double) {
  for (const double gap : sizeof(TestType) == 4 ? std::vector{1e-2, 3e-3} : std::vector{1e-2, 1e-4, 1e-7}) {
    const auto table = nearly_parallel<TestType>(gap);
    const LinearFit fit = test::fit(table, {.solver = LinearSolver::gd});
    CAPTURE(gap);
    CHECK(fit.report.converged());
    CHECK_THAT(fit.r2, test::WithinRel(test::fit(table).r2, 1e-6));
  }
}

TEST_CASE("on columns too nearly parallel for a search in f32, gd still ends at the optimum") {
  for (const double gap : {1e-4, 7e-5, 5e-5, 4e-5, 3e-5}) {
    const auto table = nearly_parallel<float>(gap);
    const LinearFit fit = test::fit(table, {.solver = LinearSolver::gd});
    CAPTURE(gap);
    CHECK(fit.report.converged());
    CHECK_THAT(fit.objective, test::WithinRel(test::fit(table).objective, 1e-6));
  }
}

TEST_CASE("values whose products underflow are an error for gd") {
  const test::Table<float> table{3, 1, {1e-25F, 2e-25F, 4e-25F}, {2e-25F, 4e-25F, 8e-25F}};
  CHECK_THAT(test::fit(table).model.coefficients[0], test::WithinRel(2.0, 1e-6));
  CHECK_THROWS_WITH(test::fit(table, {.solver = LinearSolver::gd}), test::contains("too small"));
}

TEST_CASE("sgd repeats with its seed, and stops at the round limit") {
  const auto table = test::awkward_table<double>(300, 4, 1);
  const auto run = [&](std::uint64_t seed) {
    return test::fit(table,
                     {.solver = LinearSolver::sgd, .batch = 50, .seed = seed, .loop = {.rounds = 3, .tolerance = 0}});
  };
  const LinearFit first = run(1);
  CHECK(first.report.reason == StopReason::round_limit);
  CHECK(run(1).model.coefficients == first.model.coefficients);
  CHECK(run(2).model.coefficients != first.model.coefficients);
}

TEST_CASE("predictions and scores are those worked by hand") {
  const LinearModel model{.columns = 2, .coefficients = {1, 0, 0, 1}, .intercept = {0, 0.5}};
  const test::Table<float> table{3, 2, {1, 0, 0, 1, 2, 2}, {1, 0, 0, 1, 1, 0}, {1, 1, 2}};
  const std::vector<double> all{1, 0.5, 0, 1.5, 2, 2.5};
  const Extent mine = test::uneven_share(3);
  CHECK(predict(test::cluster(), model, table.spread()) ==
        std::vector(all.begin() + 2 * mine.first, all.begin() + 2 * mine.end()));
  const LinearScore result = score(test::cluster(), model, table.spread());
  CHECK(result.accuracy == 0.5);
  CHECK(result.mean_squared_error == (2 + 13) / 8.0);
  CHECK_THAT(result.r2, test::WithinRel(1 - (2 + 13) / 0.75 / 2, 1e-12));
  CHECK_THROWS_WITH(predict(test::cluster(), model, test::Table<float>::random(3, 4).spread()),
                    test::contains("4 feature columns"));
}

TEST_CASE("bad data is an error that names its place", "[known]") {
  for (const LinearSolver solver : all_solvers) {
    auto table = test::awkward_table<float>(3000, 3, 1);
    const auto fit = [&] { return test::fit(table, {.solver = solver}); };
    table.weights.assign(3000, 0);
    CHECK_THROWS_WITH(fit(), test::contains("no rows with a weight"));
    table.weights.assign(3000, 1);
    table.weights[2998] = -1;
    CHECK_THROWS_WITH(fit(), test::contains("row 2998") && test::contains("weight"));
    table.weights.clear();
    table.at(2999, 2) = NAN;
    CHECK_THROWS_WITH(fit(), test::contains("row 2999") && test::contains("feature column 2"));
    table.y[17] = INFINITY;
    CHECK_THROWS_WITH(fit(), test::contains("row 17") && test::contains("target"));
    CHECK_THROWS_WITH(test::fit<float>({0, 3}, {.solver = solver}), test::contains("no rows"));
    CHECK_THROWS_WITH(test::fit<double>({2, 1, {1e200, 0}, {1, 2}}, {.solver = solver}), test::contains("too large"));
  }
}

TEST_CASE("f32 values of 1e30 give the right answer directly, and an error where they overflow") {
  const test::Table<float> table{3, 1, {1e30F, 2e30F, 4e30F}, {2e30F, 4e30F, 8e30F}};
  CHECK_THAT(test::fit(table).model.coefficients[0], test::WithinRel(2.0, 1e-6));
  CHECK_THROWS_WITH(test::fit(table, {.solver = LinearSolver::gd}), test::contains("diverged"));
  CHECK_THROWS_WITH(test::fit(table, {.solver = LinearSolver::sgd}), test::contains("diverged"));
}
