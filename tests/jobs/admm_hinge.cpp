// The linear SVM, by the interior-point method and on wide rows by ADMM. The known answers are from references.py.

#include "checkpoints/folder.hpp"
#include "jobs/three_groups.hpp"
#include "metamr/data/partition.hpp"
#include "metamr/jobs/admm.hpp"
#include "support/budget.hpp"
#include "support/sparse_table.hpp"

namespace test {
namespace {

using namespace metamr;

constexpr double least_with_l2 = 0.2886640307159;
constexpr double least_without_penalty = 0.272902568176;
const AdmmOptions with_l2{.loss = AdmmLoss::hinge, .l2 = 0.01};

template <class Data>
AdmmFit check_svm(const Data& data, const AdmmOptions& options, double objective, double tolerance = 1e-7) {
  AdmmFit fit = fit_admm(cluster(), data, options);
  CHECK(fit.report.converged());
  CHECK(fit.report.rounds < 50);
  CHECK_THAT(fit.objective, WithinRel(objective, tolerance));
  CHECK(same_on_all_ranks(fit.model.intercept));
  return fit;
}

/// The three groups, with more columns from `extra(row, its features, the column's number among those)`.
template <class Extra>
Table<double> with_more_columns(Index count, const Extra& extra) {
  const Table<double> narrow = three_groups(1);
  Table<double> table{narrow.rows, 3 + count, {}, narrow.y};
  for (Index i = 0; i < table.rows; ++i) {
    const double* const x = &narrow.x[3 * i];
    table.x.insert(table.x.end(), x, x + 3);
    for (Index j = 0; j < count; ++j) table.x.push_back(extra(i, x, j));
  }
  return table;
}

TEST_CASE("the hinge under L1 has the linear programme's answer, with exact zeros", "[hinge][known]") {
  // A column is not worth its penalty if it is a weaker copy of another, or constant.
  const Table<double> table =
      with_more_columns(2, [](Index /*row*/, const double* x, Index j) { return j == 0 ? 0.9 * x[0] : 0; });
  const AdmmFit fit = check_svm(table.spread(), {.loss = AdmmLoss::hinge, .l1 = 0.08}, 0.480147811517);
  CHECK(relative_error(fit.model.coefficients, Numbers{-1.003351000641, 0.7418680250145, -0.4690887061502, 0, 0}) <
        1e-4);
  CHECK(last_of(fit.model.coefficients, 2) == Numbers{0, 0});
  const AdmmFit through_origin = check_svm(sparse_form(table).spread(),
                                           {.loss = AdmmLoss::hinge, .l1 = 0.08, .intercept = false}, 0.5653060572972);
  CHECK(through_origin.model.intercept == 0);
  CHECK(through_origin.model.coefficients[3] == 0);
  CHECK(check_svm(table.spread(), {.loss = AdmmLoss::hinge, .l1 = 10, .l2 = 1}, 2.0 / 3).model.coefficients ==
        Numbers(5));
}

TEST_CASE("the hinge is the same far from the origin, in float, streamed, with weights and under Async", "[hinge]") {
  check_svm(three_groups(1, 1e7).spread(), with_l2, least_with_l2);
  check_svm(three_groups<float>(1).spread(), {.loss = AdmmLoss::hinge, .l2 = 0.01, .loop = {.sync = Async{}}},
            least_with_l2, 1e-6);
  auto [repeated, weighted] = repeated_and_weighted(three_groups(1));
  const double expected = fit_admm(cluster(), repeated.spread(), with_l2).objective;
  weighted.x.insert(weighted.x.end(), {1e12, -1e12, 5});
  weighted.y.push_back(1);
  weighted.weights.push_back(0);
  ++weighted.rows;
  const Budget budget{2048};
  check_svm(weighted.spread(), with_l2, expected);
  check_svm(sparse_form(weighted).spread(), with_l2, expected);
}

TEST_CASE("the hinge without a penalty takes dependent columns, and classes that can be parted", "[hinge]") {
  const AdmmOptions bare{.loss = AdmmLoss::hinge};
  const auto dependent = [](Index /*row*/, const double* x, Index j) {
    return j == 0 ? x[0] : 1e6 * (x[1] + x[2] + 1);
  };
  check_svm(with_more_columns(2, dependent).spread(), bare, least_without_penalty);
  const auto mixed = [](Index /*row*/, const double* x, Index j) { return x[j % 3] + random_uniform(1, j) * x[0]; };
  const AdmmFit wide = check_svm(with_more_columns(390, mixed).spread(), bare, least_without_penalty);
  CHECK(wide.inner_rounds == 0);

  // The last column parts some rows of the second class, which then cost nothing.
  Table<double> parted =
      with_more_columns(1, [](Index row, const double* /*x*/, Index /*j*/) { return row % 6 == 1 ? 1 : 0; });
  Table<double> others = three_groups(1);
  for (Index i = 0; i < others.rows; ++i) others.weights.push_back(1 - parted.at(i, 3));
  check_svm(parted.spread(), bare, fit_admm(cluster(), others.spread(), bare).objective * 5 / 6);

  for (Index i = 0; i < parted.rows; ++i) parted.at(i, 3) = parted.y[i] + parted.at(i, 0);
  CHECK(check_svm(parted.spread(), bare, 0).accuracy == 1);

  // Most rows are parted by two columns together, and the last two contradict each other.
  check_svm(Table<double>{6, 2, {31, 20, 30, 21, 31, 21, 31, 20, 30, 20, 30, 20}, {1, 1, 1, 1, 1, 0}}.spread(), bare,
            1.0 / 3);
  check_svm(Table<double>{3, 1, {1, 1, 1}, {1, 1, 0}}.spread(), {.loss = AdmmLoss::hinge, .intercept = false}, 2.0 / 3);
}

TEST_CASE("the hinge meets its tolerance on an objective near 0", "[hinge]") {
  const Table<double> table{4, 2, {-3, 1, -1, 0.3, 3, 0.7, 4, 1}, {0, 0, 1, 1}};
  check_svm(table.spread(), {.loss = AdmmLoss::hinge, .l1 = 1e-6}, 0.5e-6);
}

TEST_CASE("the hinge finds an optimum that needs huge coefficients", "[hinge]") {
  Table<double> table = three_groups(1);
  for (Index i = 0; i < table.rows; ++i) table.at(i, 1) = table.at(i, 0) + 1e-8 * table.at(i, 1);
  check_svm(table.spread(), {.loss = AdmmLoss::hinge}, least_without_penalty, 1e-6);
}

TEST_CASE("the hinge on many noisy rows takes few rounds, and its gap bounds its error", "[hinge]") {
  Table<double> table = Table<double>::random(20'000, 8);
  for (Index i = 0; i < table.rows; ++i) table.y[i] = table.at(i, 0) - table.at(i, 7) + 2 * table.y[i] > 0.2 ? 1 : 0;
  const auto data = table.spread();
  const auto to = [](double tolerance) {
    return AdmmOptions{.loss = AdmmLoss::hinge, .l2 = 1e-4, .loop = {.tolerance = tolerance}};
  };
  const AdmmFit exact = fit_admm(cluster(), data, to(0));
  CHECK(exact.report.converged());
  const AdmmFit rough = check_svm(data, to(1e-3), exact.objective, 1e-3);
  CHECK(rough.report.rounds < exact.report.rounds);
  CHECK(rough.objective * (1 - rough.report.change) <= exact.objective);
  CHECK(fit_admm(cluster(), data, {.loss = AdmmLoss::hinge, .l2 = 1e-4, .loop = {.rounds = 1}}).objective <
        1.1 * exact.objective);
  CHECK(fit_admm(cluster(), data, to(-1)).report.reason == StopReason::stalled);
}

TEST_CASE("the hinge takes few rounds where one class is rare", "[hinge]") {
  Table<double> table{30000, 2, {}, {}};
  const auto bell = [](Index i) { return random_uniform(1, i) + random_uniform(2, i) + random_uniform(3, i) - 1.5; };
  for (Index i = 0; i < table.rows; ++i) {
    table.x.insert(table.x.end(), {bell(3 * i), bell(3 * i + 1)});
    table.y.push_back(bell(3 * i) + bell(3 * i + 2) / 2 > 1.1 ? 1 : 0);
  }
  // No slope pays, so the best score is -1 everywhere, which costs each rare row 2.
  const double least = 2 * static_cast<double>(std::ranges::count(table.y, 1.0)) / 30000;
  check_svm(table.spread(), {.loss = AdmmLoss::hinge, .l2 = 1e-4}, least);
}

TEST_CASE("the hinge has one answer for dense and sparse rows of many columns, by both methods", "[hinge]") {
  auto table = SparseTable<double>::random(900, 420, 8);
  for (double& label : table.y) label = label > 0 ? 1 : 0;
  AdmmOptions options{.loss = AdmmLoss::hinge, .l1 = 1e-4, .l2 = 0.01};
  const AdmmFit fit = fit_admm(cluster(), table.spread(), options);
  CHECK(fit.inner_rounds == 0);
  check_svm(table.dense().spread(), options, fit.objective);
  // ADMM's many rounds are slow on a GPU that ranks share.
  if (cluster().ranks() > 1 && !(cluster().is_uniform() && cluster().space() == Space::host)) return;
  options.loop = {.tolerance = 1e-3, .exchange = {.wire = Wire::f32}};
  const AdmmFit by_admm = fit_admm(cluster(), table.spread(), options);
  CHECK(by_admm.inner_rounds > 0);
  CHECK(by_admm.report.converged());
  CHECK_THAT(by_admm.objective, WithinRel(fit.objective, 1e-3));
}

TEST_CASE("the hinge takes few rounds on a square table of two groups that lie far apart", "[hinge]") {
  Table<double> table{280, 270, {}, {}};
  for (Index i = 0; i < table.rows; ++i) {
    for (Index j = 0; j < 270; ++j) table.x.push_back(random_uniform(1, 270 * i + j) + (i % 2 == 0 ? 0 : 3000));
    table.y.push_back(i % 3 == 0 ? 1 : 0);
  }
  const AdmmFit fit =
      fit_admm(cluster(), table.spread(), {.loss = AdmmLoss::hinge, .l2 = 1e-4, .loop = {.rounds = 50}});
  CHECK(fit.report.converged());
  CHECK(fit.accuracy == 1);
}

TEST_CASE("a hinge fit that is cut short gives the best model so far, and the same when resumed", "[hinge]") {
  const auto data = three_groups(1).spread();
  for (const double l1 : {0.0, 0.08}) {
    const Folder folder;
    double least = 1 + 1e-12;  // that of a model of 0
    for (Index rounds = 1; rounds <= 9; ++rounds) {
      CAPTURE(l1, rounds);
      AdmmOptions options{.loss = AdmmLoss::hinge, .l1 = l1, .l2 = 0.01, .loop = {.rounds = rounds}};
      const AdmmFit fit = fit_admm(cluster(), data, options);
      CHECK(fit.objective <= least);
      least = fit.objective + 1e-12;
      double objective = score(cluster(), fit.model, data).loss;
      for (const double w : fit.model.coefficients) objective += l1 * std::abs(w) + 0.01 * w * w / 2;
      CHECK_THAT(fit.objective, WithinRel(objective, 1e-12));
      options.checkpoint = folder.resuming();
      CHECK(relative_error(fit_admm(cluster(), data, options).model.coefficients, fit.model.coefficients) < 1e-9);
    }
    CHECK(least < 0.6);
  }
}

TEST_CASE("a hinge fit that is cut short has exact zeros, but only from its penalty", "[hinge]") {
  const auto data =
      with_more_columns(1, [](Index /*row*/, const double* x, Index /*j*/) { return 0.5 * x[0]; }).spread();
  const auto zeros_after_six_rounds = [&](double l1) {
    const AdmmFit fit =
        fit_admm(cluster(), data, {.loss = AdmmLoss::hinge, .l1 = l1, .l2 = 0.01, .loop = {.rounds = 6}});
    CHECK(fit.report.reason == StopReason::round_limit);
    std::vector<bool> zeros;
    zeros.reserve(fit.model.coefficients.size());
    for (const double w : fit.model.coefficients) zeros.push_back(w == 0);
    return zeros;
  };
  CHECK(zeros_after_six_rounds(0.08) == std::vector{false, false, false, true});
  CHECK(zeros_after_six_rounds(1e-6) == std::vector{false, false, false, false});
}

TEST_CASE("the hinge resumes on another split of the rows without losing a round", "[hinge]") {
  const auto data = three_groups(1).spread();
  const Index rounds = fit_admm(cluster(), data, with_l2).report.rounds;
  const Folder folder;
  AdmmOptions options{.loss = AdmmLoss::hinge, .l2 = 0.01, .loop = {.rounds = 5}, .checkpoint = folder.resuming()};
  CHECK(fit_admm(cluster(), data, options).report.reason == StopReason::round_limit);
  options.loop.rounds = 100;
  const AdmmFit fit =
      check_svm(repartition(cluster(), data, {.kind = Partition::Kind::round_robin}), options, least_with_l2);
  CHECK(fit.report.resumed_rounds == 5);
  CHECK(fit.report.rounds == rounds);
}

}  // namespace
}  // namespace test
