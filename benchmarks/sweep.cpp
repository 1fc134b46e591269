// A whole call of each job on each kind of data, in shapes and types drawn from BENCH_SEED, on the device that
// BENCH_DEVICE names. peers/sweep.py reads the cases from their names, and draws the same rows.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "blobs.hpp"
#include "chosen_leaf.hpp"
#include "metamr/jobs/admm.hpp"
#include "metamr/jobs/cnn.hpp"
#include "metamr/jobs/fuzzy_c_means.hpp"
#include "metamr/jobs/gaussian_mixture.hpp"
#include "metamr/jobs/linear_regression.hpp"
#include "metamr/jobs/logistic_regression.hpp"
#include "metamr/jobs/nmf.hpp"
#include "metamr/jobs/pca.hpp"

namespace bench {
namespace {

using namespace metamr;

constexpr Index most_columns = 1024;
constexpr Index most_k = 128;

struct Case {
  std::string job;
  std::string kind;
  bool is_double;
  Index rows;
  Index columns;
  Index k;  ///< of the blobs, and of the model

  bool takes_sparse_rows() const { return job != "kmeans" && !job.ends_with("gmm") && job != "fcm" && job != "cnn"; }
};

struct Outcome {
  Index rounds = 0;
  double objective = 0;  ///< positive, and less is better
};

Index setting(const char* name, Index otherwise) {
  const char* const text = std::getenv(name);
  return text == nullptr ? otherwise : std::stol(text);
}

const Cpu& host() {
  static const Cpu level{{.threads = threads()}};
  return level;
}

/// At least `count` standard normal numbers, which all cases share.
const float* normals(Index count) {
  static std::vector<float> pool;
  const Index drawn = std::ssize(pool);
  pool.resize(std::max(drawn, count));
  for_each(host(), std::ssize(pool) - drawn,
           [&](Index i) { pool[drawn + i] = static_cast<float>(FillBlobs::normal(3, drawn + i)); });
  return pool.data();
}

/// A row's target is the number of its blob, but for every fourth row.
template <class T>
Arrays<T> draw(const Case& drawn) {
  static std::vector<T> values;
  const Index d = drawn.columns;
  const Index cells = drawn.rows * d;
  values.resize(std::max(std::ssize(values), cells + drawn.rows));
  const float* const centres = normals(most_k * most_columns + cells);
  const float* const noise = centres + most_k * most_columns;
  const T spread = drawn.kind == "noise" ? 0 : 1;
  const std::array<T, 2> offsets{T(drawn.kind == "far" ? 1e4 : 0), T(drawn.kind == "far"     ? 1e4
                                                                     : drawn.kind == "apart" ? 3e3
                                                                                             : 0)};
  const bool is_heavy = drawn.kind == "heavy";
  const bool is_sparse = drawn.kind == "sparse";
  const bool is_positive = drawn.job == "nmf";
  for_each(host(), drawn.rows, [&](Index row) {
    const Index source = drawn.kind == "duplicates" ? row % 500 : row;
    const Index blob = drawn.kind == "sorted" ? row * drawn.k / drawn.rows : FillBlobs::blob_of(source, drawn.k);
    for (Index c = 0, i = source * d; c < d; ++c, ++i) {
      const float other = noise[cells - 1 - i];
      const T value = spread * centres[blob * d + c] + (is_heavy ? noise[i] / other : noise[i]) + offsets[row % 2];
      values[row * d + c] = is_sparse && other < 1.25F ? 0 : is_positive ? std::abs(value) : value;
    }
    values[cells + row] = static_cast<T>(row % 4 == 0 ? row / 4 % drawn.k : blob);
  });
  return {.x = {values.data(), drawn.rows, d}, .y = {values.data() + cells, drawn.rows, 1}};
}

template <class T>
SparseDataset<T> without_zeros(const Arrays<T>& dense, const Schema& schema) {
  std::vector<Index> offsets{0};
  std::vector<ColumnIndex> indices;
  std::vector<T> values;
  for (Index row = 0; row < dense.x.rows(); ++row) {
    for (ColumnIndex c = 0; c < dense.x.columns(); ++c) {
      if (dense.x[row][c] == 0) continue;
      indices.push_back(c);
      values.push_back(dense.x[row][c]);
    }
    offsets.push_back(std::ssize(values));
  }
  const SparseMatrixView<T> x{{offsets.data(), indices.data(), values.data()}, dense.x.rows(), dense.x.columns()};
  return copy_of_sparse<T>(chosen_leaf(), {.x = x, .y = dense.y}, schema);
}

template <class T, class Matrix>
Outcome fit(const Case& drawn, const Dataset<T, Matrix>& data) {
  constexpr bool is_dense = std::is_same_v<Matrix, MatrixView<const T>>;
  const Level& level = chosen_leaf();
  const LoopOptions loop{.rounds = 20};
  const Index k = drawn.k;
  const auto outcome = [](const auto& fitted) { return Outcome{fitted.report.rounds, fitted.objective}; };
  if constexpr (is_dense) {
    if (drawn.job == "fcm") return outcome(fit_fuzzy(level, data, {.k = k, .init = KMeansInit::first, .loop = loop}));
    if (drawn.job == "kmeans") {
      const KMeansFit fitted = fit_kmeans(level, data, {.k = k, .init = KMeansInit::first, .loop = loop});
      return {fitted.report.rounds, fitted.inertia};
    }
    if (drawn.job == "cnn") {
      const CnnFit fitted =
          fit_cnn(level, data, {.layers = parse_layers("dense 64, relu, dense"), .batch = 1024, .epochs = 1});
      return {1, fitted.report.objective};
    }
    if (drawn.job.ends_with("gmm")) {
      const Covariance covariance = drawn.job == "gmm" ? Covariance::diagonal : Covariance::full;
      const MixtureFit fitted = fit_mixture(level, data, {.k = k, .covariance = covariance, .loop = loop});
      return {fitted.report.rounds, std::exp(-fitted.objective / static_cast<double>(drawn.columns))};
    }
  }
  if (drawn.job == "logreg") return outcome(fit_logistic(level, data, {.l2 = 1e-4, .loop = loop}));
  if (drawn.job == "nmf") return outcome(fit_nmf(level, data, {.k = k, .loop = loop}));
  if (drawn.job == "admm") return outcome(fit_admm(level, data, {.l1 = 1e-2, .loop = loop}));
  if (drawn.job == "svm")
    return outcome(fit_admm(level, data, {.loss = AdmmLoss::hinge, .l2 = 1e-4, .loop = {.tolerance = 1e-4}}));
  if (drawn.job == "linreg") {
    const bool peer_iterates = !is_dense && level.space() == Space::host;
    const LinearSolver solver = peer_iterates ? LinearSolver::gd : LinearSolver::direct;
    return outcome(fit_linear(level, data, {.solver = solver, .l2 = 1e-4, .loop = loop}));
  }
  const PcaFit fitted = fit_pca(level, data, {.k = k, .loop = loop});
  return {fitted.report.rounds, 1 / fitted.explained};
}

/// In microseconds, after a warm-up: the median of three calls, or one if it is long.
template <class T>
double time_case(const Case& drawn, Outcome& outcome) {
  const auto time = [&](const auto& data) {
    const auto call = [&] { return time_calls(chosen_leaf(), 1, [&] { outcome = fit(drawn, data); }); };
    call();
    expect(std::isfinite(outcome.objective), drawn.job + "'s objective");
    const double once = call();
    if (once > 0.03) return 1e6 * once;
    std::array times{once, call(), call()};
    std::ranges::sort(times);
    return 1e6 * times[1];
  };
  Schema schema{.class_numbers = drawn.job == "logreg" || drawn.job == "cnn"};
  for (Index j = 0; schema.class_numbers && j < drawn.k; ++j) schema.classes.push_back(std::to_string(j));
  const Arrays<T> dense = draw<T>(drawn);
  return drawn.kind == "sparse" && drawn.takes_sparse_rows() ? time(without_zeros(dense, schema))
                                                             : time(borrow<T>(chosen_leaf(), dense, schema));
}

void add_case(const Case& drawn) {
  const std::string name = detail::text("sweep/", drawn.job, "/", drawn.kind, drawn.is_double ? "/f64/" : "/f32/",
                                        drawn.rows, "x", drawn.columns, "/", drawn.k);
  const auto last = std::make_shared<Outcome>();
  add_figure(name, [=] { return drawn.is_double ? time_case<double>(drawn, *last) : time_case<float>(drawn, *last); });
  add_figure(name + "/rounds", [=] { return static_cast<double>(last->rounds); });
  add_figure(name + "/objective", [=] { return last->objective; });
}

}  // namespace

void add_benchmarks() {
  const auto seed = static_cast<std::uint64_t>(setting("BENCH_SEED", 1));
  const Index shrink = setting("BENCH_SHRINK", 1) * (chosen_leaf().space() == Space::device ? 1 : 8);
  Index draws = 0;
  const auto log_uniform = [&](double least, double most) -> Index {
    return std::llround(least * std::pow(most / least, random_uniform(seed, draws++)));
  };
  for (const std::string job :
       {"kmeans", "gmm", "fcm", "logreg", "linreg", "admm", "nmf", "pca", "cnn", "svm", "full_gmm"}) {
    for (const char* kind : {"blobs", "noise", "heavy", "duplicates", "sorted", "sparse", "far", "apart"}) {
      const bool is_double = random_uniform(seed, draws++) < 1.0 / 3;
      const bool is_full = job == "full_gmm";
      const Index columns = log_uniform(2, is_full ? 64 : most_columns);
      const Index k_limit = job == "nmf" || job == "pca" ? columns / 2 : job == "svm" ? 2 : is_full ? 32 : most_k;
      const Index k = std::min(log_uniform(2, most_k), k_limit);
      const Index cells = log_uniform(0x1p22, 0x1p26) / shrink;  // of the data, or of a peer's scores or units
      const Index width = std::max({columns, k, job == "cnn" ? 64 : is_full ? columns * k : 0});
      add_case({job, kind, is_double, std::max(cells / width, most_columns), columns, k});
    }
  }
}

}  // namespace bench
