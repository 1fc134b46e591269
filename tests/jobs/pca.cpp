#include "metamr/jobs/pca.hpp"

#include <cmath>
#include <numeric>
#include <vector>

#include "checkpoints/folder.hpp"
#include "metamr/data/load.hpp"
#include "metamr/data/partition.hpp"
#include "metamr/data/tensor_file.hpp"
#include "metamr/jobs/device_choice.hpp"
#include "support/budget.hpp"
#include "support/catch.hpp"
#include "support/passed_deadline.hpp"
#include "support/sparse_table.hpp"

namespace test {
namespace {

using namespace metamr;

/// Column c has a spread that falls with c, and shares some of its neighbour's.
template <class T = double>
Table<T> fading_columns(Index rows, Index columns) {
  auto table = Table<T>::random(rows, columns);
  for (Index i = 0; i < rows; ++i) {
    for (Index c = 0; c < columns; ++c) {
      table.at(i, c) = static_cast<T>(3 + (table.at(i, c) + (c > 0 ? table.at(i, c - 1) / 3 : 0)) / std::sqrt(1 + c));
    }
  }
  return table;
}

double score_by_hand(const Table<double>& table, const PcaModel& model, Index row, Index j) {
  double sum = 0;
  for (Index c = 0; c < table.columns; ++c) {
    sum += (table.at(row, c) - model.mean[c]) * model.components[j * table.columns + c];
  }
  return sum;
}

/// The components are orthonormal eigenvectors of the covariance, with scikit-learn's signs.
void check_eigenpairs(const Table<double>& table, const PcaModel& model, double tolerance) {
  const Index d = table.columns;
  double weight = 0;
  for (Index i = 0; i < table.rows; ++i) weight += table.weight(i);
  for (Index j = 0; j < model.k(); ++j) {
    const View<const double> v{model.components.data() + j * d, d};
    std::vector<double> residual(d);
    for (Index i = 0; i < table.rows; ++i) {
      const double share = table.weight(i) * score_by_hand(table, model, i, j) / (weight - 1);
      for (Index c = 0; c < d; ++c) residual[c] += share * (table.at(i, c) - model.mean[c]);
    }
    for (Index c = 0; c < d; ++c) residual[c] -= model.variances[j] * v[c];
    CHECK(std::sqrt(std::inner_product(residual.begin(), residual.end(), residual.begin(), 0.0)) <=
          tolerance * model.variances[j] + 1e-12 * model.total_variance);
    for (Index l = 0; l <= j; ++l) {
      CHECK_THAT(std::inner_product(v.begin(), v.end(), &model.components[l * d], 0.0), WithinAbs(l == j, 1e-12));
    }
    CHECK(std::ranges::max(v) >= -std::ranges::min(v) * (1 - 1e-6));
  }
  CHECK(std::is_sorted(model.variances.rbegin(), model.variances.rend()));
  CHECK(same_on_all_ranks(model.components.back()));
}

TEST_CASE("iris has its known principal components, also far from 0", "[public]") {
  const auto path = public_data("iris.csv");
  if (!path) return;
  const Level cpu = choose_leaf({.device = Device::cpu, .threads = 1});
  const auto iris = load<double>(cpu, *path, {.has_targets = false, .ignore = {"species"}});
  Table<double> table{150, 4, {}, std::vector<double>(150)};
  for (Index i = 0; i < 150; ++i) std::ranges::copy(iris.records(cpu).x[i], std::back_inserter(table.x));
  const double offset = GENERATE(0, 1e9);
  for (Index i = 0; i < 150; ++i) table.at(i, 1) += offset;

  const PcaSolver solver = GENERATE(PcaSolver::automatic, PcaSolver::subspace);
  const std::vector<double> variances{4.22824171, 0.24267075, 0.07820950, 0.02383509};
  const std::vector<double> first{0.36138659, -0.08452251, 0.85667061, 0.3582892};
  const PcaFit fit = fit_pca(cluster(), table.spread(), {.k = 4, .solver = solver});
  for (Index j = 0; j < 4; ++j) {
    CHECK_THAT(fit.model.variances[j], WithinAbs(variances[j], offset == 0 ? 5e-9 : 1e-6 * variances[j]));
    CHECK_THAT(fit.model.components[j], WithinAbs(first[j], offset == 0 ? 5e-9 : 1e-6));
  }
  CHECK_THAT(fit.model.mean[1], WithinRel(offset + 458.6 / 150, 1e-14));
  CHECK(fit.report.converged());
}

TEST_CASE("pca's solvers agree, on dense, sparse and streamed rows", "[known]") {
  const auto table = fading_columns(301, 40);
  const PcaFit direct = fit_pca(cluster(), table.spread(), {.k = 3});
  CHECK(direct.solver == PcaSolver::covariance);
  check_eigenpairs(table, direct.model, 1e-12);

  const auto check_same = [&](const PcaFit& fit) {
    CHECK(fit.report.converged());
    CHECK(relative_error(fit.model.variances, direct.model.variances) < 1e-12);
    CHECK(relative_error(fit.model.components, direct.model.components) < 1e-7);
    CHECK(relative_error(fit.model.mean, direct.model.mean) < 1e-14);
    CHECK_THAT(fit.explained, WithinRel(direct.explained, 1e-12));
  };
  const PcaFit sparse = fit_pca(cluster(), sparse_form(table).spread(), {.k = 3});
  CHECK(sparse.solver == PcaSolver::covariance);
  check_same(sparse);
  check_same(fit_pca(cluster(), sparse_form(table).spread(), {.k = 3, .solver = PcaSolver::subspace}));
  for (const LoopOptions& loop : {LoopOptions{.sync = Async{}, .exchange = {.wire = Wire::bf16}},
                                  LoopOptions{.sync = Fsp{}, .migration = Migration::background}}) {
    check_same(fit_pca(cluster(), table.spread(), {.k = 3, .solver = PcaSolver::subspace, .loop = loop}));
  }
  const Budget budget{20'000};
  check_same(fit_pca(cluster(), table.spread(), {.k = 3}));
  check_same(fit_pca(cluster(), sparse_form(table).spread(), {.k = 3}));
  check_same(fit_pca(cluster(), table.spread(), {.k = 3, .solver = PcaSolver::subspace}));
}

TEST_CASE("pca takes the covariance of sparse rows, unless they store very few of their columns", "[known]") {
  const auto [stored, solver] = GENERATE(std::pair{1, PcaSolver::subspace}, std::pair{6, PcaSolver::covariance});
  auto table = fading_columns(5000, 60);
  for (Index i = 0; i < table.rows; ++i) {
    for (Index c = 0; c < 60; ++c) table.at(i, c) *= (c + 7 * i) % 60 < stored ? 1 / std::sqrt(1.0 + c) : 0;
    table.weights.push_back(static_cast<double>(i % 7));
  }
  const PcaFit fit = fit_pca(cluster(), sparse_form(table).spread(), {.k = 1});
  CHECK(fit.solver == solver);
  check_eigenpairs(table, fit.model, 1e-8);
}

TEST_CASE("pca finds a few components of many columns, also where their variances are equal", "[known]") {
  constexpr Index d = 420;
  const double second = GENERATE(10.0, 20.0);
  Table<double> table{2 * d, d, std::vector<double>(2 * d * d), std::vector<double>(2 * d)};
  for (Index c = 0; c < d; ++c) {
    table.at(c, c) = c == 7 ? 20 : c == 300 ? second : c == 100 ? 5 : 1 + static_cast<double>(c) / d;
    table.at(d + c, c) = -table.at(c, c);
  }
  const PcaModel model = fit_pca(cluster(), table.spread(), {.k = 2}).model;
  const double unit = 2.0 / (2 * d - 1);
  CHECK(relative_error(model.variances, std::vector{400 * unit, second * second * unit}) < 1e-13);
  check_eigenpairs(table, model, 1e-12);
}

TEST_CASE("pca finds the components beside the one between two far groups", "[known]") {
  constexpr Index d = 420;
  Table<double> table{d + 2, d, std::vector<double>((d + 2) * d), std::vector<double>(d + 2)};
  for (Index c = 0; c < d; ++c) {
    const double size = c / 2 == 7 ? 20 : c / 2 == 100 ? 10 : 1;
    table.at(c, c) = size;
    table.at(c, c ^ 1) = -size;
    table.at(d, c) = 1000;
    table.at(d + 1, c) = -1000;
  }
  const PcaModel model = fit_pca(cluster(), table.spread(), {.k = 3}).model;
  const std::vector<double> squares{1e6 * d, 800, 200};
  for (Index j = 0; j < 3; ++j) CHECK_THAT(model.variances[j], WithinRel(2 * squares[j] / (d + 1), 1e-9));
  check_eigenpairs(table, model, 1e-9);
}

TEST_CASE("a covariance that is out of time is of the rows that its pass has reached") {
  if (cluster().rank() > 0) return;
  const Level alone = choose_leaf({.device = Device::cpu, .threads = 1});
  auto table = Table<float>::random(1200, 1100);
  for (Index i = 0; i < table.rows; ++i) table.at(i, 8) = table.at(i, 7) *= 30;
  const auto fit = [&](Index k) { return fit_pca(alone, copy_of(alone, table.arrays({0, table.rows})), {.k = k}); };
  const PassedDeadline deadline;
  for (const Index k : {1, 60}) {  // the eigenvectors are cut short too
    const PcaFit cut = fit(k);
    CHECK(cut.report.reason == StopReason::time_limit);
    CHECK(cut.report.rounds == 0);
    CHECK(cut.model.k() == k);
    CHECK(cut.model.weight < 600);
    CHECK_THAT(cut.model.components[7], WithinAbs(std::sqrt(0.5), 1e-2));
  }
  for (Index i = 0; i < table.rows; ++i) table.weights.push_back(i < 600 ? 0 : 1);
  const PcaFit of_columns = fit(2);
  CHECK(of_columns.report.reason == StopReason::time_limit);
  CHECK(of_columns.model.weight == 600);
  CHECK_THAT(std::hypot(of_columns.model.components[7], of_columns.model.components[8]), WithinAbs(1, 1e-9));
}

TEST_CASE("pca sums rows of floats in double") {
  auto floats = fading_columns<float>(2001, 20);
  for (float& value : floats.x) value += 1e4F;
  const Table<double> table{floats.rows, floats.columns, {floats.x.begin(), floats.x.end()}};
  const PcaSolver solver = GENERATE(PcaSolver::covariance, PcaSolver::subspace);
  check_eigenpairs(table, fit_pca(cluster(), floats.spread(), {.k = 2, .solver = solver}).model, 1e-8);
}

TEST_CASE("pca takes more columns than rows, up to a component without variance", "[known]") {
  const auto [rows, k] = GENERATE(std::pair<Index, Index>{40, 3}, std::pair<Index, Index>{6, 6});
  const auto table = Table<double>::random(rows, 90);
  const PcaFit fit = fit_pca(cluster(), table.spread(), {.k = k});
  CHECK(fit.solver == PcaSolver::subspace);
  CHECK(fit.report.converged());
  check_eigenpairs(table, fit.model, 1e-8);
  const PcaFit direct = fit_pca(cluster(), table.spread(), {.k = k, .solver = PcaSolver::covariance});
  CHECK(relative_error(fit.model.variances, direct.model.variances) < 1e-12);
  if (k == rows) CHECK(fit.model.variances.back() < 1e-12);
}

TEST_CASE("a component without variance converges among constant columns") {
  Table<float> table{2, 40, std::vector<float>(80)};
  for (const Index cell : {0, 10, 20, 30, 43, 52, 64, 74}) table.x[cell] = 1;
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    const PcaFit fit = fit_pca(cluster(), table.spread(), {.k = 2, .seed = seed});
    CHECK(fit.report.converged());
    CHECK(relative_error(fit.model.variances, std::vector<double>{4, 0}) < 1e-12);
  }
}

TEST_CASE("pca gives a constant column no part, and takes equal variances", "[known]") {
  // The rows are ±1 in each of the first `equal` columns in turn, and ±0.5 in the next. The last column is constant.
  const Index equal = GENERATE(2, 20);
  const Index d = 30;
  Table<double> table{2 * (d - 1), d, std::vector<double>(2 * (d - 1) * d), std::vector<double>(2 * (d - 1))};
  for (Index i = 0; i < table.rows; ++i) {
    table.at(i, i / 2) = (i % 2 == 0 ? 1 : -1) * (i / 2 < equal ? 1 : 0.5);
    table.at(i, d - 1) = 0.1;
  }
  const PcaSolver solver = GENERATE(PcaSolver::covariance, PcaSolver::subspace);
  const PcaFit fit = fit_pca(cluster(), table.spread(), {.k = 2, .solver = solver});
  CHECK(fit.report.converged());
  check_eigenpairs(table, fit.model, 1e-8);
  CHECK(relative_error(fit.model.variances, std::vector<double>(2, 2.0 / 57)) < 1e-12);
  for (Index c = equal; c < d; ++c) CHECK(std::hypot(fit.model.components[c], fit.model.components[d + c]) < 1e-7);

  const PcaFit all = fit_pca(cluster(), table.spread(), {.k = d, .solver = solver});
  CHECK(all.model.variances.back() < 1e-15);
  CHECK_THAT(all.model.components.back(), WithinAbs(1, 1e-12));

  std::ranges::fill(table.x, 0.1);
  const PcaFit flat = fit_pca(cluster(), table.spread(), {.k = 2, .solver = solver});
  CHECK(flat.report.converged());
  CHECK(flat.model.variances[0] < 1e-30);
}

TEST_CASE("pca converges on a flat spectrum, and does not say so before") {
  const auto table = Table<double>::random(400, 60);
  const auto data = table.spread();
  const PcaFit fit = fit_pca(cluster(), data, {.k = 2, .solver = PcaSolver::subspace});
  CHECK(fit.report.converged());
  CHECK(fit.report.rounds < 40);
  check_eigenpairs(table, fit.model, 1e-8);
  const PcaFit cut = fit_pca(cluster(), data, {.k = 2, .solver = PcaSolver::subspace, .loop = {.rounds = 5}});
  CHECK(cut.report.reason == StopReason::round_limit);
  const PcaFit rough = fit_pca(cluster(), data, {.k = 2, .solver = PcaSolver::subspace, .loop = {.tolerance = 1e-3}});
  CHECK(rough.report.rounds < fit.report.rounds);
  check_eigenpairs(table, rough.model, 1e-3);
}

TEST_CASE("pca counts a weight as so many copies of a row, however far a row without weight lies") {
  auto table = fading_columns(50, 5);
  Table<double> copies{.columns = 5};
  for (Index i = 0; i < table.rows; ++i) {
    table.weights.push_back(static_cast<double>(i % 3));
    for (Index copy = 0; copy < i % 3; ++copy, ++copies.rows) {
      copies.x.insert(copies.x.end(), table.x.begin() + 5 * i, table.x.begin() + 5 * (i + 1));
    }
  }
  table.at(0, 0) = 1e9;
  const PcaOptions options{.k = 3, .solver = GENERATE(PcaSolver::covariance, PcaSolver::subspace)};
  const PcaModel weighted = fit_pca(cluster(), table.spread(), options).model;
  const PcaModel repeated = fit_pca(cluster(), copies.spread(), options).model;
  CHECK(relative_error(weighted.variances, repeated.variances) < 1e-12);
  CHECK(relative_error(weighted.components, repeated.components) < 1e-10);
  CHECK(weighted.weight == repeated.weight);
}

TEST_CASE("a saved pca model predicts each row's scores, and scores data") {
  const auto table = fading_columns(41, 6);
  const PcaFit fit = fit_pca(cluster(), table.spread(), {.k = 2});
  const Folder folder;
  save(cluster(), fit.model, folder.path());
  const PcaModel model = load_pca_model(cluster(), folder.path());
  CHECK(model.components == fit.model.components);
  CHECK(model.total_variance == fit.model.total_variance);
  CHECK(model.weight == 41);

  std::vector<double> expected;
  const Extent mine = uneven_share(table.rows);
  for (Index cell = 2 * mine.first; cell < 2 * mine.end(); ++cell) {
    expected.push_back(score_by_hand(table, model, cell / 2, cell % 2));
  }
  CHECK(relative_error(predict(cluster(), model, table.spread()), expected) < 1e-13);
  CHECK(relative_error(predict(cluster(), model, sparse_form(table).spread()), expected) < 1e-13);
  const PcaScore scored = score(cluster(), model, table.spread());
  CHECK_THAT(scored.explained, WithinRel(fit.explained, 1e-12));
  CHECK_THAT(scored.error, WithinRel(std::sqrt(40 * model.total_variance * (1 - fit.explained)), 1e-12));

  CHECK_THROWS_WITH(predict(cluster(), model, fading_columns(5, 7).spread()), contains("the model has 6"));
  TensorFile file = load_tensors(cluster(), folder.path());
  file.tensors["mean"] = Tensor::of(std::vector{1.0}, {1});
  save_tensors(cluster(), file, folder.path());
  CHECK_THROWS_WITH(load_pca_model(cluster(), folder.path()), contains("no valid PCA model"));
}

TEST_CASE("subspace iteration resumes with the same bits, and on one rank") {
  const auto table = Table<double>::random(60, 70);
  const PcaFit unbroken = fit_pca(cluster(), table.spread(), {.k = 2});
  const bool alone = GENERATE(false, true);
  const Folder folder;
  fit_pca(cluster(), table.spread(), {.k = 2, .loop = {.rounds = 6}, .checkpoint = folder.resuming()});
  if (alone && cluster().rank() > 0) return;
  const Level level = alone ? choose_leaf({.device = Device::cpu, .threads = 1}) : cluster();
  const auto data = alone ? copy_of(level, table.arrays({0, table.rows})) : table.spread();
  for (const Index resumed : {Index{6}, unbroken.report.rounds}) {
    const PcaFit fit = fit_pca(level, data, {.k = 2, .checkpoint = folder.resuming()});
    CHECK(fit.report.resumed_rounds == resumed);
    CHECK(relative_error(fit.model.components, unbroken.model.components) <= (alone ? 1e-10 : 0));
  }
  CHECK_THROWS_WITH(fit_pca(level, data, {.k = 3, .checkpoint = folder.resuming()}), contains("resume"));
}

TEST_CASE("pca refuses bad input on every rank") {
  const PcaSolver solver = GENERATE(PcaSolver::covariance, PcaSolver::subspace);
  auto table = fading_columns(9, 4);
  const auto fit = [&](Index k) { return fit_pca(cluster(), table.spread(), {.k = k, .solver = solver}); };
  const PcaModel model = fit(1).model;
  CHECK_THROWS_WITH(fit(0), contains("k must be from 1 to 4"));
  CHECK_THROWS_WITH(fit(5), contains("k must be from 1 to 4"));
  table.weights.assign(9, 0);
  CHECK_THROWS_WITH(fit(1), contains("no rows with a weight above 0"));
  table.weights[8] = -1;
  CHECK_THROWS_WITH(fit(1), contains("row 8 (counting from 0): the weight is negative"));
  table.weights.clear();
  table.at(7, 2) = NAN;
  CHECK_THROWS_WITH(fit(1), contains("row 7 (counting from 0): feature column 2 is NaN"));
  CHECK_THROWS_WITH(predict(cluster(), model, table.spread()), contains("row 7"));
  table = fading_columns(1, 4);
  CHECK_THROWS_WITH(fit(1), contains("at least 2 rows"));
  table = {.columns = 4};
  CHECK_THROWS_WITH(fit(1), contains("no rows"));
}

TEST_CASE("pca resolves small variances beside a huge column, and ignores a row without weight") {
  const Index huge = GENERATE(0, 2, 4);
  auto table = fading_columns(200, 5);
  auto tame = table;
  for (Index i = 0; i < table.rows; ++i) {
    tame.at(i, huge) = 1e4 * random_uniform(8, i);
    table.at(i, huge) = 1.7e9 + 1e5 * tame.at(i, huge);
  }
  // Beyond the first, the variances are those that the huge column leaves unexplained, whatever its scale.
  const PcaModel expected = fit_pca(cluster(), tame.spread(), {.k = 5}).model;
  const PcaModel found = fit_pca(cluster(), table.spread(), {.k = 3}).model;
  for (const Index j : {1, 2}) CHECK_THAT(found.variances[j], WithinRel(expected.variances[j], 1e-5));
  const double left = 199 * (expected.variances[3] + expected.variances[4]);
  CHECK_THAT(score(cluster(), found, table.spread()).error, WithinRel(std::sqrt(left), 1e-5));

  tame.weights.assign(200, 1);
  tame.weights[0] = 0;
  const PcaModel without = fit_pca(cluster(), tame.spread(), {.k = 2}).model;
  tame.at(0, 1) = 9.96921e36;
  CHECK(relative_error(fit_pca(cluster(), tame.spread(), {.k = 2}).model.variances, without.variances) < 1e-12);
}

/// The variances beyond those of some huge columns, which are the ones of what those columns leave unexplained.
std::vector<double> variances_beside(Table<double> table, const std::vector<Index>& huge, Index k) {
  const auto remove = [&](const std::vector<double>& direction) {
    const double squares = std::inner_product(direction.begin(), direction.end(), direction.begin(), 0.0);
    for (Index c = 0; c < table.columns; ++c) {
      double along = 0;
      for (Index i = 0; i < table.rows; ++i) along += direction[i] * table.at(i, c) / squares;
      for (Index i = 0; i < table.rows; ++i) table.at(i, c) -= along * direction[i];
    }
  };
  remove(std::vector<double>(table.rows, 1));
  for (const Index c : huge) {
    std::vector<double> column(table.rows);
    for (Index i = 0; i < table.rows; ++i) column[i] = table.at(i, c);
    remove(column);
    for (Index i = 0; i < table.rows; ++i) table.at(i, c) = 0;
  }
  return fit_pca(cluster(), table.spread(), {.k = k, .solver = PcaSolver::covariance}).model.variances;
}

TEST_CASE("both of pca's solvers resolve the variances beside Unix times and a fill value", "[known]") {
  const auto [has_times, has_fill] = GENERATE(std::pair{true, false}, std::pair{false, true}, std::pair{true, true});
  auto table = fading_columns(50, 60);
  std::vector<Index> huge;
  if (has_fill) table.at(17, huge.emplace_back(41)) = 9.96921e36;
  if (has_times) huge.push_back(7);
  for (Index i = 0; has_times && i < table.rows; ++i) table.at(i, 7) = 1.7e9 + 3e7 * random_uniform(8, i);
  const std::vector<double> expected = variances_beside(table, huge, 3);

  const Index k = std::ssize(huge) + 3;
  for (const PcaFit& fit :
       {fit_pca(cluster(), table.spread(), {.k = k}), fit_pca(cluster(), sparse_form(table).spread(), {.k = k}),
        fit_pca(cluster(), table.spread(), {.k = k, .solver = PcaSolver::covariance})}) {
    CHECK(fit.report.converged());
    CHECK(fit.report.rounds < 30);
    for (Index j = 0; j < 3; ++j) {
      double squares = 0;
      for (Index i = 0; i < table.rows; ++i) squares += std::pow(score_by_hand(table, fit.model, i, k - 3 + j), 2);
      CHECK_THAT(fit.model.variances[k - 3 + j], WithinRel(expected[j], 1e-10));
      CHECK_THAT(squares / 49, WithinRel(expected[j], 1e-10));
    }
  }
}

TEST_CASE("pca resolves the gap between two huge columns, and stalls where rounding hides it", "[known]") {
  auto table = fading_columns(200, 5);
  auto turned = table;
  for (Index i = 0; i < table.rows; ++i) {
    const double duration = std::floor(10 * random_uniform(9, i));
    table.at(i, 1) = std::floor(1.7e9 * random_uniform(8, i));
    table.at(i, 3) = table.at(i, 1) + duration;
    turned.at(i, 1) = (table.at(i, 1) + table.at(i, 3)) / std::sqrt(2.0);
    turned.at(i, 3) = duration / std::sqrt(2.0);
  }
  const std::vector<double> expected = variances_beside(turned, {1}, 2);
  const PcaFit fit = fit_pca(cluster(), table.spread(), {.k = 3});
  CHECK(fit.report.converged());
  for (const Index j : {0, 1}) CHECK_THAT(fit.model.variances[1 + j], WithinRel(expected[j], 1e-6));

  table = fading_columns(200, 5);
  table.at(17, 1) = table.at(17, 3) = 9.96921e36;
  CHECK(fit_pca(cluster(), table.spread(), {.k = 5}).report.reason == StopReason::stalled);
}

TEST_CASE("pca stalls soon on components that rounding hides, however their noise falls", "[once][cpu]") {
  for (Index row = 0; row < 200; ++row) {
    for (const Index other : {0, 2, 3}) {
      CAPTURE(row, other);
      auto table = fading_columns(200, 5);
      table.at(row, 1) = table.at(row, 4) = table.at(row, other) = 9.96921e36;
      CHECK(fit_pca(cluster(), table.spread(), {.k = 5, .loop = {.rounds = 30}}).report.reason == StopReason::stalled);
    }
  }
}

}  // namespace
}  // namespace test
