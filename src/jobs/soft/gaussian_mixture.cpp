#include "metamr/jobs/gaussian_mixture.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "jobs/soft/mixture_start.hpp"

namespace metamr {
namespace {

using detail::fail;
using soft::MixtureShape;

MixtureShape shape_of(const MixtureModel& model) { return {model.k(), model.columns, model.covariance}; }

void check_shape(const MixtureModel& model) {
  const MixtureShape shape = shape_of(model);
  if (shape.k == 0 || shape.columns <= 0 || std::ssize(model.centers) != shape.k * shape.columns ||
      std::ssize(model.covariances) != shape.k * shape.spread()) {
    fail("the model's centres and covariances do not fit ", shape.k, " weights and ", shape.columns, " features");
  }
}

/// Throws unless the model is a valid one.
soft::Mixture mixture_of(const MixtureModel& model) {
  check_shape(model);
  if (!detail::all_finite(model.weights) || !detail::all_finite(model.centers) ||
      !detail::all_finite(model.covariances) || std::ranges::min(model.weights) <= 0) {
    fail("the model's numbers must be finite, and its weights above 0");
  }
  soft::Mixture mixture{Cpu{{.threads = 1}}, shape_of(model)};
  mixture.weights.assign(model.weights);
  mixture.origins.storage().assign(model.centers);
  mixture.centers.storage().assign(model.centers);
  mixture.covariances.storage().assign(model.covariances);
  soft::derive(mixture);
  return mixture;
}

soft::MixtureSettings settings_of(const ColumnMoments& moments, double rounding, std::optional<double> floor) {
  soft::MixtureSettings settings{.weight = moments.weight, .floors = {}, .may_widen = !floor};
  for (Index j = 0; j < std::ssize(moments.variance); ++j) {
    const bool is_flat = moments.is_flat(j, true, rounding);
    settings.floors.push_back(floor.value_or(1e-6 * (is_flat ? 1 : std::min(moments.variance[j], 1.0))));
  }
  return settings;
}

/// The host memory of a pass, in doubles, with so many copies of the state and of the map's table.
double doubles_of(const Level& level, const MixtureShape& shape, double states, double tables) {
  const auto k = static_cast<double>(shape.k);
  const auto d = static_cast<double>(shape.columns);
  const double own_tables = level.space() == Space::host ? 2 : 0;  // a matrix map's packed model, and its totals
  if (shape.covariance == Covariance::diagonal) return (2 * states + tables + own_tables) * k * (1 + 2 * d);
  const double threads =
      level.space() == Space::host ? level.threads() : 0;  // each has a tile, and a table if any does
  return states * 2 * k * (1 + d + d * d) + (tables > 0 ? tables + threads : 0) * k * (d + 1) * (d + 1) +
         threads * 256 * (3 * d + k) + 2 * d * d;
}

template <class T>
soft::Prediction apply(const Level& level, const MixtureModel& model, const Dataset<T>& data, soft::Wanted wanted) {
  return level.guard([&] {
    check_shape(model);
    const soft::Points points{data.records(level)};
    constexpr double states = 2.5;  // the host's, the level's, and one part on its way
    const double doubles = doubles_of(level, shape_of(model), states, model.covariance == Covariance::full ? 0 : 2);
    return soft::apply(level, points, model.columns, model.k(), doubles, wanted, [&](soft::Outputs out) {
      return soft::apply_mixture(level, points, {level, mixture_of(model)}, out);
    });
  });
}

}  // namespace

template <class T>
MixtureFit fit_mixture(const Level& level, const Dataset<T>& data, const MixtureOptions& options) {
  return level.guard([&] {
    const double floor = options.variance_floor.value_or(1);
    if (!std::isfinite(floor) || floor <= 0) fail("the variance floor must be finite and above 0");
    const std::vector<Setting> own_settings{
        {"job", "gmm"}, {"covariance", options.covariance}, {"variance_floor", options.variance_floor.value_or(0)}};
    soft::Problem problem{level, data, detail::with_limits(options), own_settings};
    const MixtureShape shape{options.k, data.columns(), options.covariance};
    // A trial of the start holds the best state, its own and a copy; a full update up to two more, and the totals.
    const bool is_full = options.covariance == Covariance::full;
    const double states = (is_full ? 5 : 4) + (options.restarts > 1 ? 0.5 : 0) + problem.state_copies();
    const double doubles = doubles_of(level, shape, states, problem.table_copies() + (is_full ? 1 : 0));
    detail::require_bytes(level, doubles * sizeof(double), "the covariances",
                          is_full ? "lower k, or use diagonal ones" : "lower k");
    soft::MixtureSettings settings = settings_of(problem.moments, rounding_of<T>, options.variance_floor);
    settings.float_origin = problem.float_origin();
    problem.steps_per_score = shape.spread();
    const algebra::BlasThreads each_thread_alone{1};
    const soft::MixtureStart start{problem, shape, settings};
    const auto last_pass = [&](const Level& leaf, const soft::Points& few, const MatrixBuffer<double>& centers) {
      const soft::Mixture mixture{leaf, start.around(centers.to_vector())};
      const Stopwatch clock;
      soft::apply_mixture(leaf, few, mixture, {});
      return clock.seconds();
    };
    return problem.best_fit(
        kmeans::Best::greatest, problem.loop, last_pass, [&](Index restart, detail::StartPhase& phase) {
          auto state =
              problem.checkpoint.resumes() ? soft::Mixture{level, shape} : soft::Mixture{level, start.choose(restart)};
          MixtureFit fit{.report = soft::iterate_mixture(level, problem.points, settings, state,
                                                         {phase.end(), problem.checkpoint, restart})};
          fit.model = {shape.columns,
                       shape.covariance,
                       state.weights.to_vector(),
                       state.centers.to_vector(),
                       state.covariances.to_vector(),
                       kmeans::features_of(data.schema())};
          if (!phase.scores(options.checkpoint, fit.report)) return fit;
          fit.report.objective = fit.objective =
              soft::apply_mixture(level, problem.points, state, {}) / settings.weight;
          return fit;
        });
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
  const soft::Prediction prediction = apply(level, model, data, soft::Wanted::objective);
  return {prediction.sum / prediction.weight};
}

void save(const Level& level, const MixtureModel& model, const std::filesystem::path& path) {
  detail::save_model(level, path, [&] {
    mixture_of(model);
    TensorFile file = kmeans::store_centers(mixture_model_kind, model.centers, model.columns, model.schema);
    file.tensors["weights"] = Tensor::of(model.weights, {model.k()});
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
    KMeansModel stored = kmeans::stored_centers(file);
    const bool is_full = file.tensors.contains("covariances");
    MixtureModel model{stored.columns,
                       is_full ? Covariance::full : Covariance::diagonal,
                       detail::tensor_in(file, "weights", 1).values<double>(),
                       std::move(stored.centers),
                       detail::tensor_in(file, is_full ? "covariances" : "variances", is_full ? 3 : 2).values<double>(),
                       std::move(stored.schema)};
    mixture_of(model);
    return model;
  });
}

template MixtureFit fit_mixture(const Level&, const Dataset<float>&, const MixtureOptions&);
template MixtureFit fit_mixture(const Level&, const Dataset<double>&, const MixtureOptions&);
template std::vector<std::int32_t> predict(const Level&, const MixtureModel&, const Dataset<float>&);
template std::vector<std::int32_t> predict(const Level&, const MixtureModel&, const Dataset<double>&);
template std::vector<double> memberships(const Level&, const MixtureModel&, const Dataset<float>&);
template std::vector<double> memberships(const Level&, const MixtureModel&, const Dataset<double>&);
template MixtureScore score(const Level&, const MixtureModel&, const Dataset<float>&);
template MixtureScore score(const Level&, const MixtureModel&, const Dataset<double>&);

}  // namespace metamr
