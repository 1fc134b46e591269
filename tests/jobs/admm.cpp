#include <chrono>
#include <optional>
#include <thread>

#include "checkpoints/folder.hpp"
#include "jobs/three_groups.hpp"
#include "metamr/cpu/cpu.hpp"
#include "metamr/data/load.hpp"
#include "metamr/iterate/deadline.hpp"
#include "metamr/jobs/admm_terms.hpp"
#include "metamr/jobs/linear_regression.hpp"
#include "metamr/jobs/logistic_regression.hpp"
#include "metamr/mpi/ranks.hpp"
#include "support/budget.hpp"
#include "support/known_data.hpp"
#include "support/sparse_table.hpp"

namespace test {
namespace {

using namespace metamr;

template <class T = double>
Table<T> plane(double offset = 0) {
  const Table<double> exact = three_groups();
  Table<T> table = three_groups<T>(0, offset);
  for (Index i = 0; i < table.rows; ++i)
    table.y.push_back(static_cast<T>(offset + 2 * exact.at(i, 0) - exact.at(i, 1) + std::cos(i)));
  return table;
}

Index nonzeros(const AdmmFit& fit) {
  return std::ranges::count_if(fit.model.coefficients, [](double w) { return w != 0; });
}

/// Dense and sparse, synchronous and not, from a small and a large rho: every two of these choices meet once.
/// With a `turn`, several ranks take only the way whose turn it is: their rounds are slow on a GPU that they share.
template <class Check>
void in_each_way(const Dataset<double>& dense, const SparseDataset<double>& sparse, AdmmOptions options,
                 const Check& check, std::optional<int> turn = {}) {
  for (int way = 0; way < 4; ++way) {
    if (turn && cluster().ranks() > 1 && *turn % 4 != way) continue;
    const bool is_async = way >= 2;
    const bool is_sparse = way % 2 == 1;
    INFO("async " << is_async << ", sparse " << is_sparse);
    if (is_async) options.loop.sync = Async{};
    options.rho = is_async == is_sparse ? 1e-3 : 1e3;
    const AdmmFit fit = is_sparse ? fit_admm(cluster(), sparse, options) : fit_admm(cluster(), dense, options);
    CHECK(fit.report.converged());
    CHECK(fit.report.rounds < 2000);
    CHECK(same_on_all_ranks(fit.model.intercept));
    check(fit);
  }
}

TEST_CASE("the lasso on four points has its known answers, with an exact zero", "[known]") {
  const SparseTable<double> table{1, {0, 1, 2, 3, 4}, {0, 0, 0, 0}, {1, 2, 3, 4}, {13, 16, 19, 22}};
  in_each_way(table.dense().spread(), table.spread(), {.l1 = 1.25}, [](const AdmmFit& fit) {
    CHECK_THAT(fit.model.coefficients[0], WithinRel(2, 1e-6));
    CHECK_THAT(fit.model.intercept, WithinRel(12.5, 1e-6));
  });
  in_each_way(table.dense().spread(), table.spread(), {.l1 = 4}, [](const AdmmFit& fit) {
    CHECK(fit.model.coefficients[0] == 0);
    CHECK_THAT(fit.model.intercept, WithinRel(17.5, 1e-6));
  });
}

TEST_CASE("ADMM gives the known answers on public data", "[public]") {
  struct Case {
    const char* file;
    AdmmOptions options;
    double objective;
    Index nonzeros = 0;
  };
  const AdmmOptions l1{.loss = AdmmLoss::logistic, .l1 = 0.01, .loop = {.rounds = 2000, .tolerance = 1e-5}};
  const AdmmOptions l2{.loss = AdmmLoss::logistic, .l2 = 0.01, .loop = l1.loop};
  int turn = cluster().ranks();  // so that 2, 3 and 5 ranks each take another way for a file
  for (const Case& known : {Case{"diabetes.csv", {.l1 = 10}, 1667.335135174, 6},
                            {"libsvm/heart_scale", l1, 0.411998128698, 11},
                            {"libsvm/heart_scale", l2, 0.369595638067},
                            {"libsvm/agaricus.txt.train", l1, 0.226169977306},
                            {"libsvm/agaricus.txt.train", l2, 0.142680557370}}) {
    const auto path = public_data(known.file);
    if (!path) continue;
    INFO(known.file);
    const auto check = [&](const AdmmFit& fit) {
      CHECK_THAT(fit.objective, WithinRel(known.objective, 1e-6));
      if (known.nonzeros > 0) CHECK(nonzeros(fit) == known.nonzeros);
    };
    in_each_way(load<double>(cluster(), *path), load_sparse<double>(cluster(), *path), known.options, check, turn++);
  }
}

TEST_CASE("the lasso, the elastic net and the SVM give scikit-learn's answers") {
  const auto data = plane().spread();
  const AdmmFit lasso = fit_admm(cluster(), data, {.l1 = 0.3});
  CHECK_THAT(lasso.objective, WithinRel(1.067254139566, 1e-10));
  CHECK(nonzeros(lasso) == 2);
  const AdmmFit net = fit_admm(cluster(), data, {.l1 = 0.1, .l2 = 0.2});
  CHECK(relative_error(net.model.coefficients, Numbers{1.629338492565, -0.7110867273253, 0.00600632146288}) < 1e-6);
  CHECK_THAT(net.model.intercept, WithinAbs(-0.02575242392188, 1e-6));
  CHECK_THAT(score(cluster(), lasso.model, data).loss,
             WithinRel(1.067254139566 - 0.3 * (1.712333832173 + 0.6989280801619), 1e-6));

  auto classes = three_groups(1);
  const AdmmOptions svm{.loss = AdmmLoss::hinge, .l2 = 0.01};
  const AdmmFit fit = fit_admm(cluster(), classes.spread(), svm);
  CHECK(fit.report.converged());
  CHECK_THAT(fit.objective, WithinRel(0.2886640307159, 1e-6));
  CHECK(relative_error(fit.model.coefficients, Numbers{-1.262120520069, 0.9674126018248, -0.6425944705535}) < 1e-4);
  for (double& label : classes.y) label = 2 * label - 1;
  CHECK_THAT(score(cluster(), fit.model, classes.spread()).accuracy, WithinRel(fit.accuracy, 1e-12));
}

TEST_CASE("ADMM is the same far from the origin, in float, streamed, with weights, and beside a constant column") {
  const auto objective_on = [](const auto& table, double l1 = 0.3) {
    const AdmmFit fit = fit_admm(cluster(), table.spread(), {.l1 = l1});
    CHECK(fit.report.converged());
    return fit.objective;
  };
  const double plain = 1.067254139566;
  CHECK_THAT(objective_on(plane(1e5)), WithinRel(plain, 1e-9));
  CHECK_THAT(objective_on(plane(1e9)), WithinRel(plain, 1e-5));  // the data itself has only seven digits left
  CHECK_THAT(objective_on(plane<float>()), WithinRel(plain, 1e-6));
  const auto [repeated, weighted] = repeated_and_weighted(plane());
  CHECK_THAT(objective_on(weighted), WithinRel(objective_on(repeated), 1e-10));
  Table<double> other = plane();
  for (Index i = 0; i < other.rows; ++i) {
    for (const Index c : {0, 1}) other.at(i, c) *= 1e-6;
    other.at(i, 2) = 0.1;
  }
  CHECK_THAT(objective_on(other, 0.3e-6), WithinRel(plain, 1e-10));
  const Budget budget{2048};
  CHECK_THAT(objective_on(plane()), WithinRel(plain, 1e-10));
}

TEST_CASE("a close fit has its objective to the tolerance too, also by the direct solver") {
  Table<double> table = plane();
  const double plain = fit_linear(cluster(), table.spread()).objective;
  for (Index i = 0; i < table.rows; ++i) table.y[i] += 1e6 * table.at(i, 2);
  CHECK_THAT(fit_admm(cluster(), table.spread()).objective, WithinRel(plain, 1e-6));
  CHECK_THAT(fit_linear(cluster(), table.spread()).objective, WithinRel(plain, 1e-8));
}

TEST_CASE("on wide sparse rows, ADMM agrees with L-BFGS under every exchange") {
  auto table = SparseTable<float>::random(400, 30'000, 6);
  for (float& label : table.y) label = label > 0 ? 1 : 0;
  table.weights.assign(400, 1);
  std::fill_n(table.weights.begin(), 140, 0);  // a whole shard's, with several ranks
  const auto data = table.spread();
  Index dense_bytes = 0;
  for (const ExchangeOptions& exchange :
       {ExchangeOptions{}, {.route = Route::master}, {.route = Route::sparse}, {.wire = Wire::bf16, .filter = 0.1}}) {
    const bool intercept = exchange.route != Route::master;
    const AdmmFit fit = fit_admm(cluster(), data,
                                 {.loss = AdmmLoss::logistic,
                                  .l2 = 0.01,
                                  .intercept = intercept,
                                  .loop = {.tolerance = 1e-4, .exchange = exchange}});
    CHECK(fit.report.converged());
    CHECK_THAT(fit.objective,
               WithinRel(fit_logistic(cluster(), data, {.l2 = 0.01, .intercept = intercept}).objective, 1e-6));
    if (dense_bytes == 0) dense_bytes = fit.report.bytes_sent();
    if (exchange.route == Route::sparse || exchange.is_lossy()) CHECK(fit.report.bytes_sent() <= dense_bytes / 10);
  }
}

TEST_CASE("a filter keeps quiet about coefficients that L1 holds at 0, and the answer stays") {
  const auto data = SparseTable<double>::random(400, 5000, 6).spread();
  const AdmmFit plain =
      fit_admm(cluster(), data, {.l1 = 0.005, .loop = {.tolerance = 1e-7, .exchange = {.increments = true}}});
  const AdmmFit quiet =
      fit_admm(cluster(), data, {.l1 = 0.005, .loop = {.tolerance = 1e-7, .exchange = {.filter = 1e-9}}});
  CHECK(quiet.report.converged());
  CHECK(nonzeros(quiet) == nonzeros(plain));
  CHECK(relative_error(quiet.model.coefficients, plain.model.coefficients) < 1e-5);
  CHECK(quiet.report.bytes_sent() <= plain.report.bytes_sent() / 2);
}

struct AbsoluteLoss {
  static constexpr bool classifies = false;

  LossAt operator()(double score, double target, double last_slope) const {
    const double slope = last_slope + 3 * (score - target);
    return {std::abs(score - target), std::clamp(slope, -1.0, 1.0), std::abs(slope) < 1 ? 3.0 : 0.0};
  }
};

struct NotNegative {
  double operator()(double /*w*/, Index /*column*/) const { return 0; }
  double prox(double v, double /*step*/, Index /*column*/) const { return std::max(v, 0.0); }
};

TEST_CASE("ADMM takes a user's loss and proximal step", "[cpu]") {
  const Ranks level{MPI_COMM_WORLD, Cpu{}};
  const auto data = copy_of(level, plane().arrays(uneven_share(300)));
  const AdmmFit median =
      fit_admm(level, data, AbsoluteLoss{}, ElasticNet{}, {.loop = {.rounds = 10'000, .tolerance = 1e-6}});
  CHECK_THAT(median.objective, WithinRel(0.6284400420537, 1e-6));
  const AdmmFit bounded = fit_admm(level, data, SquaredLoss{}, NotNegative{});
  CHECK(relative_error(bounded.model.coefficients, Numbers{1.741129007489, 0, 0.3185097943245}) < 1e-6);
  CHECK(bounded.model.loss == AdmmLoss::squared);

  const Folder folder;
  save(level, median.model, folder.path());
  const AdmmModel loaded = load_admm_model(level, folder.path());
  CHECK(loaded.loss == AdmmLoss::custom_regression);
  CHECK_THAT(score(level, loaded, data, AbsoluteLoss{}).loss, WithinRel(0.6284400420537, 1e-6));
  CHECK_THROWS_WITH(score(level, loaded, data), contains("a custom loss must be passed"));
  CHECK_THROWS_WITH(probabilities(level, loaded, data), contains("only a model of the logistic loss"));
}

/// The library cannot tell that it is quadratic, so every round reads the rows.
struct OwnSquaredLoss : SquaredLoss {};

TEST_CASE("the lasso's rounds on a Gram matrix are those on the rows") {
  const Ranks level{MPI_COMM_WORLD, Cpu{}};
  for (const auto& [columns, intercept] : {std::pair{5, true}, {40, false}, {40, true}, {400, true}}) {
    CAPTURE(columns, intercept);
    if (columns > 100 && cluster().ranks() > 1) continue;
    const Index rows = 3000;
    SparseTable<double> table{columns, {0}, {}, {}, random_values<double>(rows, 1)};
    for (const double value : random_values<double>(rows * columns / 5, 2)) {
      const Index entry = std::ssize(table.values);
      const Index row = entry / (columns / 5);
      table.indices.push_back(static_cast<ColumnIndex>(entry % (columns / 5) * 5 + row % 5));
      table.values.push_back(value + 1);
      table.y[row] += value * table.indices.back() / columns;
      if (table.indices.back() >= columns - 5) table.offsets.push_back(entry + 1);
    }
    std::vector<double> objectives;
    AdmmOptions options{.intercept = intercept, .loop = {.rounds = 6}};
    options.loop.on_round = [&](const RoundEnd& end) { objectives.push_back(end.objective); };
    const auto on_host = copy_of(level, table.dense().arrays(uneven_share(rows)));
    const AdmmFit by_rows = fit_admm(level, on_host, OwnSquaredLoss{}, ElasticNet{.l1 = 0.01}, options);
    const std::vector<double> expected = std::exchange(objectives, {});
    options.l1 = 0.01;
    for (const bool is_sparse : {false, true}) {
      const AdmmFit fit = is_sparse ? fit_admm(cluster(), table.spread(), options)
                                    : fit_admm(cluster(), table.dense().spread(), options);
      CHECK(relative_error(std::exchange(objectives, {}), expected) < 1e-10);
      CHECK(relative_error(fit.model.coefficients, by_rows.model.coefficients) < 1e-9);
      CHECK_THAT(fit.report.change, WithinRel(by_rows.report.change, 1e-7));
    }
  }
}

TEST_CASE("a lasso whose Gram pass is cut short runs no round, and resumes as an unbroken one", "[cpu]") {
  const Ranks level{MPI_COMM_WORLD, Cpu{{.threads = 1}}};
  const Table<float> table = Table<float>::random(2000, 800);
  const auto data = copy_of(level, table.arrays({0, level.rank() == 0 ? table.rows : 0}));
  AdmmOptions options{.l1 = 1e-3, .loop = {.rounds = 3}};
  const AdmmFit unbroken = fit_admm(level, data, options);
  const Folder folder;
  options.checkpoint = folder.resuming();
  {
    const Deadline deadline{0};
    std::this_thread::sleep_for(std::chrono::duration<double>{Deadline::grace_seconds});
    const AdmmFit cut = fit_admm(level, data, options);
    CHECK(cut.report.reason == StopReason::time_limit);
    CHECK(cut.report.rounds == 0);
    CHECK(cut.objective > unbroken.objective);
  }
  CHECK(fit_admm(level, data, options).model.coefficients == unbroken.model.coefficients);
}

TEST_CASE("the logistic loss with a user's proximal step gives a logistic model", "[cpu]") {
  const Ranks level{MPI_COMM_WORLD, Cpu{}};
  const Table<double> table{8, 1, {0, 0, 0, 0, 1, 1, 1, 1}, {0, 0, 0, 1, 0, 1, 1, 1}};
  const auto data = copy_of(level, table.arrays(uneven_share(8)));
  const AdmmModel model = fit_admm(level, data, LogisticLoss{}, NotNegative{}).model;
  CHECK_THAT(score(level, model, data).loss, WithinRel(-0.75 * std::log(0.75) - 0.25 * std::log(0.25), 1e-9));
  CHECK(relative_error(of_last_row(probabilities(level, model, data), 2), Numbers{0.25, 0.75}) < 1e-5);
}

TEST_CASE("ADMM says when it has not converged, and resumes under Async") {
  const auto data = plane().spread();
  const AdmmFit stuck = fit_admm(
      cluster(), data, {.l1 = 0.3, .rho = 1e9, .adapts_rho = false, .loop = {.rounds = 50, .tolerance = 1e-4}});
  CHECK(stuck.report.reason == StopReason::round_limit);
  CHECK(stuck.dual_residual > 0.1);

  const Folder folder;
  AdmmOptions options{
      .l1 = 0.3, .loop = {.rounds = 9, .tolerance = 1e-7, .sync = Async{1}}, .checkpoint = folder.resuming()};
  CHECK_FALSE(fit_admm(cluster(), data, options).report.converged());
  options.loop.rounds = 10'000;
  options.adapts_rho = false;
  options.rho = 0.5;
  const AdmmFit fit = fit_admm(cluster(), data, options);
  CHECK(fit.report.resumed_rounds == 9);
  CHECK(fit.rho == 0.5);
  CHECK_THAT(fit.objective, WithinRel(1.067254139566, 1e-10));
}

TEST_CASE("ADMM converges through long delays, on columns that are nearly alike") {
  Table<double> table = Table<double>::random(300, 12);
  for (Index i = 0; i < 300 * 12; ++i) table.x[i] += i % 12 > 0 ? 2 * table.x[i - i % 12] : 0;
  const auto data = table.spread();
  const auto by_turns = [](int rank, Index round) { return (rank + round) % 3 == 0 ? 30 : 1; };
  const AdmmFit fit =
      fit_admm(cluster(), data,
               {.l1 = 0.01,
                .relaxation = 1.99,
                .loop = {.rounds = 100'000, .tolerance = 1e-5, .sync = Async{1, 20}, .slowdown = by_turns}});
  CHECK(fit.report.converged());
  CHECK_THAT(fit.objective, WithinRel(fit_admm(cluster(), data, {.l1 = 0.01}).objective, 1e-6));
}

TEST_CASE("ADMM refuses bad data and options on all ranks") {
  Table<double> table{4, 1, {-2, -1, 1, 2}, {0, 0, 2, 1}};
  const auto fails_with = [&](const AdmmOptions& options, const char* message) {
    CHECK_THROWS_WITH(fit_admm(cluster(), table.spread(), options), contains(message));
  };
  fails_with({.loss = AdmmLoss::hinge}, "row 2 (counting from 0): the target is none of");
  fails_with({.l1 = -1}, "l1 must be finite and not negative");
  fails_with({.loss = AdmmLoss::custom_regression}, "a custom loss must be passed");
  fails_with({.loop = {.sync = Async{.min_ready = 99}}}, "min_ready must be from 1 to");
  fails_with({.rho = 0}, "rho must be from");
  fails_with({.relaxation = 2}, "between 0 and 2");
  fails_with({.loop = {.sync = Fsp{}}}, "no Fsp, migration or stealing");
  table.y = {1, 1, 1, 1};
  fails_with({.loss = AdmmLoss::logistic}, "of one class");
  CHECK(fit_admm(cluster(), table.spread()).model.intercept == 1);
  table.weights = {1, 1, 1, -1};
  fails_with({}, "row 3 (counting from 0): the weight is negative");
  table.weights = {0, 0, 0, 0};
  fails_with({}, "no rows with a weight above 0");
  table.weights = {1, 0, 0, 0};
  table.x[3] = NAN;
  fails_with({}, "row 3 (counting from 0): feature column 0 is NaN");
}

}  // namespace
}  // namespace test
