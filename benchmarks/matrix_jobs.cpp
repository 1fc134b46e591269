// The shipped jobs that are matrix maps, on one rank. The groups, for a filter such as matrix/jobs/:
//   jobs   a round of each      f64    the same in double      fit    whole fits
//   blobs  a round of k-means, beside the nearest centre of matrix.cpp

#include <algorithm>
#include <memory>
#include <numbers>
#include <numeric>
#include <string>
#include <type_traits>
#include <vector>

#include "matrix_shapes.hpp"
#include "metamr/jobs/fuzzy_c_means.hpp"
#include "metamr/jobs/gaussian_mixture.hpp"
#include "metamr/jobs/kmeans.hpp"
#include "metamr/jobs/linear_regression.hpp"
#include "metamr/jobs/logistic_regression.hpp"
#include "metamr/jobs/nmf.hpp"
#include "metamr/jobs/pca.hpp"

using namespace metamr;

namespace bench {
namespace {

template <class T>
struct ShippedJob {
  std::string name;
  Dataset<float> (*floats)(const BlobShape&);
  /// Checks the result, and gives the objective with the sign that makes less better.
  double (*fit)(const Dataset<T>&, Index k, const LoopOptions&);
};

struct Widen {
  const float* from;
  double* to;

  METAMR_HD void operator()(Index i) const { to[i] = from[i]; }
};

Dataset<float> data_of(const ShippedJob<float>& job, const BlobShape& shape) { return job.floats(shape); }

Dataset<double> data_of(const ShippedJob<double>& job, const BlobShape& shape) {
  const Dataset<float> floats = job.floats(shape);
  const Rows<float>& rows = floats.records(cluster());
  const Index cells = shape.rows * shape.columns;
  const auto values = std::make_shared<Buffer<double>>(cluster(), cells + shape.rows * rows.y.columns());
  double* const y = values->data() + cells;
  for_each(cluster(), cells, Widen{rows.x.data(), values->data()});
  for_each(cluster(), values->size() - cells, Widen{rows.y.data(), y});
  Arrays<double> arrays{.x = {values->data(), shape.rows, shape.columns}};
  if (rows.y.columns() > 0) arrays.y = {y, shape.rows, rows.y.columns()};
  cluster().fence();
  return borrow<double>(cluster(), arrays, floats.schema(), values);
}

/// Two classes are made of eight blobs, so that no column parts them.
Dataset<float> plain_blobs(const BlobShape& shape) {
  return blobs({shape.rows, shape.columns, std::max<Index>(shape.clusters, 8)});
}

/// A row's class follows its blob, but for every fourth row. peers/matrix_fits.py draws the same.
struct FillBlobClasses {
  Index k;
  Index blob_count;
  float* y;

  METAMR_HD void operator()(Index row) const {
    y[row] = static_cast<float>((row % 4 == 0 ? row / 4 : FillBlobs::blob_of(row, blob_count)) % k);
  }
};

/// Target j is a copy of a feature.
struct FillCopies {
  MatrixView<const float> x;
  Index k;
  float* y;

  METAMR_HD void operator()(Index i) const { y[i] = x[i / k][i % k % x.columns()]; }
};

struct FillMagnitudes {
  const float* from;
  float* to;

  METAMR_HD void operator()(Index i) const { to[i] = std::fabs(from[i]); }
};

Dataset<float> magnitudes_of_blobs(const BlobShape& shape) {
  const Dataset<float> source = plain_blobs(shape);
  const auto x = std::make_shared<MatrixBuffer<float>>(cluster(), shape.rows, shape.columns);
  for_each(cluster(), x->storage().size(), FillMagnitudes{source.records(cluster()).x.data(), x->storage().data()});
  return borrow<float>(cluster(), {.x = x->view()}, {}, x);
}

Dataset<float> with_targets(const Dataset<float>& features, Buffer<float> y, const Schema& schema = {}) {
  const auto owner = std::make_shared<std::pair<Dataset<float>, Buffer<float>>>(features, std::move(y));
  const Index rows = features.rows();
  const MatrixView<const float> targets{owner->second.data(), rows, owner->second.size() / rows};
  return borrow<float>(cluster(), {.x = features.records(cluster()).x, .y = targets}, schema, owner);
}

Dataset<float> blobs_in_classes(const BlobShape& shape) {
  Buffer<float> y{cluster(), shape.rows};
  for_each(cluster(), shape.rows, FillBlobClasses{shape.clusters, std::max<Index>(shape.clusters, 8), y.data()});
  Schema schema{.class_numbers = true};
  for (Index j = 0; j < shape.clusters; ++j) schema.classes.push_back(std::to_string(j));
  return with_targets(plain_blobs(shape), std::move(y), schema);
}

Dataset<float> blobs_with_k_targets(const BlobShape& shape) {
  const Dataset<float> features = plain_blobs(shape);
  Buffer<float> y{cluster(), shape.rows * shape.clusters};
  for_each(cluster(), y.size(), FillCopies{features.records(cluster()).x, shape.clusters, y.data()});
  return with_targets(features, std::move(y));
}

template <class T>
double fit_logreg(const Dataset<T>& data, Index k, const LoopOptions& loop) {
  const LogisticFit fit = fit_logistic(cluster(), data, {.l2 = 1e-4, .loop = loop});
  expect(fit.objective < std::log(k) + 1e-5 && (fit.report.rounds < 8 || fit.accuracy > 0.5), "logreg's fit");
  return fit.objective;
}

template <class T>
double fit_linreg(const Dataset<T>& data, Index /*k*/, const LoopOptions& loop) {
  const LinearFit fit = fit_linear(cluster(), data, {.solver = LinearSolver::gd, .loop = loop});
  expect(fit.r2 > 0.9, "linreg's R²");
  return fit.objective;
}

/// The blobs have a variance of 1, and all rows together one of about 2.
template <Covariance Kind, KMeansInit Init = KMeansInit::random, class T>
double fit_gmm(const Dataset<T>& data, Index k, const LoopOptions& loop) {
  const MixtureFit fit = fit_mixture(cluster(), data, {.k = k, .covariance = Kind, .init = Init, .loop = loop});
  const double each = -fit.objective / static_cast<double>(data.columns());
  const double variance = std::exp(2 * each - 1) / (2 * std::numbers::pi);
  expect(variance > 0.9 && variance < 1.8, "the mixture's likelihood");
  return -fit.objective;
}

/// With all centres at the mean, where many columns draw them, the objective is the rows' squared spread over k.
template <class T>
double fit_fcm(const Dataset<T>& data, Index k, const LoopOptions& loop) {
  const FuzzyFit fit = fit_fuzzy(cluster(), data, {.k = k, .init = KMeansInit::random, .loop = loop});
  const double variance = fit.objective * static_cast<double>(k) / static_cast<double>(data.rows() * data.columns());
  expect(variance > 1 && variance < 2.2, "fcm's objective");
  return fit.objective;
}

/// The columns' means alone leave a relative error of about 0.6.
template <class T>
double fit_factors(const Dataset<T>& data, Index k, const LoopOptions& loop) {
  const NmfFit fit = fit_nmf(cluster(), data, {.k = k, .loop = loop});
  expect(fit.relative_error < (fit.report.rounds < 8 ? 1 : 0.6), "nmf's error");
  return fit.error;
}

/// The median round of one fit, by its callback's clock and without the first two. It is in microseconds, as others.
template <class T>
void add_job_round(const ShippedJob<T>& job, const BlobShape& shape) {
  add_figure(matrix_name(std::is_same_v<T, float> ? "jobs" : "f64", shape, job.name), [=] {
    std::vector<double> times;
    job.fit(data_of(job, shape), shape.clusters,
            {.rounds = 9, .tolerance = -1, .on_round = [&](RoundEnd& end) { times.push_back(end.seconds); }});
    expect(times.size() >= 5, "the count of rounds");
    std::adjacent_difference(times.begin(), times.end(), times.begin());
    std::sort(times.begin() + 2, times.end());
    return 1e6 * times[1 + times.size() / 2];
  });
}

/// A whole call with the fewest rounds that come within 0.01% of the optimum. The peer must reach the same goal.
void add_whole_fit(const ShippedJob<float>& job, const BlobShape& shape) {
  struct Goal {
    double objective = 0;
    Index rounds = 0;
  };
  const auto goal = std::make_shared<Goal>();
  const auto sample = [=] {
    const Dataset<float> data = job.floats(shape);
    const auto reaches = [&] { return job.fit(data, shape.clusters, {.rounds = goal->rounds}) <= goal->objective; };
    if (goal->rounds == 0) {
      *goal = {job.fit(data, shape.clusters, {}) * (1 + 1e-4), 1};
      while (!reaches()) goal->rounds += goal->rounds / 8 + 1;
    }
    return time_calls(cluster(), 1, [&] { expect(reaches(), "the objective"); });
  };
  add(matrix_name("fit", shape, job.name), 0, sample, 5);
  add_figure(matrix_name("fit", shape, job.name + "/goal"), [=] { return goal->objective; });
}

/// The centres of k blobs span k − 1 directions, and the next component is noise.
void add_pca(const BlobShape& shape) {
  const auto sample = [=] {
    const Dataset<float>& data = blobs(shape);
    PcaFit fit;
    const double seconds = time_calls(cluster(), 1, [&] { fit = fit_pca(cluster(), data, {.k = shape.clusters}); });
    const std::vector<double>& variances = fit.model.variances;
    expect(variances[shape.clusters - 2] > 1.5 && std::abs(variances.back() - 1) < 0.1, "pca's variances");
    return seconds;
  };
  add(matrix_name("fit", shape, "pca"), 0, sample, 5);
}

/// A tenth of what 11 rounds take beyond one, without skipping.
void add_kmeans_round(const BlobShape& shape) {
  const auto time = [=](Index rounds) {
    const Dataset<float>& data = blobs(shape);
    const KMeansOptions options{.k = shape.clusters, .init = KMeansInit::first, .skip = false, .loop = {rounds, -1}};
    KMeansFit fit;
    const double seconds = time_calls(cluster(), 1, [&] { fit = fit_kmeans(cluster(), data, options); });
    expect(fit.report.rounds == rounds && fit.inertia < 2.0 * shape.rows * shape.columns, "k-means's inertia");
    return seconds;
  };
  add(
      matrix_name("blobs", shape, "kmeans"), 0, [=] { return (time(11) - time(1)) / 10; }, 5);
}

template <class T>
void add_job_rounds() {
  const std::vector<ShippedJob<T>> jobs{{"logreg", blobs_in_classes, fit_logreg},
                                        {"nmf", magnitudes_of_blobs, fit_factors},
                                        {"linreg", blobs_with_k_targets, fit_linreg},
                                        {"gmm", plain_blobs, fit_gmm<Covariance::diagonal>},
                                        {"fcm", plain_blobs, fit_fcm}};
  for (const BlobShape& shape : matrix_shapes()) {
    for (const ShippedJob<T>& job : jobs) add_job_round(job, shape);
  }
}

}  // namespace

void add_benchmarks() {
  const ShippedJob<float> logreg{"logreg", blobs_in_classes, fit_logreg};
  const ShippedJob<float> nmf{"nmf", magnitudes_of_blobs, fit_factors};
  add_job_rounds<float>();
  for (const BlobShape& shape : matrix_shapes(4)) add_kmeans_round(shape);
  if (is_on_gpu()) {
    add_job_rounds<double>();
    add_job_round<float>({"full_gmm", plain_blobs, fit_gmm<Covariance::full>}, {1 << 20, 32, 16});
    for (const BlobShape shape : {BlobShape{5'000'000, 54, 2}, {1'000'000, 300, 2}}) {
      add_whole_fit(logreg, shape);
      add_pca({shape.rows, shape.columns, 10});
    }
    return;
  }
  for (const BlobShape shape : {BlobShape{200'000, 8, 8}, {100'000, 100, 10}}) {
    add_whole_fit(logreg, shape);
    add_whole_fit({"gmm", plain_blobs, fit_gmm<Covariance::diagonal, KMeansInit::parallel>}, shape);
  }
  for (const BlobShape shape : {BlobShape{200'000, 32, 8}, {100'000, 100, 10}}) add_whole_fit(nmf, shape);
}

}  // namespace bench
