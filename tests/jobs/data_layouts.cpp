#include "jobs/cnn_support.hpp"
#include "jobs/kmeans_support.hpp"
#include "jobs/linear_support.hpp"
#include "metamr/data/partition.hpp"
#include "metamr/jobs/cnn.hpp"
#include "support/budget.hpp"
#include "support/sparse_table.hpp"

// The shipped jobs give the same answers however their rows are stored and split.

namespace test {
namespace {

using namespace metamr;

enum class Layout : std::uint8_t { streamed, borrowed, round_robin };

template <class T>
Dataset<T> laid_out(const Table<T>& table, Layout layout) {
  if (layout == Layout::round_robin) return repartition(cluster(), table.spread(), {Partition::Kind::round_robin});
  const Extent mine = uneven_share(table.rows);
  const Budget budget{std::max<Index>(mine.count, 64) * table.columns * Index{sizeof(T)} / 2};
  const auto data = layout == Layout::borrowed ? borrow(cluster(), table.arrays(mine)) : table.spread();
  CHECK(data.streams() == (mine.count > 0));
  return data;
}

SparseTable<double> sparse_regression(Index targets) {
  auto table = SparseTable<double>::random(600, 20, 4, targets);
  for (Index i = 0; i < table.rows(); ++i) {
    table.weights.push_back(static_cast<double>(i % 4));
    for (Index k = table.offsets[i]; k < table.offsets[i + 1]; ++k) {
      table.values[k] += 2;
      table.y[i * targets] += table.values[k] * (table.indices[k] % 3 - 1);
    }
  }
  return table;
}

TEST_CASE("regression takes any layout") {
  const Layout layout = GENERATE(Layout::streamed, Layout::borrowed, Layout::round_robin);
  auto table = awkward_table<double>(1300, 6, 1);
  for (Index i = 0; i < table.rows; ++i) table.weights.push_back(static_cast<double>(i % 3));
  const auto data = laid_out(table, layout);
  const std::vector<double> expected = reference_fit(table, 0, 0, true);
  for (const LinearSolver solver : {LinearSolver::direct, LinearSolver::gd, LinearSolver::sgd}) {
    const LinearFit fit = fit_linear(cluster(), data, {.solver = solver, .batch = 200, .loop = {.tolerance = 1e-15}});
    CHECK(relative_error(parameters(fit.model), expected) < 1e-6);
  }
  for (Index i = 0; i < table.rows; ++i) table.at(i, 1) = table.at(i, 0);
  CHECK(fit_linear(cluster(), laid_out(table, layout)).rank == 5);
  table.at(1290, 4) = NAN;
  CHECK_THROWS_WITH(fit_linear(cluster(), laid_out(table, layout)),
                    contains("row 1290 (counting from 0): feature column 4"));
}

TEST_CASE("k-means takes any layout") {
  const Layout layout = GENERATE(Layout::streamed, Layout::borrowed, Layout::round_robin);
  const auto table = blobs_of<float>(700, GENERATE(3, 40), 5, 0.9);
  const auto data = laid_out(table, layout);
  for (const KMeansInit init : {KMeansInit::parallel, KMeansInit::first}) {
    const KMeansOptions options{.k = 6, .init = init, .loop = {.rounds = 5, .tolerance = 0}};
    const KMeansFit expected = clustered(table, options);
    const KMeansFit fit = fit_kmeans(cluster(), data, options);
    CHECK(fit.sizes == expected.sizes);
    CHECK(relative_error(fit.model.centers, expected.model.centers) < 1e-12);
    const Extent block = uneven_share(table.rows);
    CHECK((move_values(cluster(), data.holding(), fit.labels.to_vector(), {block.first, block.count}) ==
           expected.labels.to_vector()));
  }
}

TEST_CASE("a network trains on any layout") {
#ifndef METAMR_WITH_CUDNN
  if (cluster().space() == Space::device) return;
#endif
  const Layout layout = GENERATE(Layout::streamed, Layout::borrowed, Layout::round_robin);
  const auto table = striped_images<double>(600, {6, 6, 1}, 3);
  // Rows that take turns are shuffled in other shards, so only a whole batch is the same.
  const CnnOptions options{.layers = parse_layers("conv 2 3, relu, dropout 0.2, dense"),
                           .batch = layout == Layout::round_robin ? table.rows : 128,
                           .epochs = 2};
  const CnnFit expected = fit_cnn(cluster(), table.spread(), options);
  const auto data = laid_out(table, layout);
  const CnnFit fit = fit_cnn(cluster(), data, options);
  CHECK(relative_error(fit.model.parameters, expected.model.parameters) < 1e-9);
  CHECK_THAT(score(cluster(), fit.model, data).loss,
             WithinRel(score(cluster(), fit.model, table.spread()).loss, 1e-12));
}

TEST_CASE("gd and the direct solver find the dense answer on sparse rows, and predict alike") {
  const LinearSolver solver = GENERATE(LinearSolver::gd, LinearSolver::direct);
  const Index targets = GENERATE(1, 3);
  const bool intercept = GENERATE(true, false);
  const auto table = sparse_regression(targets);
  const auto data = table.spread();
  const LinearFit fit =
      fit_linear(cluster(), data, {.solver = solver, .l2 = 0.01, .intercept = intercept, .loop = {.tolerance = 0}});
  CHECK(fit.report.converged());
  for (Index t = 0; t < targets; ++t) {
    CHECK(relative_error(parameters(fit.model, t), reference_fit(table.dense(), t, 0.01, intercept)) < 1e-8);
  }
  const auto dense = table.dense().spread();
  CHECK(relative_error(predict(cluster(), fit.model, data), predict(cluster(), fit.model, dense)) < 1e-13);
  CHECK_THAT(fit.r2, WithinRel(score(cluster(), fit.model, dense).r2, 1e-12));
}

TEST_CASE("gd takes sparse rows of a million columns, of which one is constant") {
  constexpr Index columns = 1'000'000;
  SparseTable<float> table{.columns = columns};
  for (Index i = 0; i < 300; ++i) {
    table.indices.insert(table.indices.end(), {0, static_cast<ColumnIndex>(columns - 1 - i % 3)});
    table.values.insert(table.values.end(), {0.1F, static_cast<float>(i % 5)});
    table.offsets.push_back(2 * i + 2);
    table.y.push_back(static_cast<float>(7 + i % 5 * (i % 3 + 1)));
  }
  const LinearFit fit =
      fit_linear(cluster(), table.spread(), {.solver = LinearSolver::gd, .loop = {.rounds = 5, .tolerance = 0}});
  std::vector<double> expected(columns - 3);
  expected.insert(expected.end(), {3, 2, 1, 7});
  CHECK(relative_error(parameters(fit.model), expected) < 1e-5);
}

TEST_CASE("sparse rows that cannot be fitted are refused") {
  auto table = sparse_regression(1);
  const LinearOptions options{.solver = GENERATE(LinearSolver::gd, LinearSolver::direct)};
  CHECK_THROWS_WITH(fit_linear(cluster(), table.spread(), {.solver = LinearSolver::sgd}), contains("use gd or direct"));
  table.values[table.offsets[5] + 1] = INFINITY;
  CHECK_THROWS_WITH(
      fit_linear(cluster(), table.spread(), options),
      contains(detail::text("row 5 (counting from 0): feature column ", table.indices[table.offsets[5] + 1])));
}

TEST_CASE("a sparse column far from 0 keeps its digits in f32") {
  const SparseTable<float> offset{1, {0, 1, 2, 3}, {0, 0, 0}, {100000, 100001, 100002}, {1, 2, 3}};
  const LinearFit fit = fit_linear(cluster(), offset.spread(), {.solver = LinearSolver::gd});
  CHECK(fit.report.converged());
  CHECK(relative_error(parameters(fit.model), std::vector<double>{1, -99999}) < 1e-6);
}

}  // namespace
}  // namespace test
