// Linear and logistic fits on columns with offsets, huge cells and near dependence: the optimum, or no claim of it.

#include <numeric>
#include <random>

#include "checkpoints/folder.hpp"
#include "jobs/hard_columns.hpp"
#include "jobs/logistic/solver.hpp"
#include "jobs/smooth/centred_job.hpp"
#include "jobs/smooth/inspector.hpp"
#include "jobs/smooth/sketch.hpp"
#include "metamr/cpu/cpu.hpp"
#include "metamr/data/load.hpp"
#include "metamr/jobs/admm.hpp"
#include "metamr/jobs/linear_regression.hpp"
#include "metamr/jobs/logistic_regression.hpp"
#include "metamr/jobs/pca.hpp"
#include "support/catch.hpp"
#include "support/known_data.hpp"

namespace test {
namespace {

using namespace metamr;

const LinearOptions gd{.solver = LinearSolver::gd};

template <class Fit>
void check_optimal(const Fit& fit, double optimum, double tolerance = 1e-8) {
  CAPTURE(optimum, fit.report.rounds, fit.report.reason);
  CHECK(fit.report.converged());
  CHECK_THAT(fit.objective, WithinRel(optimum, tolerance));
}

/// So many random mixes of the table's columns, rounded to floats.
Table<float> mixed_columns(const Table<double>& plain, Index count) {
  const Index rank = plain.columns;
  const Table<double> mixes = Table<double>::random(count, rank);
  Table<float> wide{plain.rows, count, {}, {plain.y.begin(), plain.y.end()}};
  for (Index i = 0; i < plain.rows; ++i) {
    const double* const row = &plain.x[i * rank];
    for (Index j = 0; j < count; ++j)
      wide.x.push_back(static_cast<float>(std::inner_product(row, row + rank, &mixes.x[j * rank], 0.0)));
  }
  return wide;
}

void check_logistic(const Table<double>& table, double optimum, double tolerance = 1e-8) {
  check_optimal(fit_logistic(cluster(), table.spread()), optimum, tolerance);
  check_optimal(fit_logistic(cluster(), sparse_form(table).spread()), optimum, tolerance);
}

void check_linear(const Table<double>& table, double optimum, double tolerance = 1e-8) {
  check_optimal(fit_linear(cluster(), table.spread(), gd), optimum, tolerance);
  check_optimal(fit_linear(cluster(), sparse_form(table).spread(), gd), optimum, tolerance);
}

Index row_of_class(const Table<double>& table, Index label, Index first = 1) {
  Index row = first;
  while (table.targets() == 1 ? table.y[row] != static_cast<double>(label)
                              : table.y[row * table.targets() + label] != 1)
    ++row;
  return row;
}

/// Each column after the first is the first plus this share of its own values.
Table<double> correlated(Table<double> table, double share) {
  for (Index i = 0; i < table.rows; ++i) {
    for (Index j = 1; j < table.columns; ++j) table.at(i, j) = table.at(i, 0) + share * table.at(i, j);
  }
  return table;
}

/// Rounds, surveys, and the two passes that a fit takes for its scales and its targets.
template <class T>
Index passes_to_converge(const Dataset<T>& data, double l2) {
  const LogisticOptions options = detail::with_limits(LogisticOptions{.l2 = l2});
  const ColumnMoments moments = column_moments(cluster(), data);
  Checkpoint none;
  logistic::Searcher searcher{cluster(), data, moments, options, none};
  smooth::Solver solver = searcher.solver();
  Index surveys = 0;
  solver.survey = [&, survey = solver.survey](const auto&... arguments) { return ++surveys, survey(arguments...); };
  const smooth::Point zero = smooth::Point::zero(data.outputs() > 2 ? data.outputs() : 1, data.columns());
  const Report report = smooth::converge(cluster(), solver, zero, options.loop, none).report;
  CHECK(report.converged());
  return report.rounds + surveys + 2;
}

TEST_CASE("logistic regression fits the breast cancer data in 50 passes", "[public]") {
  const auto path = public_data("breast-cancer.csv");
  if (!path) return;
  const auto data = load<double>(cluster(), *path);
  check_optimal(fit_logistic(cluster(), data, {.l2 = 1e-4}), 0.0757691448020, 1e-10);
  CHECK(passes_to_converge(data, 1e-4) <= 50);
  CHECK(passes_to_converge(load<float>(cluster(), *path), 1e-4) <= 50);
}

TEST_CASE("correlated columns cost a penalised fit few passes, with any number of classes") {
  for (const Index classes : {2, 3, 4}) {
    CAPTURE(classes);
    const Table<double> table = correlated(counts_table(2, classes, 12, 600), 0.003);
    CHECK(passes_to_converge(table.spread(), 1e-4) <= (classes == 2 ? 50 : 100));
    const double optimum = fit_logistic(cluster(), table.spread(), {.l2 = 1e-4}).objective;
    for (const Sync& sync : {Sync{Fsp{}}, Sync{Async{}}})
      check_optimal(fit_logistic(cluster(), table.spread(), {.l2 = 1e-4, .loop = {.sync = sync}}), optimum);
  }
}

TEST_CASE("a huge cell leaves a penalised softmax at the optimum of the other rows") {
  const Table<double> plain = counts_table(1, 4, 3, 300);
  const LogisticFit fit = fit_logistic(cluster(), plain.spread(), {.l2 = 1e-3});
  Index top = 0;
  for (Index t = 1; t < 4; ++t) top = fit.model.coefficients[3 * t] > fit.model.coefficients[3 * top] ? t : top;
  Table<double> huge = plain;
  huge.x.insert(huge.x.end(), {1e12, 0, 0});
  ++huge.rows;
  for (Index t = 0; t < 4; ++t) huge.y.push_back(t == top ? 1 : 0);
  const double share = 300.0 / 301;
  check_optimal(fit_logistic(cluster(), huge.spread(), {.l2 = 1e-3 * share}), fit.objective * share);
}

TEST_CASE("where a huge cell ties some classes, a penalised softmax ends with coefficients that sum to 0") {
  for (Index label = 0; label < 4; ++label) {
    CAPTURE(label);
    Table<double> table = counts_table(1, 4, 3, 300);
    table.at(row_of_class(table, label), 0) = 1e9;
    const LogisticFit fit = fit_logistic(cluster(), table.spread(), {.l2 = 0.1});
    const std::vector<double>& w = fit.model.coefficients;
    CHECK(fit.report.converged());
    for (Index j = 0; j < 3; ++j) CHECK(std::abs(w[j] + w[3 + j] + w[6 + j] + w[9 + j]) < 1e-4);
  }
}

TEST_CASE("where huge cells tie some classes, f64 converges, and f32 does not claim to unless it has", "[once][cpu]") {
  for (Index label = 0; label < 4; ++label) {
    CAPTURE(label);
    Table<double> table = counts_table(1, 4, 3, 300);
    table.at(row_of_class(table, label), 0) = 0x1p40;
    table.at(row_of_class(table, 3 - label, 40), 1) = 0x1p38;
    const LogisticFit exact = fit_logistic(cluster(), table.spread(), {.l2 = 1e-3});
    CHECK(exact.report.converged());
    const Table<float> narrow{table.rows, 3, {table.x.begin(), table.x.end()}, {table.y.begin(), table.y.end()}};
    const LogisticFit fit = fit_logistic(cluster(), narrow.spread(), {.l2 = 1e-3});
    CAPTURE(fit.objective, exact.objective, fit.report.converged());
    CHECK((!fit.report.converged() || fit.objective <= exact.objective * (1 + 1e-6)));
  }
}

TEST_CASE("a fit that is slow enough to restart stops in whichever round it is told to, and resumes there") {
  const auto data = correlated(counts_table(2, 3, 12, 600), 0.003).spread();
  const LogisticFit unbroken = fit_logistic(cluster(), data, {.l2 = 1e-4});
  const Folder folder;
  for (Index round = 1; round <= 20; ++round) {
    CAPTURE(round);
    const auto stop = [&](RoundEnd& end) { end.stop = end.number == round && cluster().rank() == 0; };
    const Report report =
        fit_logistic(cluster(), data, {.l2 = 1e-4, .loop = {.on_round = stop}, .checkpoint = folder.resuming()}).report;
    CHECK((report.reason == StopReason::callback && report.rounds == round));
  }
  CHECK(load_tensors(cluster(), folder.path()).tensors.contains("continued1/rounds"));
  const LogisticFit resumed = fit_logistic(cluster(), data, {.l2 = 1e-4, .checkpoint = folder.resuming()});
  CHECK(resumed.model.coefficients == unbroken.model.coefficients);
}

TEST_CASE("among many rows, a sample scales the first search for correlated columns") {
  for (const Index classes : {2, 3}) {
    CAPTURE(classes);
    Table<double> table = correlated(counts_table(3, classes, 20, 17'000), 0.2);
    for (Index i = 0; i < table.rows; ++i) {
      table.at(i, 5) = 7;
      table.at(i, 6) = i % 3000 == 0 ? 1 : 0;
      table.weights.push_back(static_cast<double>(i % 3));
    }
    const LogisticOptions brief{.l2 = 1e-4, .loop = {.rounds = 8, .tolerance = -1}};
    const LogisticFit fit = fit_logistic(cluster(), table.spread(), {.l2 = 1e-4});
    const double early = fit_logistic(cluster(), table.spread(), brief).objective;
    CHECK((fit.report.converged() && fit.model.coefficients[5] == 0));
    CHECK(early < 1.01 * fit.objective);
    const HostLevel host{Cpu{{.threads = 1}}};
    CHECK_THAT(fit_logistic(host, copy_of(host, table.arrays({0, table.rows})), brief).objective,
               WithinRel(early, 1e-9));
    const auto sparse = sparse_form(table).spread();  // which gets no sample
    CHECK(fit_logistic(cluster(), sparse, brief).objective - fit.objective > 4 * (early - fit.objective));
    check_optimal(fit_logistic(cluster(), sparse, {.l2 = 1e-4}), fit.objective);
  }
}

TEST_CASE("logistic regression keeps a column of Unix times, a huge cell or a sentinel, under every policy",
          "[known]") {
  for (const Sync& sync : {Sync{Bsp{}}, Sync{Fsp{}}, Sync{Async{}}}) {
    const LogisticOptions options{.loop = {.sync = sync}};
    check_optimal(fit_logistic(cluster(), load_sparse<double>(cluster(), case_file("unix-times.libsvm")), options),
                  0.49117702, 2e-8);
    for (const char* name : {"one-huge-cell.csv", "sentinel.csv"}) {
      CAPTURE(name, sync.index());
      check_optimal(fit_logistic(cluster(), load<double>(cluster(), case_file(name)), options), 0.48452070, 2e-8);
      check_optimal(fit_logistic(cluster(), load<float>(cluster(), case_file(name)), options), 0.48452070, 1e-6);
    }
  }
}

TEST_CASE("whichever rows Fsp's rounds leave out, the row of a huge cell does not strand the fit", "[once][cpu]") {
  const HostLevel host{Cpu{{.threads = 1}}};
  const auto data = load<double>(host, case_file("one-huge-cell.csv"));
  // With these, rounds that miss that row accept a point where its loss is huge; with the last, over and over.
  for (const unsigned seed : {389, 676, 4645}) {
    CAPTURE(seed);
    std::mt19937 random{seed};
    const auto rows = static_cast<Index>(10 + random() % 120);
    const Fsp fsp{.interval = static_cast<double>(1 + random() % 12), .block_rows = rows};
    double now = 0;
    const auto clock = [&] { return now += static_cast<double>(random() % 100) / 100; };
    check_optimal(fit_logistic(host, data, {.loop = {.sync = fsp, .clock = clock}}), 0.48452070, 2e-8);
  }
}

TEST_CASE("a column whose squares underflow is refused, unless a penalty leaves it no effect") {
  for (const double scale : {1e-158, 1e-170}) {
    CAPTURE(scale);
    Table<double> table = counts_table(0, 2, 2);
    for (Index i = 0; i < table.rows; ++i) table.at(i, 1) *= scale;
    const auto data = table.spread();
    const auto names_column = contains("feature column 1 (counting from 0) has values so small");
    CHECK_THROWS_WITH(fit_logistic(cluster(), data), names_column);
    CHECK_THROWS_WITH(fit_linear(cluster(), data), names_column);
    CHECK_THROWS_WITH(fit_linear(cluster(), data, gd), names_column);
    CHECK_THROWS_WITH(fit_admm(cluster(), data), names_column);
    CHECK(fit_linear(cluster(), data, {.l2 = 1e-3}).report.converged());
    for (Index i = 0; i < table.rows; ++i) table.at(i, 0) *= scale;
    CHECK_THROWS_WITH(fit_pca(cluster(), table.spread(), {.k = 1}), contains("squares underflow"));
  }
}

TEST_CASE("a loose tolerance does not lose the column of a huge cell") {
  const auto data = load<double>(cluster(), case_file("one-huge-cell.csv"));
  for (const double tolerance : {1e-4, 1e-8})
    check_optimal(fit_logistic(cluster(), data, {.loop = {.tolerance = tolerance}}), 0.48452070, 1e-3);
}

TEST_CASE("wherever a search leaves the row of a huge cell, the check sees the rest of its column", "[once][cpu]") {
  const HostLevel host{Cpu{{.threads = 1}}};
  Table<double> table = counts_table(0, 2, 2);
  const Index huge = row_of_class(table, 1);
  Table<double> blind = table;
  blind.weights.assign(table.rows, 1);
  blind.weights[huge] = 0;
  for (Index i = 0; i < table.rows; ++i) {
    table.at(i, 1) = i == huge ? 1e15 : table.at(i, 1) + 30 * table.y[i];
    blind.at(i, 1) = 0;
  }
  const LogisticFit fit = fit_logistic(host, copy_of(host, blind.arrays({0, table.rows})));
  const auto data = copy_of(host, table.arrays({0, table.rows}));
  const auto survey = [&](const auto&... arguments) { return smooth::survey(host, data.records(host), arguments...); };
  const smooth::Solver solver{{smooth::Loss::logistic, 0, true, 1e-15}, table.rows, 1, survey, {}, {}};
  const smooth::Inspector inspector{host, solver, LogisticOptions::default_limits.tolerance};
  for (int quarters = 40; quarters < 160; ++quarters) {
    smooth::Point point{{0, 0}, {fit.model.coefficients[0], quarters / 4e15, fit.model.intercept[0]}};
    const smooth::Finding finding = inspector.inspect(point, fit.objective);
    CAPTURE(quarters);
    CHECK(finding.newton.fall > inspector.negligible(finding.objective));
  }
}

TEST_CASE("gd and sgd fit a polynomial of degree 12, or do not claim to", "[known]") {
  const auto data = load<double>(cluster(), case_file("polynomial.csv"));
  check_optimal(fit_linear(cluster(), data, gd), 0.00062698, 1e-4);
  check_optimal(fit_linear(cluster(), data, {.solver = LinearSolver::sgd}), 0.00062698, 1e-4);
  const LinearFit flexible = fit_linear(cluster(), data, {.solver = LinearSolver::gd, .loop = {.sync = Fsp{}}});
  CHECK((!flexible.report.converged() || flexible.objective < 0.00062698 * (1 + 1e-4)));
}

TEST_CASE("shifting or rescaling a column, or storing rows sparse, changes no fit's objective") {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    const auto classes = static_cast<Index>(1 + seed % 3);
    const Table<double> plain = counts_table(seed, classes);
    Table<double> table = plain;
    for (Index j = 0; j < table.columns; ++j) {
      const std::uint64_t bits = random_bits(seed, j);
      const double shift = bits % 3 == 0 ? 0 : std::pow(10, bits / 3 % 10);
      const double scale = std::pow(10.0, static_cast<double>(bits / 30 % 13) - 6);
      for (Index i = 0; i < table.rows; ++i) table.at(i, j) = (table.at(i, j) + shift) * scale;
    }
    CAPTURE(seed);
    classes == 1 ? check_linear(table, fit_linear(cluster(), plain.spread()).objective)
                 : check_logistic(table, NewtonReference{plain}.optimum(12));
  }
}

TEST_CASE("huge cells on either side of the boundary leave a fit at its optimum") {
  std::uint64_t seed = 0;
  for (const double huge : {999999999.0, -1e15}) {
    for (const Index classes : {2, 3}) {
      for (Index label = 0; label < classes; ++label) {
        Table<double> table = counts_table(++seed / 3, classes, 2, 90);
        table.at(row_of_class(table, label), 0) = huge;
        CAPTURE(huge, classes, label);
        check_logistic(table, NewtonReference{table}.optimum(50));
        table.at(row_of_class(table, classes - 1 - label, 40), 1) = huge;
        check_logistic(table, NewtonReference{table}.optimum(50));
      }
    }
    Table<double> table = counts_table(seed, 1);
    table.at(7, 0) = table.at(20, 2) = huge;
    check_linear(table, fit_linear(cluster(), table.spread()).objective);
  }
}

TEST_CASE("a fit finds what lies in the small difference of two columns") {
  for (const Index classes : {1, 2, 3}) {
    CAPTURE(classes);
    const auto check = [&](const Table<double>& table, const Table<double>& apart) {
      classes == 1 ? check_linear(table, fit_linear(cluster(), apart.spread()).objective, 1e-6)
                   : check_logistic(table, NewtonReference{apart}.optimum(12), 1e-6);
      auto wide = sparse_form(table);
      wide.columns = 300;
      classes == 1 ? check_optimal(fit_linear(cluster(), wide.spread(), gd),
                                   fit_linear(cluster(), apart.spread()).objective, 1e-5)
                   : check_optimal(fit_logistic(cluster(), wide.spread()), NewtonReference{apart}.optimum(12), 1e-5);
    };
    Table<double> apart = counts_table(5, classes);
    for (Index i = 0; i < apart.rows; ++i) apart.at(i, 0) *= 1e7;
    Table<double> times = apart;
    for (Index i = 0; i < times.rows; ++i) times.at(i, 1) += times.at(i, 0) += 1.7e9;
    check(times, apart);

    Table<double> missing = counts_table(6, classes);
    for (Index i = 0; i < missing.rows; i += 7) missing.at(i, 0) = missing.at(i, 1) = 999999999;
    apart = missing;
    for (Index i = 0; i < apart.rows; ++i) apart.at(i, 1) -= apart.at(i, 0);
    check(missing, apart);
    const Table<float> single{
        missing.rows, 3, {missing.x.begin(), missing.x.end()}, {missing.y.begin(), missing.y.end()}};
    classes == 1 ? check_optimal(fit_linear(cluster(), single.spread(), gd),
                                 fit_linear(cluster(), apart.spread()).objective, 1e-5)
                 : check_optimal(fit_logistic(cluster(), single.spread()), NewtonReference{apart}.optimum(12), 1e-5);
  }
}

TEST_CASE("several targets keep their digits in a sparse column far from 0") {
  const Table<double> one = counts_table(7, 1);
  Table<double> plain{one.rows, one.columns, one.x};
  for (Index i = 0; i < one.rows; ++i) plain.y.insert(plain.y.end(), {one.y[i], one.y[i] * one.y[i] + 1e6});
  const double optimum = fit_linear(cluster(), plain.spread()).objective;
  Table<double> far = plain;
  for (Index i = 0; i < far.rows; ++i) far.at(i, 0) += 1e9;
  check_linear(far, optimum, 1e-6);
  for (Index i = 0; i < far.rows; ++i) far.at(i, 0) -= 1e9 - 1e6;
  const auto sparse = sparse_form(far);
  const SparseTable<float> single{
      3, sparse.offsets, sparse.indices, {sparse.values.begin(), sparse.values.end()}, {far.y.begin(), far.y.end()}};
  check_optimal(fit_linear(cluster(), single.spread(), gd), fit_linear(cluster(), single.dense().spread()).objective,
                1e-6);
}

TEST_CASE("sparse rows are centred in runs that cover them once", "[once][cpu]") {
  const HostLevel host{Cpu{{.threads = 1}}};
  const SparseTable<float> table{3, {0, 3, 4, 6, 7}, {0, 1, 2, 0, 0, 2, 0}, {11, 2, 3, 14, 15, 6, 17}, {1, 2, 3, 4}};
  const auto data = copy_of_sparse(host, table.arrays({0, 4}));
  const double centre = 10.5;
  for (const Index most_cells : {1, 3, 100}) {
    std::vector<double> seen;
    smooth::for_each_centred(host, data.records(host).slice({1, 3}), View{&centre, 1}, most_cells,
                             [&](const auto& run) {
                               for (Index i = 0; i < run.size(); ++i) {
                                 const auto row = run[i];
                                 seen.insert(seen.end(), {static_cast<double>(row.index), row.y, row.weight});
                                 seen.insert(seen.end(), row.x.values.begin(), row.x.values.end());
                               }
                             });
    CHECK(seen == std::vector<double>{1, 2, 1, 3.5, 2, 3, 1, 4.5, 6, 3, 4, 1, 6.5});
  }
}

TEST_CASE("a sample of many rows bounds the fall from above, or estimates it", "[once][cpu]") {
  const HostLevel host{Cpu{{.threads = 1}}};
  const Table<double> table = counts_table(1, 3, 3, 12'000);
  const auto data = copy_of(host, table.arrays({0, table.rows}));
  const LogisticFit fit = fit_logistic(host, data, {.l2 = 1e-4});
  const auto survey = [&](const auto&... arguments) { return smooth::survey(host, data.records(host), arguments...); };
  const smooth::Solver solver{{smooth::Loss::logistic, 1e-4, true, 1e-15}, table.rows, 1, survey, {}, {}};
  const smooth::Inspector inspector{host, solver, LogisticOptions::default_limits.tolerance};
  const auto inspect = [&](double miss, smooth::Sample sample) {
    smooth::Point point{{0, 0, 0}, fit.model.coefficients};
    point.values.insert(point.values.end(), fit.model.intercept.begin(), fit.model.intercept.end());
    point.values[0] += miss;
    return inspector.inspect(point, fit.objective, sample);
  };
  const smooth::Finding bound = inspect(2e-8, smooth::Sample::bounds);
  CHECK(bound.probe.sampled_below > 0);
  CHECK(bound.newton.fall > inspect(2e-8, smooth::Sample::none).newton.fall);
  CHECK(inspect(1e-3, smooth::Sample::bounds).probe.sampled_below == 0);
  const smooth::Finding estimate = inspect(1e-3, smooth::Sample::estimates);
  CHECK(estimate.probe.sampled_below > 0);
  CHECK_THAT(estimate.newton.fall, WithinRel(inspect(1e-3, smooth::Sample::none).newton.fall, 0.5));
}

TEST_CASE("a sketch is the same on any level and split, from dense and from sparse rows") {
  constexpr Index columns = 9;
  constexpr Index classes = 3;
  Table<double> table = Table<double>::random(2000, columns);
  for (double& value : table.x) value = std::abs(value) < 0.5 ? 0 : value;
  for (Index i = 0; i < table.rows; ++i) table.y[i] = static_cast<double>(i % classes);
  smooth::Point point{std::vector<double>(columns), random_values<double>(classes * (columns + 1), 3)};
  for (double& value : point.values) value *= 4;
  const smooth::Probe probe{.detail = smooth::Detail::sketch, .settled_below = 0.01};
  const auto sketch = [&](const Level& level, const auto& data) {
    smooth::Survey sums = smooth::survey(level, data.records(level), point, probe, point.values);
    sums.features.insert(sums.features.end(), sums.ones.begin(), sums.ones.end());
    return sums.features;
  };
  const HostLevel host{Cpu{{.threads = 1}}};
  const std::vector<double> expected = sketch(host, copy_of(host, table.arrays({0, table.rows})));
  CHECK(std::ranges::count(expected, 0.0) < std::ssize(expected) / 4);
  CHECK(relative_error(sketch(cluster(), table.spread()), expected) < 1e-12);
  CHECK(relative_error(sketch(cluster(), sparse_form(table).spread()), expected) < 1e-12);

  // A GPU's route, for a shard that holds every third row.
  const auto data = copy_of(host, table.arrays({0, table.rows}));
  Rows<double> rows = data.records(host);
  rows.shard_index = 50;
  rows.index_step = 3;
  std::vector<double> curvatures = random_values<double>(table.rows * classes, 4);
  const smooth::SurveyState state{
      probe, classes, false, {}, {}, {point.values.data(), columns}, {}, {{curvatures.data(), table.rows, classes}, 0}};
  const Index keys = classes * probe.block_rows(columns);
  const MapReduceJob job{smooth::SketchRow{}, Several{KeyedSum<double>{keys, columns}, KeyedSum<double>{keys}}};
  const auto emitted = job.run(host, rows, state);
  std::vector<double> features(keys * columns);
  std::vector<double> ones(keys);
  smooth::gather_sketch(host, rows, state, features.data(), ones.data());
  CHECK(relative_error(features, View{emitted[part<0>].data(), keys * columns}) < 1e-12);
  CHECK(relative_error(ones, View{emitted[part<1>].data(), keys}) < 1e-12);
}

TEST_CASE("among many rows, a fit finds a huge cell, and columns that differ in only a few") {
  for (const Index classes : {1, 2, 3}) {
    CAPTURE(classes);
    const auto check = [&](const Table<double>& table, const Table<double>& plain, double share) {
      if (classes == 1) {
        check_optimal(fit_linear(cluster(), table.spread(), gd), fit_linear(cluster(), table.spread()).objective, 1e-6);
      } else {
        check_optimal(fit_logistic(cluster(), table.spread()),
                      share * fit_logistic(cluster(), plain.spread()).objective, 1e-6);
      }
    };
    Table<double> apart = counts_table(5, classes, 3, 6000);
    for (Index i = 12; i < apart.rows; ++i) apart.at(i, 1) = 0;
    for (Index i = 0; i < 12; ++i) apart.at(i, 1) = 1 + static_cast<double>(i % 2);
    Table<double> close = apart;
    for (Index i = 0; i < close.rows; ++i) close.at(i, 1) = close.at(i, 0) + close.at(i, 1) / 0x1p14;
    check(close, apart, 1);

    // The row of the huge cell is classified with certainty, and adds nothing to the others' loss.
    const Table<double> plain = counts_table(1, classes, 3, 6000);
    Table<double> huge = plain;
    huge.x.insert(huge.x.end(), {1e12, 0, 0});
    ++huge.rows;
    const bool rises =
        classes == 1 || fit_logistic(cluster(), plain.spread()).model.coefficients[classes == 2 ? 0 : 6] > 0;
    if (classes < 3) huge.y.push_back(rises ? 1 : 0);
    if (classes == 3) huge.y.insert(huge.y.end(), {rises ? 0.0 : 1.0, 0, rises ? 1.0 : 0.0});
    check(huge, plain, 6000.0 / 6001);
  }
}

TEST_CASE("a fit that is too wide for a whole Hessian mends its scaling too") {
  Table<double> narrow = counts_table(2, 2);
  narrow.at(row_of_class(narrow, 0), 0) = narrow.at(row_of_class(narrow, 0, 40), 1) = 1e15;
  narrow.at(row_of_class(narrow, 1), 2) = 1e15;
  for (Index i = 0; i < narrow.rows; ++i) narrow.at(i, 1) = -narrow.at(i, 1);
  auto wide = sparse_form(narrow);
  wide.columns = 300;
  const double optimum = NewtonReference{narrow}.optimum(50);
  check_optimal(fit_logistic(cluster(), wide.spread()), optimum);
  check_optimal(fit_logistic(cluster(), wide.dense().spread()), optimum);
}

TEST_CASE("separable classes give a model that classifies them, and no claim of an optimum", "[known]") {
  const Table<double> line{4, 1, {1, 2, 3, 4}, {0, 0, 1, 1}};
  const LogisticFit fit = fit_logistic(cluster(), line.spread());
  CHECK((fit.separable && fit.report.reason == StopReason::stalled));
  CHECK(fit.accuracy == 1);
  const LogisticFit penalised = fit_logistic(cluster(), line.spread(), {.l2 = 1e-3});
  CHECK((!penalised.separable && penalised.report.converged()));

  // The last column marks some rows of one class. The others keep their best fit.
  Table<double> partly = counts_table(3, 2);
  Table<double> others{0, 2};
  for (Index i = 0; i < partly.rows; ++i) {
    partly.at(i, 2) = i < 20 && partly.y[i] == 1 ? 1 : 0;
    if (partly.at(i, 2) == 1) continue;
    others.x.insert(others.x.end(), {partly.at(i, 0), partly.at(i, 1)});
    others.y.push_back(partly.y[i]);
    ++others.rows;
  }
  const LogisticFit part = fit_logistic(cluster(), partly.spread());
  CHECK((part.separable && !part.report.converged()));
  CHECK_THAT(part.objective * 150, WithinRel(NewtonReference{others}.optimum(12) * others.rows, 1e-8));
}

TEST_CASE("one class, or a group of them, that lies apart from the others is separable too") {
  for (const Index classes : {3, 4}) {
    Table<double> table = counts_table(3, classes);
    for (Index i = 0; i < table.rows; ++i)
      table.at(i, 2) += 100 * (table.y[i * classes] + (classes == 4 ? table.y[i * classes + 1] : 0));
    const LogisticFit fit = fit_logistic(cluster(), table.spread());
    CHECK((fit.separable && !fit.report.converged() && fit.accuracy < 1));
  }
}

TEST_CASE("dependent and constant columns are not taken for separable classes") {
  const Table<double> plain = counts_table(4, 3, 2);
  Table<double> table{plain.rows, 4, {}, plain.y};
  for (Index i = 0; i < plain.rows; ++i)
    table.x.insert(table.x.end(),
                   {plain.at(i, 0) / 10, 0.1, plain.at(i, 1) / 10, plain.at(i, 0) / 10 + plain.at(i, 1) / 10});
  const double optimum = NewtonReference{plain}.optimum(12);
  check_logistic(table, optimum);
  const Table<float> single{table.rows, 4, {table.x.begin(), table.x.end()}, {table.y.begin(), table.y.end()}};
  check_optimal(fit_logistic(cluster(), single.spread()), optimum, 1e-6);
}

TEST_CASE("many f32 columns of low rank are not fitted by their rounding") {
  const Table<double> plain = counts_table(4, 2, 4);
  const Table<float> wide = mixed_columns(plain, 300);
  check_optimal(fit_logistic(cluster(), wide.spread()), fit_logistic(cluster(), plain.spread()).objective, 1e-5);
  check_optimal(fit_linear(cluster(), wide.spread(), gd), fit_linear(cluster(), plain.spread()).objective, 1e-5);
}

TEST_CASE("gd does not creep along the rounding of dependent f32 columns", "[once]") {
  for (std::uint64_t seed = 260; seed < 270; ++seed) {
    const Table<double> plain = counts_table(seed, 2, 4, 2000);
    const LinearFit fit = fit_linear(cluster(), mixed_columns(plain, 300).spread(), gd);
    check_optimal(fit, fit_linear(cluster(), plain.spread()).objective, 1e-6);
    CHECK(fit.report.rounds < 100);
  }
}

TEST_CASE("a column that marks easy rows of both classes does not separate them") {
  Table<double> table = counts_table(3, 2);
  const LogisticModel model = fit_logistic(cluster(), table.spread()).model;
  for (Index i = 0; i < table.rows; ++i) {
    table.at(i, 2) = i < 10 ? 1 : 0;
    if (i < 10) table.at(i, 0) = (table.y[i] == 1 ? 25 : -25) / model.coefficients[0];
  }
  check_optimal(fit_logistic(cluster(), table.spread()), NewtonReference{table}.optimum(40));
}

TEST_CASE("a fit that restarts counts its rounds once, keeps to its limit, and resumes with the same bits") {
  const auto data = load<double>(cluster(), case_file("one-huge-cell.csv"));
  std::vector<Index> numbers;
  const LogisticFit unbroken =
      fit_logistic(cluster(), data, {.loop = {.on_round = [&](RoundEnd& end) { numbers.push_back(end.number); }}});
  const Index rounds = unbroken.report.rounds;
  CHECK((std::ssize(numbers) == rounds && numbers.back() == rounds && std::ranges::is_sorted(numbers)));
  CHECK(unbroken.report.ranks.back().records == rounds * all_gather(cluster(), data.local_rows()).back());

  const Folder folder;
  for (const Index limit : {Index{5}, rounds - 4, rounds - 2}) {
    const Report report =
        fit_logistic(cluster(), data, {.loop = {.rounds = limit}, .checkpoint = folder.resuming()}).report;
    CHECK((report.reason == StopReason::round_limit && report.rounds == limit));
  }
  for (const Index resumed : {rounds - 2, rounds}) {
    const LogisticFit fit = fit_logistic(cluster(), data, {.checkpoint = folder.resuming()});
    CHECK((fit.report.converged() && fit.report.resumed_rounds == resumed));
    CHECK(fit.model.coefficients == unbroken.model.coefficients);
  }
}

TEST_CASE("class numbers give the fits of their one-hot form") {
  for (const Index classes : {2, 4}) {
    Table<double> numbered = counts_table(1, 1);
    Table<double> one_hot = numbered;
    one_hot.y.clear();
    for (Index i = 0; i < numbered.rows; ++i) {
      numbered.weights.push_back(0.1 + static_cast<double>(i % 3));
      numbered.y[i] = std::fmod(std::floor(std::abs(numbered.y[i])), classes);
      for (Index j = 0; j < classes; ++j) one_hot.y.push_back(numbered.y[i] == static_cast<double>(j) ? 1 : 0);
    }
    one_hot.weights = numbered.weights;
    Schema schema{.classes = {"a", "b", "c", "d"}, .class_numbers = true};
    schema.classes.resize(classes);
    const auto data = [&] { return copy_of(cluster(), numbered.arrays(uneven_share(numbered.rows)), schema); };
    const LogisticFit fit = fit_logistic(cluster(), data(), {.l2 = 0.01});
    CHECK(fit.model.coefficients == fit_logistic(cluster(), one_hot.spread(), {.l2 = 0.01}).model.coefficients);
    CHECK(score(cluster(), fit.model, data()).accuracy == score(cluster(), fit.model, one_hot.spread()).accuracy);
    const double optimum = fit_linear(cluster(), one_hot.spread()).objective;
    const auto sparse = sparse_form(numbered);
    check_optimal(fit_linear(cluster(), data(), gd), optimum);
    check_optimal(fit_linear(cluster(), data(), {.solver = LinearSolver::sgd}), optimum);
    check_optimal(
        fit_linear(cluster(), copy_of_sparse(cluster(), sparse.arrays(uneven_share(numbered.rows)), schema), gd),
        optimum);
    numbered.y[9] = -1;
    CHECK_THROWS_WITH(fit_logistic(cluster(), data()), contains("row 9") && contains("no class"));
    CHECK_THROWS_WITH(fit_linear(cluster(), data(), gd), contains("row 9") && contains("no class"));
  }
}

}  // namespace
}  // namespace test
