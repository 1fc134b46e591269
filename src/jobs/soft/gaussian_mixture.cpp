#include "metamr/jobs/gaussian_mixture.hpp"

#include <algorithm>

#include "jobs/model_support.hpp"
#include "jobs/soft/frame.hpp"
#include "metamr/data/schema_file.hpp"
#include "metamr/iterate/meter.hpp"

namespace metamr {
namespace {

using detail::fail;
using soft::MixtureShape;

MixtureShape shape_of(const MixtureModel& model) { return {model.k(), model.columns, model.covariance}; }

/// Throws unless the model is a valid one.
std::vector<double> numbers_of(const MixtureModel& model) {
  const MixtureShape shape = shape_of(model);
  if (shape.k == 0 || shape.columns <= 0 || std::ssize(model.centers) != shape.k * shape.columns ||
      std::ssize(model.covariances) != shape.k * shape.spread()) {
    fail("the model's centres and covariances do not fit ", shape.k, " weights and ", shape.columns, " features");
  }
  std::vector<double> numbers(shape.numbers());
  const auto parts = shape.view(numbers.data());
  std::ranges::copy(model.weights, parts.weights.data());
  std::ranges::copy(model.centers, parts.origins.data());
  std::ranges::copy(model.centers, parts.centers.data());
  std::ranges::copy(model.covariances, parts.covariances.data());
  if (!detail::all_finite(numbers) || std::ranges::min(model.weights) <= 0) {
    fail("the model's numbers must be finite, and its weights above 0");
  }
  soft::derive(shape, numbers);
  return numbers;
}

MixtureModel model_of(const MixtureShape& shape, const std::vector<double>& numbers, const Schema& schema) {
  const auto parts = shape.view(numbers.data());
  return {shape.columns,
          shape.covariance,
          {parts.weights.begin(), parts.weights.end()},
          {parts.centers.data(), parts.covariances.data()},
          {parts.covariances.data(), parts.factors.data()},
          kmeans::features_of(schema)};
}

template <class T>
std::vector<double> floors_of(const linear::Moments& moments, std::optional<double> given) {
  std::vector<double> floors;
  for (Index j = 0; j < std::ssize(moments.variance); ++j) {
    const bool is_flat = moments.is_flat(j, true, linear::rounding_of<T>);
    floors.push_back(given.value_or(1e-6 * (is_flat ? 1 : std::min(moments.variance[j], 1.0))));
  }
  return floors;
}

MixtureModel first_model(const MixtureShape& shape, std::vector<double> centers, const std::vector<double>& variances,
                         const std::vector<double>& floors) {
  MixtureModel model{shape.columns, shape.covariance, std::vector(shape.k, 1 / static_cast<double>(shape.k)),
                     std::move(centers), std::vector<double>(shape.k * shape.spread())};
  const Index step = shape.covariance == Covariance::full ? shape.columns + 1 : 1;
  for (Index j = 0; j < shape.k; ++j) {
    for (Index c = 0; c < shape.columns; ++c)
      model.covariances[j * shape.spread() + c * step] = variances[c] + floors[c];
  }
  return model;
}

template <class T>
soft::Applied apply(const Level& level, const MixtureModel& model, const Dataset<T>& data, soft::Wanted wanted) {
  const std::vector<double> numbers = level.guard([&] { return numbers_of(model); });
  const auto pass = [&]<Space S>(const LevelIn<S>& on, const Rows<T>& rows, soft::Outputs out) {
    return soft::Stages<S, T>::apply_mixture(on, rows, shape_of(model), Buffer<double>{on, numbers}, out);
  };
  return soft::apply(level, data, model.columns, model.k(), wanted, pass);
}

}  // namespace

void soft::derive(const MixtureShape& shape, std::vector<double>& numbers) {
  const auto model = shape.view(numbers.data());
  const Index d = shape.columns;
  for (Index j = 0; j < shape.k; ++j) {
    double log_determinant = 0;
    if (shape.covariance == Covariance::diagonal) {
      for (Index c = 0; c < d; ++c) {
        model.factors[j][c] = 1 / model.covariances[j][c];
        log_determinant += std::log(model.covariances[j][c]);
      }
    } else {
      algebra::Matrix root{d, d};
      algebra::Matrix inverse{d, d};
      std::ranges::copy(model.covariances[j], root.data());
      log_determinant = algebra::cholesky(root) ? 0 : NAN;
      for (Index c = 0; c < d; ++c) {
        inverse(c, c) = 1;
        log_determinant += 2 * std::log(root(c, c));
      }
      if (std::isfinite(log_determinant)) algebra::triangular_solve(root, inverse);
      std::copy_n(inverse.data(), d * d, model.factors[j].data());
    }
    if (!std::isfinite(log_determinant)) {
      fail("the covariance of component ", j, " is singular; raise the variance floor, or lower k");
    }
    model.log_peaks[j] = shape.log_peak(model.weights[j], log_determinant);
  }
}

template <class T>
MixtureFit fit_mixture(const Level& level, const Dataset<T>& data, const MixtureOptions& options) {
  return detail::dispatch(level, [&, options = detail::with_limits(options)]<Space S>(const LevelIn<S>& on) {
    const Meter meter{level};
    const double floor = options.variance_floor.value_or(1);
    if (!std::isfinite(floor) || floor <= 0) fail("the variance floor must be finite and above 0");
    soft::Start<S, T> start{
        on,
        data,
        options,
        {{"job", "gmm"}, {"covariance", options.covariance}, {"variance_floor", options.variance_floor.value_or(0)}}};
    const MixtureShape shape{options.k, data.columns(), options.covariance};
    detail::require_doubles(level, 4 * static_cast<double>(shape.numbers()), "the covariances",
                            "lower k, or use diagonal ones");
    const std::vector<double> floors = floors_of<T>(start.moments, options.variance_floor);
    const algebra::BlasThreads each_thread_alone{1};
    Buffer<double> numbers{on,
                           numbers_of(first_model(shape, start.centers.to_vector(), start.moments.variance, floors))};
    MixtureFit fit{.report = soft::Stages<S, T>::fit_mixture(on, start.rows, shape, floors, numbers, start.course())};
    fit.model = model_of(shape, numbers.to_vector(), data.schema());
    fit.objective = soft::Stages<S, T>::apply_mixture(on, start.rows, shape, numbers, {}) / start.moments.weight;
    fit.report.objective = fit.objective;
    meter.cover(fit.report);
    return fit;
  });
}

template <class T>
std::vector<std::int32_t> predict(const Level& level, const MixtureModel& model, const Dataset<T>& data) {
  return apply(level, model, data, soft::Wanted::labels).labels;
}

template <class T>
std::vector<double> memberships(const Level& level, const MixtureModel& model, const Dataset<T>& data) {
  return apply(level, model, data, soft::Wanted::shares).shares;
}

template <class T>
MixtureScore score(const Level& level, const MixtureModel& model, const Dataset<T>& data) {
  const soft::Applied applied = apply(level, model, data, soft::Wanted::objective);
  return {applied.sum / applied.weight};
}

void save(const Level& level, const MixtureModel& model, const std::filesystem::path& path) {
  detail::save_model(level, path, [&] {
    numbers_of(model);
    check_schema(model.schema, model.columns, 0);
    TensorFile file{.kind = mixture_model_kind};
    store_schema(model.schema, file);
    file.tensors["weights"] = Tensor::of(model.weights, {model.k()});
    file.tensors["centers"] = Tensor::of(model.centers, {model.k(), model.columns});
    if (model.covariance == Covariance::full) {
      file.tensors["covariances"] = Tensor::of(model.covariances, {model.k(), model.columns, model.columns});
    } else {
      file.tensors["variances"] = Tensor::of(model.covariances, {model.k(), model.columns});
    }
    return file;
  });
}

MixtureModel load_mixture_model(const Level& level, const std::filesystem::path& path) {
  return detail::load_model(level, path, mixture_model_kind, "Gaussian mixture", [](const TensorFile& file) {
    const Tensor& centers = detail::tensor_in(file, "centers", 2);
    const bool is_full = file.tensors.contains("covariances");
    MixtureModel model{centers.shape[1],
                       is_full ? Covariance::full : Covariance::diagonal,
                       detail::tensor_in(file, "weights", 1).values<double>(),
                       centers.values<double>(),
                       detail::tensor_in(file, is_full ? "covariances" : "variances", is_full ? 3 : 2).values<double>(),
                       stored_schema(file)};
    numbers_of(model);
    check_schema(model.schema, model.columns, 0);
    return model;
  });
}

#define METAMR_MIXTURE(T)                                                                           \
  template MixtureFit fit_mixture(const Level&, const Dataset<T>&, const MixtureOptions&);          \
  template std::vector<std::int32_t> predict(const Level&, const MixtureModel&, const Dataset<T>&); \
  template std::vector<double> memberships(const Level&, const MixtureModel&, const Dataset<T>&);   \
  template MixtureScore score(const Level&, const MixtureModel&, const Dataset<T>&)

METAMR_MIXTURE(float);
METAMR_MIXTURE(double);

}  // namespace metamr
