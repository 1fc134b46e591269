#include "metamr/jobs/pca.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "jobs/kmeans/model.hpp"
#include "jobs/pca/solvers.hpp"
#include "jobs/residuals.hpp"
#include "jobs/time_limit.hpp"
#include "jobs/underflow.hpp"
#include "metamr/iterate/meter.hpp"
#include "metamr/jobs/column_moments.hpp"

namespace metamr {
namespace {

void check_model(const PcaModel& model) {
  const Index d = model.columns;
  if (d < 1 || model.k() < 1 || std::ssize(model.components) != model.k() * d || std::ssize(model.mean) != d) {
    detail::fail("the model's components, variances and mean do not fit each other and its ", d, " features");
  }
  const bool is_finite = detail::all_finite(model.components) && detail::all_finite(model.variances) &&
                         detail::all_finite(model.mean) && std::isfinite(model.total_variance + model.weight);
  if (!is_finite) detail::fail("a value of the model is not finite");
}

/// With more dimensions than are wanted, the wanted ones converge sooner.
Index subspace_width(Index k, Index columns) { return std::min(2 * k + 10, columns); }

/// `stored` counts all ranks' entries.
PcaSolver choose_solver(const PcaOptions& options, Index rows, Index columns, Index stored) {
  constexpr Index most_narrow = 2048;
  constexpr double steps_per_entry = 256;  // of the covariance's, for each vector, over the usual count of rounds
  if (options.solver != PcaSolver::automatic) return options.solver;
  const double by_subspace = steps_per_entry * static_cast<double>(subspace_width(options.k, columns)) *
                             static_cast<double>(stored) / static_cast<double>(rows);
  const bool suits = columns <= std::min(rows, most_narrow) && static_cast<double>(columns * columns) <= by_subspace;
  return suits ? PcaSolver::covariance : PcaSolver::subspace;
}

template <class T, class Matrix>
PcaFit solve_pca(const Level& level, const Rows<T, Matrix>& rows, Index count, const PcaOptions& options) {
  const Stopwatch clock;
  const Index d = rows.x.columns();
  Index stored = count * d;
  if constexpr (std::is_same_v<Matrix, SparseMatrixView<T>>) stored = level.meet({.records = rows.x.stored()}).records;
  const PcaSolver solver = choose_solver(options, count, d, stored);
  const std::vector<Setting> settings{{"job", "pca"}, {"k", options.k}, {"solver", solver}, {"seed", options.seed}};
  check_agreement(level, settings);
  const double row_bytes = static_cast<double>(d) * sizeof(double);

  if (solver == PcaSolver::covariance) {
    const Checkpoint refuses_any_file{level, options.checkpoint, settings, {}};
    detail::require_bytes(level, 5 * static_cast<double>(d) * row_bytes, "the covariance", "use the subspace solver");
    const Deadline deadline = detail::deadline_in(options.loop.seconds, options.checkpoint);
    PcaFit fit = pca::solve_by_covariance(level, rows, options.k);
    if (const StopReason cut_by = deadline.outcome(level); cut_by != StopReason::none) {
      fit.report = {.reason = cut_by, .ranks = std::vector<RankReport>(level.ranks())};
    }
    if (fit.report.reason != StopReason::stalled) return fit;
  }
  const Index width = subspace_width(options.k, d);
  const double copies = (level.rank() == 0 ? 11 : 5) + (level.space() == Space::host ? level.threads() : 0);
  detail::require_bytes(level, copies * static_cast<double>(width) * row_bytes, "the subspace's tables", "lower k");
  Checkpoint checkpoint = solver == PcaSolver::subspace
                              ? detail::open_checkpoint(level, rows, 0, options.checkpoint, settings)
                              : Checkpoint{level, {.interrupt = options.checkpoint.interrupt}, settings, {}};
  return pca::iterate_subspace(level, rows, width, detail::after_seconds(clock.seconds(), options), checkpoint);
}

/// Makes each component's greatest entry positive. Of those that are equal but for rounding, the first counts.
void settle_signs(PcaModel& model) {
  for (Index j = 0; j < model.k(); ++j) {
    const View<double> component{model.components.data() + j * model.columns, model.columns};
    double greatest = 0;
    for (const double entry : component) greatest = std::max(greatest, std::fabs(entry));
    const auto is_greatest = [&](double entry) { return std::fabs(entry) >= (1 - 1e-7) * greatest; };
    const double sign = *std::find_if(component.begin(), component.end(), is_greatest) < 0 ? -1 : 1;
    for (double& entry : component) entry = entry == 0 ? 0 : sign * entry;
  }
}

double share_of(double part, double whole) { return whole > 0 ? std::min(part / whole, 1.0) : 1; }

/// As `pca::project`, with its checks.
template <class T, class Matrix>
double project_checked(const Level& level, const PcaModel& model, const Rows<T, Matrix>& rows, double* out) {
  check_model(model);
  detail::check_count(rows.x.columns(), model.columns, "feature columns");
  const MatrixBuffer<double> components{level, model.k(), model.columns, model.components};
  const Buffer<double> mean{level, model.mean};
  const double squares = pca::project(level, rows, components, mean.view(), out);
  if (!std::isfinite(squares)) detail::explain_bad_sum(level, rows);
  return squares;
}

}  // namespace

template <class T, class Matrix>
PcaFit fit_pca(const Level& level, const Dataset<T, Matrix>& data, const PcaOptions& options) {
  return level.guard([&, options = detail::with_limits(options)] {
    const Meter meter{level};
    if (data.rows() == 0) detail::fail("there are no rows");
    if (const Index most = std::min(data.rows(), data.columns()); options.k < 1 || options.k > most) {
      detail::fail("k must be from 1 to ", most, " for ", data.rows(), " rows of ", data.columns(), " columns, not ",
                   options.k);
    }
    PcaFit fit = solve_pca(level, data.records(level).without_targets(), data.rows(), options);
    PcaModel& model = fit.model;
    const double largest_mean = std::ranges::max(model.mean, {}, [](double mean) { return std::abs(mean); });
    if (detail::squares_underflow(largest_mean, model.total_variance))
      detail::fail("the values are so small that their squares underflow; multiply the data by a constant");
    settle_signs(model);
    for (double& variance : model.variances) variance = std::max(variance, 0.0);
    model.schema = kmeans::features_of(data.schema());
    fit.report.objective = std::accumulate(model.variances.begin(), model.variances.end(), 0.0);
    fit.explained = share_of(fit.report.objective, model.total_variance);
    if (fit.solver == PcaSolver::covariance && fit.report.converged() && options.loop.on_round) {
      RoundEnd end{.number = 1, .objective = fit.report.objective, .seconds = meter.seconds()};
      options.loop.on_round(end);
    }
    meter.cover(fit.report);
    return fit;
  });
}

template <class T, class Matrix>
std::vector<double> predict(const Level& level, const PcaModel& model, const Dataset<T, Matrix>& data) {
  return level.guard([&] {
    const double cells = static_cast<double>(data.local_rows()) * static_cast<double>(model.k());
    detail::require_bytes(level, 2 * cells * sizeof(double), "each row's scores", "give fewer rows");
    Buffer<double> scores{level, data.local_rows() * model.k(), Allocation::uninitialised};
    project_checked(level, model, data.records(level).without_targets(), scores.data());
    return scores.to_vector();
  });
}

template <class T, class Matrix>
PcaScore score(const Level& level, const PcaModel& model, const Dataset<T, Matrix>& data) {
  return level.guard([&] {
    const Rows<T, Matrix> rows = data.records(level).without_targets();
    const double kept = project_checked(level, model, rows, nullptr);
    const ColumnMoments moments = column_moments(level, rows);
    double all = 0;
    for (Index c = 0; c < model.columns; ++c) {
      all += moments.weight * (moments.variance[c] + std::pow(moments.mean[c] - model.mean[c], 2));
    }
    double left = all - kept;
    if (detail::needs_residuals(level, rows, left, all, model.k())) {
      Buffer<double> scores{level, rows.size() * model.k(), Allocation::uninitialised};
      project_checked(level, model, rows, scores.data());
      left = detail::measure_residuals(level, rows, scores.view(), model.components, model.mean).value_or(left);
    }
    return PcaScore{share_of(kept, all), std::sqrt(std::max(left, 0.0))};
  });
}

void save(const Level& level, const PcaModel& model, const std::filesystem::path& path) {
  detail::save_model(level, path, [&] {
    check_model(model);
    check_schema(model.schema, model.columns, 0);
    TensorFile file{.kind = pca_model_kind};
    store_schema(model.schema, file);
    file.tensors["components"] = Tensor::of(model.components, {model.k(), model.columns});
    file.tensors["variances"] = Tensor::of(model.variances, {model.k()});
    file.tensors["mean"] = Tensor::of(model.mean, {model.columns});
    file.tensors["total_variance"] = Tensor::of(std::vector{model.total_variance}, {1});
    file.tensors["weight"] = Tensor::of(std::vector{model.weight}, {1});
    return file;
  });
}

PcaModel load_pca_model(const Level& level, const std::filesystem::path& path) {
  return detail::load_model(level, path, pca_model_kind, "PCA model", [](const TensorFile& file) {
    const Tensor& components = detail::tensor_in(file, "components", 2);
    PcaModel model{.columns = components.shape[1],
                   .components = components.values<double>(),
                   .variances = detail::tensor_in(file, "variances", 1).values<double>(),
                   .mean = detail::tensor_in(file, "mean", 1).values<double>(),
                   .total_variance = detail::number_in(file, "total_variance"),
                   .weight = detail::number_in(file, "weight"),
                   .schema = stored_schema(file)};
    check_model(model);
    check_schema(model.schema, model.columns, 0);
    return model;
  });
}

#define METAMR_PCA_CALLS(Data)                                                      \
  template PcaFit fit_pca(const Level&, const Data&, const PcaOptions&);            \
  template std::vector<double> predict(const Level&, const PcaModel&, const Data&); \
  template PcaScore score(const Level&, const PcaModel&, const Data&)

METAMR_PCA_CALLS(Dataset<float>);
METAMR_PCA_CALLS(Dataset<double>);
METAMR_PCA_CALLS(SparseDataset<float>);
METAMR_PCA_CALLS(SparseDataset<double>);

#undef METAMR_PCA_CALLS

}  // namespace metamr
