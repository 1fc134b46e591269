#include "metamr/jobs/nmf.hpp"

#include <cmath>
#include <numeric>
#include <vector>

#include "checkpoints/folder.hpp"
#include "metamr/data/load.hpp"
#include "metamr/data/tensor_file.hpp"
#include "metamr/jobs/device_choice.hpp"
#include "support/budget.hpp"
#include "support/catch.hpp"
#include "support/passed_deadline.hpp"
#include "support/sparse_table.hpp"

namespace test {
namespace {

using namespace metamr;

/// A product of two factors, with uniform noise. `zeros` is the share of their entries that are 0.
template <class T = double>
Table<T> product_of_rank(Index rank, Index rows, Index columns, double noise = 0, double zeros = 0) {
  Table<T> table{rows, columns, std::vector<T>(rows * columns), std::vector<T>(rows)};
  const auto entry = [&](std::uint64_t seed, Index i) { return std::max(random_uniform(seed, i) - zeros, 0.0); };
  for (Index cell = 0; cell < rows * columns; ++cell) {
    double sum = noise * random_uniform(3, cell);
    for (Index j = 0; j < rank; ++j) sum += entry(1, cell / columns * rank + j) * entry(2, cell % columns * rank + j);
    table.x[cell] = static_cast<T>(sum);
  }
  return table;
}

/// Every rank gets all rows of W.
std::vector<double> all_factors(const std::vector<double>& own, Index rows, Index k) {
  const Extent mine = uneven_share(rows);
  std::vector<double> all =
      move_values(cluster(), {mine.first, mine.count}, own, {0, cluster().rank() == 0 ? rows : 0}, k);
  broadcast(cluster(), all);
  return all;
}

/// The objective, and the largest derivative by an entry of W or H that could lower it, for a mean over the other.
struct Judged {
  double error = 0;
  double objective = 0;
  double w_gradient = 0;
  double h_gradient = 0;
};

Judged judge(const Table<double>& table, const NmfModel& model, const std::vector<double>& own_factors) {
  const Index k = model.k();
  const Index d = table.columns;
  const std::vector<double> w = all_factors(own_factors, table.rows, k);
  const std::vector<double>& h = model.components;
  double weight = 0;
  for (Index i = 0; i < table.rows; ++i) weight += table.weight(i);
  std::vector<double> by_w(w.size()), by_h(h.size());
  Judged judged;
  for (Index cell = 0; cell < table.rows * d; ++cell) {
    const auto [i, c] = std::div(cell, d);
    double error = -table.x[cell];
    for (Index j = 0; j < k; ++j) error += w[i * k + j] * h[j * d + c];
    judged.error += table.weight(i) * error * error;
    for (Index j = 0; j < k; ++j) {
      by_w[i * k + j] += error * h[j * d + c] / static_cast<double>(d);
      by_h[j * d + c] += table.weight(i) * error * w[i * k + j] / weight;
    }
  }
  judged.objective = judged.error / (2 * weight * static_cast<double>(d));
  judged.error = std::sqrt(judged.error);
  const auto add = [&](double value, double by_error, double share, double& largest) {
    judged.objective += share * (model.l1 + model.l2 * value / 2) * value;
    const double gradient = by_error + model.l1 + model.l2 * value;
    largest = std::max(largest, value < 0 ? HUGE_VAL : value > 0 ? std::fabs(gradient) : -gradient);
  };
  for (Index i = 0; i < std::ssize(w); ++i) {
    if (table.weight(i / k) > 0) add(w[i], by_w[i], table.weight(i / k) / weight, judged.w_gradient);
  }
  for (Index i = 0; i < std::ssize(h); ++i) add(h[i], by_h[i], 1 / static_cast<double>(d), judged.h_gradient);
  return judged;
}

TEST_CASE("iris has its known factorisation", "[public]") {
  const auto path = public_data("iris.csv");
  if (!path) return;
  const auto data = load<double>(cluster(), *path, {.has_targets = false, .ignore = {"species"}});
  const NmfFit fit = fit_nmf(cluster(), data, {.k = 2});
  CHECK_THAT(fit.error, WithinAbs(3.94088989, 1e-3));
  CHECK(fit.report.converged());
  CHECK(fit.model.schema.features == data.schema().features);
}

TEMPLATE_TEST_CASE("nmf recovers a product of rank 3, also with rows and columns of zeros", "[known]", float, double) {
  auto table = product_of_rank<TestType>(3, 30, 8);
  const bool has_zeros = GENERATE(false, true);
  for (Index i = 0; has_zeros && i < 30; ++i) table.at(i, 4) = table.at(7, i % 8) = table.at(29, i % 8) = 0;
  const NmfFit fit = fit_nmf(cluster(), table.spread(), {.k = 3, .keep_factors = true});
  CHECK(fit.relative_error < 1e-3);
  const Table<double> exact{30, 8, {table.x.begin(), table.x.end()}};
  CHECK_THAT(judge(exact, fit.model, fit.factors).error, WithinAbs(fit.error, 1e-5));
  if (!has_zeros) return;
  const std::vector<double> w = all_factors(fit.factors, 30, 3);
  for (Index j = 0; j < 3; ++j) CHECK(fit.model.components[j * 8 + 4] + w[7 * 3 + j] == 0);
}

TEST_CASE("nmf of nothing but zeros is zeros") {
  const NmfFit fit = fit_nmf(cluster(), product_of_rank(0, 5, 3).spread(), {.k = 2});
  CHECK(fit.report.converged());
  CHECK(fit.error + fit.relative_error + fit.objective == 0);
  CHECK(fit.model.components == std::vector<double>(6));
}

TEST_CASE("a converged nmf has no gradient left, with penalties and weights too") {
  auto table = product_of_rank(5, 61, 9, 0.01, 0.5);
  const auto [l1, l2, has_weights] =
      GENERATE(std::tuple{0.0, 0.0, false}, std::tuple{1e-3, 0.0, true}, std::tuple{1e-5, 1e-3, false});
  for (Index i = 0; has_weights && i < table.rows; ++i) table.weights.push_back(static_cast<double>(i % 3));
  const NmfOptions options{.k = 3, .l1 = l1, .l2 = l2, .keep_factors = true, .loop = {.tolerance = 1e-12}};
  std::vector<double> objectives;
  NmfOptions logged = options;
  logged.loop.on_round = [&](const RoundEnd& end) { objectives.push_back(end.objective); };
  const NmfFit fit = fit_nmf(cluster(), table.spread(), logged);
  CHECK(fit.report.converged());
  const Judged judged = judge(table, fit.model, fit.factors);
  CHECK(std::max(judged.w_gradient, judged.h_gradient) < 1e-7);
  CHECK_THAT(fit.error, WithinRel(judged.error, 1e-10));
  CHECK_THAT(fit.objective, WithinRel(judged.objective, 1e-10));
  CHECK_THAT(objectives.back(), WithinRel(judged.objective, 1e-10));
  for (std::size_t i = 1; i < objectives.size(); ++i) CHECK(objectives[i] <= objectives[i - 1] * (1 + 1e-12));
  CHECK(same_on_all_ranks(fit.model.components[1]));

  CHECK_THAT(fit_nmf(cluster(), sparse_form(table).spread(), options).objective, WithinRel(fit.objective, 1e-8));
  const Budget budget{1500};
  CHECK_THAT(fit_nmf(cluster(), table.spread(), options).objective, WithinRel(fit.objective, 1e-8));
}

TEST_CASE("nmf goes on while a weak component moves, though the objective is flat") {
  // A diagonal matrix, of which a component can explain one entry. It starts among the many small ones.
  SparseTable<double> table{.columns = 5000, .y = std::vector<double>(5000)};
  for (ColumnIndex i = 0; i < 5000; ++i) {
    table.indices.push_back(i);
    table.values.push_back(i < 100 ? 1.2 : 1);
    table.offsets.push_back(i + 1);
  }
  Index refused_rounds = 0;
  NmfOptions options{.k = 1, .loop = {.tolerance = 1e-5}};
  options.loop.on_round = [&](const RoundEnd& end) { refused_rounds += end.change == unsettled ? 1 : 0; };
  const NmfFit fit = fit_nmf(cluster(), table.spread(), options);
  CHECK(fit.report.converged());
  CHECK(refused_rounds > 0);
  CHECK_THAT(fit.error * fit.error, WithinAbs(4900 + 99 * 1.44, 0.01));
}

TEST_CASE("nmf wastes no component on an identity matrix, and resumes after moving one", "[known]") {
  const auto [n, k] = GENERATE(std::pair<Index, Index>{4, 4}, std::pair<Index, Index>{20, 19});
  Table<double> table{n, n, std::vector<double>(n * n), std::vector<double>(n)};
  for (Index i = 0; i < n; ++i) table.at(i, i) = 1;
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    NmfOptions options{.k = k, .seed = seed, .keep_factors = true};
    const NmfFit fit = fit_nmf(cluster(), table.spread(), options);
    CHECK(fit.report.converged());
    CHECK_THAT(std::pow(judge(table, fit.model, fit.factors).error, 2), WithinAbs(static_cast<double>(n - k), 1e-4));
    if (seed < 3) continue;
    const Folder folder;
    options.checkpoint = folder.resuming();
    options.loop.rounds = fit.report.rounds - 1;
    CHECK(!fit_nmf(cluster(), table.spread(), options).report.converged());
    options.loop.rounds.reset();
    CHECK(fit_nmf(cluster(), table.spread(), options).model.components == fit.model.components);
  }
}

TEST_CASE("nmf finds the same optimum under Fsp, with migration and with a lossy exchange", "[known]") {
  const auto table = product_of_rank(5, 600, 9, 0.01, 0.5);
  const auto data = table.spread();
  const NmfFit bsp = fit_nmf(cluster(), data, {.k = 3});
  // Each look at this clock takes a millisecond, but five on the last rank.
  const auto clock = [now = 0.0]() mutable { return now += is_last_rank() ? 5e-3 : 1e-3; };
  const Fsp short_rounds{.interval = 8e-3, .block_rows = 100};
  for (const LoopOptions& loop :
       {LoopOptions{.sync = short_rounds, .clock = clock},
        LoopOptions{.sync = short_rounds, .migration = Migration::background, .clock = clock},
        LoopOptions{.migration = Migration::blocking, .clock = clock}, LoopOptions{.exchange = {.wire = Wire::bf16}}}) {
    const NmfFit fit = fit_nmf(cluster(), data, {.k = 3, .keep_factors = true, .loop = loop});
    CHECK(fit.report.converged());
    CHECK_THAT(fit.error, WithinRel(bsp.error, 1e-4));
    CHECK_THAT(fit.error, WithinRel(judge(table, fit.model, fit.factors).error, 1e-10));
    CHECK((fit.report.ranks.back().moves > 0) == (cluster().ranks() > 1 && loop.migration != Migration::off));
  }
}

TEST_CASE("nmf keeps the best of its restarts, and resumes them with the same bits, or on one rank") {
  const auto table = product_of_rank(0, 40, 10, 1);
  NmfOptions options{.k = 4, .l1 = 1e-4, .restarts = 2, .loop = {.rounds = 12}};
  const NmfFit unbroken = fit_nmf(cluster(), table.spread(), options);
  CHECK(unbroken.report.reason == StopReason::round_limit);
  CHECK(unbroken.objective <=
        fit_nmf(cluster(), table.spread(), {.k = 4, .l1 = 1e-4, .loop = {.rounds = 12}}).objective);
  CHECK(unbroken.report.ranks.back().records == 24 * uneven_share(40, cluster().ranks() - 1).count);

  const bool alone = GENERATE(false, true);
  const Folder folder;
  options.checkpoint = folder.resuming();
  options.loop.rounds = 5;
  fit_nmf(cluster(), table.spread(), options);
  if (alone && cluster().rank() > 0) return;
  const Level level = alone ? choose_leaf({.device = Device::cpu, .threads = 1}) : cluster();
  const auto data = alone ? copy_of(level, table.arrays({0, table.rows})) : table.spread();
  options.loop.rounds = 12;
  for (const Index resumed : {5, 12}) {
    const NmfFit fit = fit_nmf(level, data, options);
    CHECK(fit.report.resumed_rounds == resumed);
    CHECK(relative_error(fit.model.components, unbroken.model.components) <= (alone ? 1e-9 : 0));
  }
  options.l1 = 0;
  CHECK_THROWS_WITH(fit_nmf(level, data, options), contains("l1"));
}

TEST_CASE("a saved nmf model gives each row its best factor, and scores data") {
  const NmfFit fit = fit_nmf(cluster(), product_of_rank(3, 30, 8, 0.1).spread(), {.k = 3, .l1 = 1e-3, .l2 = 1e-2});
  const Folder folder;
  save(cluster(), fit.model, folder.path());
  const NmfModel model = load_nmf_model(cluster(), folder.path());
  CHECK(model.components == fit.model.components);
  CHECK(std::pair{model.l1, model.l2} == std::pair{1e-3, 1e-2});

  auto table = product_of_rank(2, 21, 8, 0.5, 0.3);
  table.weights.assign(21, 2);
  const Judged judged = judge(table, model, predict(cluster(), model, table.spread()));
  CHECK(judged.w_gradient < 1e-9);
  CHECK(judge(table, model, predict(cluster(), model, sparse_form<float>(table).spread())).w_gradient < 1e-6);
  CHECK_THAT(score(cluster(), model, table.spread()).error, WithinRel(judged.error, 1e-10));

  CHECK_THROWS_WITH(predict(cluster(), model, product_of_rank(1, 5, 7).spread()), contains("the model has 8"));
  TensorFile file = load_tensors(cluster(), folder.path());
  file.tensors["components"] = Tensor::of(std::vector{1.0, -1.0}, {1, 2});
  save_tensors(cluster(), file, folder.path());
  CHECK_THROWS_WITH(load_nmf_model(cluster(), folder.path()), contains("no valid NMF model"));
}

TEST_CASE("nmf refuses bad input on every rank") {
  auto table = product_of_rank(2, 9, 4);
  const auto fit = [&](const NmfOptions& options) { return fit_nmf(cluster(), table.spread(), options); };
  const NmfModel model = fit({.k = 5, .loop = {.rounds = 2}}).model;
  CHECK_THROWS_WITH(fit({.k = 0}), contains("k must be from 1 to the count of rows, 9"));
  CHECK_THROWS_WITH(fit({.k = 10}), contains("k must be from 1 to the count of rows, 9"));
  CHECK_THROWS_WITH(fit({.l1 = -1}), contains("penalty"));
  CHECK_THROWS_WITH(fit({.components_l2 = NAN}), contains("penalty"));
  CHECK_THROWS_WITH(fit({.restarts = 0}), contains("at least 1 start"));
  CHECK_THROWS_WITH(fit({.loop = {.sync = Async{}}}), contains("not Async"));
  table.weights.assign(9, 0);
  CHECK_THROWS_WITH(fit({}), contains("no rows with a weight above 0"));
  table.weights[8] = -1;
  CHECK_THROWS_WITH(fit({}), contains("row 8 (counting from 0): the weight is negative"));
  table.weights.clear();
  table.at(3, 1) = 1e30;
  CHECK_THROWS_WITH(fit_nmf(cluster(), sparse_form<float>(table).spread()), contains("too large for their type"));

  table.at(6, 0) = 0;
  table.at(6, 2) = table.at(6, 3) = table.at(8, 0) = -1e-9;
  const auto names_the_cell = contains("row 6 (counting from 0): feature column 2 is negative");
  CHECK_THROWS_WITH(fit({}), names_the_cell);
  CHECK_THROWS_WITH(fit_nmf(cluster(), sparse_form(table).spread()), names_the_cell);
  CHECK_THROWS_WITH(predict(cluster(), model, table.spread()), names_the_cell);
  table.at(7, 1) = NAN;
  CHECK_THROWS_WITH(fit({}), contains("row 7 (counting from 0): feature column 1 is NaN"));
  table = {.columns = 4};
  CHECK_THROWS_WITH(fit({}), contains("no rows"));
}

TEST_CASE("nmf fits the small columns beside a huge one, and measures what it leaves") {
  auto table = product_of_rank(2, 150, 5, 0.1);
  for (Index i = 0; i < table.rows; ++i) table.at(i, 4) = 1e5 * random_uniform(8, i);
  const Dataset<double> data = table.spread();
  const NmfFit fit = fit_nmf(cluster(), data, {.k = 3, .keep_factors = true, .loop = {.rounds = 300}});
  // The huge column and the product's two factors leave only the noise.
  const double noise = 0.1 * std::sqrt(150 * 4 / 3.0);
  CHECK(fit.error < noise);
  CHECK_THAT(fit.error, WithinRel(judge(table, fit.model, fit.factors).error, 1e-6));

  const NmfModel parallel{5, {1, 2, 0, 1, 1e5, 2, 0, 1, 1, 1e5, 0, 1, 3, 1, 1e5}};
  const auto entry = [](Index i) { return std::max(random_uniform(9, i) - 0.2, 0.0); };
  for (Index cell = 0; cell < table.rows * 5; ++cell) {
    table.x[cell] = 0;
    for (Index j = 0; j < 3; ++j) table.x[cell] += entry(cell / 5 * 3 + j) * parallel.components[j * 5 + cell % 5];
  }
  const std::vector<double> w = all_factors(predict(cluster(), parallel, table.spread()), table.rows, 3);
  std::vector<double> expected(w.size());
  for (Index i = 0; i < std::ssize(w); ++i) expected[i] = entry(i);
  CHECK(relative_error(w, expected) < 1e-4);
}

/// Of the columns but the last.
double error_beside_last(const Table<double>& table, const NmfModel& model, const std::vector<double>& own_factors) {
  Table<double> rest = table;
  NmfModel others = model;
  for (Index i = 0; i < table.rows; ++i) rest.at(i, table.columns - 1) = 0;
  for (Index j = 1; j <= model.k(); ++j) others.components[j * table.columns - 1] = 0;
  return judge(rest, others, own_factors).error;
}

TEMPLATE_TEST_CASE("nmf fits the other columns beside Unix times", "[known]", float, double) {
  auto table = product_of_rank<TestType>(2, 150, 6, 0.1);
  for (Index i = 0; i < table.rows; ++i) table.at(i, 5) = static_cast<TestType>(1.7e9 + 3e7 * random_uniform(8, i));
  const Table<double> exact{150, 6, {table.x.begin(), table.x.end()}};
  const Dataset<TestType> data = table.spread();
  const NmfFit fit = fit_nmf(cluster(), data, {.k = 3, .keep_factors = true});
  CHECK(fit.report.converged());
  // The times and the product's two factors leave only the noise, less the part that they fit.
  const double error = error_beside_last(exact, fit.model, fit.factors);
  CHECK(error < 0.1 * std::sqrt(150 * 5 / 12.0));
  if (std::is_same_v<TestType, double>) CHECK_THAT(fit.error, WithinRel(error, 1e-8));
  CHECK_THAT(error_beside_last(exact, fit.model, predict(cluster(), fit.model, data)), WithinRel(error, 1e-5));
}

TEST_CASE("nmf's exact rounds take any rows, resume, and stall where rounding hides columns") {
  auto table = product_of_rank(2, 40, 6, 0.1);
  for (Index i = 0; i < table.rows; ++i) table.at(i, 5) = 1.7e9 + 3e7 * random_uniform(8, i);
  for (Index i = 0; i < table.rows; ++i) table.weights.push_back(static_cast<double>(i % 3));
  const NmfFit unbroken = fit_nmf(cluster(), table.spread(), {.k = 2});
  CHECK(unbroken.report.converged());
  CHECK_THAT(fit_nmf(cluster(), sparse_form(table).spread(), {.k = 2}).error, WithinRel(unbroken.error, 1e-5));
  {
    const Budget budget{1000};
    CHECK_THAT(fit_nmf(cluster(), table.spread(), {.k = 2}).error, WithinRel(unbroken.error, 1e-5));
  }
  const Folder folder;
  const Index rounds = unbroken.report.rounds - 2;
  CHECK(!fit_nmf(cluster(), table.spread(), {.loop = {.rounds = rounds}, .checkpoint = folder.resuming()})
             .report.converged());
  const NmfFit resumed = fit_nmf(cluster(), table.spread(), {.checkpoint = folder.resuming()});
  CHECK(resumed.report.resumed_rounds == rounds);
  CHECK(resumed.model.components == unbroken.model.components);

  for (Index i = 0; i < table.rows; ++i) table.at(i, 5) *= 1e9;
  CHECK(fit_nmf(cluster(), table.spread(), {.k = 3}).report.reason == StopReason::stalled);
}

TEST_CASE("nmf begins no further loop after a Deadline, and such runs get to an unbroken one's end") {
  auto table = product_of_rank(2, 40, 6, 0.1);
  for (Index i = 0; i < table.rows; ++i) table.at(i, 5) = 1.7e9 + 3e7 * random_uniform(8, i);
  const Dataset<double> data = table.spread();
  const NmfFit unbroken = fit_nmf(cluster(), data, {.loop = {.tolerance = 1e-4}});
  const Folder folder;
  const PassedDeadline deadline{cluster().rank() == 0};
  NmfFit fit;
  for (Index run = 1; run <= unbroken.report.rounds; ++run) {
    fit =
        fit_nmf(cluster(), data, {.keep_factors = true, .loop = {.tolerance = 1e-4}, .checkpoint = folder.resuming()});
    REQUIRE(fit.report.rounds == run);
    CHECK(fit.report.converged() == (run == unbroken.report.rounds));
    CHECK_THAT(fit.error, WithinRel(judge(table, fit.model, fit.factors).error, 1e-4));
  }
  CHECK(fit.model.components == unbroken.model.components);
}

TEST_CASE("nmf predicts the best factors for components that differ only beside a huge column", "[known]") {
  const NmfModel model{4, {1, 0, 0, 1e9, 0, 1, 0, 1e9, 0, 0, 1, 1e9}};
  // The huge column fixes the sum of a row's factor, which is then its nearest point on a simplex.
  const Table<double> table{3, 4, {0.5, 0.25, 0.25, 1e9, 1, 0.5, 0, 1e9, 3, 0, 1, 4.3e9}, std::vector<double>(3)};
  const std::vector<double> expected{0.5, 0.25, 0.25, 0.75, 0.25, 0, 3.1, 0.1, 1.1};
  CHECK(relative_error(all_factors(predict(cluster(), model, table.spread()), 3, 3), expected) < 1e-6);
  CHECK(relative_error(all_factors(predict(cluster(), model, sparse_form(table).spread()), 3, 3), expected) < 1e-6);
  CHECK_THAT(score(cluster(), model, table.spread()).error, WithinRel(std::sqrt(0.125 + 0.03), 1e-5));
}

TEST_CASE("nmf predicts the best factors for many components, which may be dependent or zeros") {
  const Index k = GENERATE(9, 130);
  const auto table = product_of_rank(3, 7, 6, 0.5);
  NmfModel model{6, product_of_rank(0, k, 6, 1).x, GENERATE(0.0, 0.01)};
  std::copy_n(model.components.begin(), 6, model.components.begin() + 12);
  std::fill_n(model.components.begin() + 6, 6, 0);
  CHECK(judge(table, model, predict(cluster(), model, table.spread())).w_gradient < 1e-12);
}

TEMPLATE_TEST_CASE("nmf's sweeps take any k, and report their fall", "[known]", float, double) {
  const Index k = GENERATE(1, 5, 12, 16, 19, 70);
  const auto table = product_of_rank<TestType>(0, 90, 80, 1);
  std::vector<RoundEnd> ends;
  NmfOptions options{.k = k, .keep_factors = true, .loop = {.rounds = 4, .tolerance = -1}};
  options.loop.on_round = [&](const RoundEnd& end) { ends.push_back(end); };
  const NmfFit fit = fit_nmf(cluster(), table.spread(), options);
  for (std::size_t i = 1; i < ends.size(); ++i) {
    CHECK_THAT(ends[i].objective * (1 + ends[i].change), WithinRel(ends[i - 1].objective, 1e-4));
    CHECK(ends[i].change > 0);
  }
  const Table<double> exact{90, 80, {table.x.begin(), table.x.end()}};
  CHECK_THAT(fit.error, WithinRel(judge(exact, fit.model, fit.factors).error, 1e-5));
}

}  // namespace
}  // namespace test
