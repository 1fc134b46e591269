#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "jobs/algebra/device.hpp"
#include "jobs/algebra/pieces.hpp"
#include "jobs/linear/design.hpp"
#include "jobs/linear/square_table.hpp"
#include "jobs/linear/statistics.hpp"
#include "jobs/pca/solvers.hpp"
#include "jobs/residuals.hpp"
#include "jobs/upload.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/jobs/column_moments.hpp"

namespace metamr::pca {
namespace {

/// Up to this many columns each CPU thread sums a matrix of its own, and one thread is quickest for the eigenvectors.
constexpr Index few_columns = 384;

/// The lower triangle of the weighted Gram matrix of [x − shift | 1].
template <class T, class Matrix>
Result<KeyedSum<double>> sum_gram(const Level& level, const Rows<T, Matrix>& rows, const std::vector<double>& shift) {
  const Index d = std::ssize(shift);
  const Buffer<double> on_level = upload(level, shift);
  linear::SquarePass pass{level, d + 1};
  const TileOptions tiles{.rows = pass.tile_rows(), .per_thread = d <= few_columns};
  const auto map = [&](const auto& tile) {
    if (!pass.takes(tile.records().size())) return;
    linear::for_each_dense_run(tile.level(), tile.records(), [&](const Rows<T>& run) {
      linear::add_gram(tile.level(), linear::Design<T>{run, on_level.data()}, tile.totals().matrix().data());
    });
    if (tile.records().size() == tiles.rows) tile.level().fence();
  };
  const algebra::BlasThreads blas{d <= few_columns ? 1 : level.threads()};
  const MapReduceJob job{Tiled{map, tiles}, KeyedSum<double>{d + 1, d + 1}};
  return dispatch(level, [&](const auto& on) { return job.run(on, rows); });
}

template <class T>
std::vector<double> rough_mean(const Level& level, const Rows<T>& rows) {
  return linear::estimate_means(level, rows);
}

template <class T>
std::vector<double> rough_mean(const Level& /*level*/, const SparseRows<T>& rows) {
  return std::vector<double>(rows.x.columns());
}

/// For a pass that has reached too few rows with a weight: the diagonal of the covariance.
algebra::Matrix variances_alone(const Level& level, const detail::RowsVariant& rows, PcaModel& model) {
  const ColumnMoments moments = std::visit([&](const auto& typed) { return column_moments(level, typed); }, rows);
  model = {.columns = model.columns, .mean = moments.mean, .weight = moments.weight};
  algebra::Matrix covariance{model.columns, model.columns};
  for (Index c = 0; c < model.columns; ++c) {
    model.total_variance += covariance(c, c) = moments.variance[c] * model.weight / degrees_of_freedom(model.weight);
  }
  return covariance;
}

/// One pass about `model.mean`, which it corrects. Returns the upper triangle of the covariance, and sets `is_accurate`
/// unless that correction cancelled many digits of some column's variance.
algebra::Matrix measure_covariance(const Level& level, const detail::RowsVariant& rows, PcaModel& model,
                                   bool& is_accurate) {
  const Index d = model.columns;
  const auto sums = std::visit([&](const auto& typed) { return sum_gram(level, typed, model.mean); }, rows);
  const MatrixView<const double> gram = sums.value();
  double squares = 0;
  for (Index j = 0; j < d; ++j) squares += gram[j][j];
  model.weight = gram[d][d];
  if (!std::isfinite(squares + model.weight)) detail::explain_bad_sum(level, rows);
  if (model.weight < 2 && must_stop(level)) return variances_alone(level, rows, model);
  const double freedom = degrees_of_freedom(model.weight);

  algebra::Matrix covariance{d, d};
  model.total_variance = 0;
  is_accurate = true;
  for (Index j = 0; j < d; ++j) {
    const double offset = gram[d][j] / model.weight;
    for (Index i = 0; i <= j; ++i) covariance(i, j) = (gram[j][i] - gram[d][i] * offset) / freedom;
    model.mean[j] += offset;
    model.total_variance += std::max(covariance(j, j), 0.0);
    is_accurate = is_accurate && gram[j][j] <= 100 * freedom * covariance(j, j);
  }
  return covariance;
}

template <Space S>
algebra::Eigenpairs leading_pairs([[maybe_unused]] const LevelIn<S>& leaf, const algebra::Matrix& covariance, Index k) {
  const Index d = covariance.rows();
  const bool has_gpu = S == Space::device && d > few_columns;
  // So many steps take about a quarter of the time of a GPU's whole solve, and three quarters of a CPU's.
  if (auto pairs = algebra::separated_eigenpairs(covariance, k, has_gpu ? 16'000 / d : d / 4)) return std::move(*pairs);
  if constexpr (S == Space::device) {
    if (has_gpu) return algebra::largest_eigenpairs(leaf, covariance, k);
  }
  return algebra::largest_eigenpairs(covariance, k);
}

/// Local. As exact as a Deadline allows.
algebra::Eigenpairs pairs_in_time(const Level& leaf, const algebra::Matrix& covariance, Index k) {
  std::optional<algebra::Eigenpairs> best;
  const auto solve = [&](const algebra::Matrix& a, Index count) {
    algebra::Eigenpairs pairs = dispatch(leaf, [&](const auto& on) { return leading_pairs(on, a, count); });
    if (count == k) best = pairs;  // in case there is no time for the small values' digits
    return pairs;
  };
  algebra::finishes_in_time([&] { best = algebra::largest_graded_eigenpairs(covariance, k, solve); });
  return best ? std::move(*best) : algebra::eigenpairs_in_a_piece(covariance, k);
}

/// Rounding in a huge column's covariances is harmless only if components of its own size hold that column whole. They
/// do not where it nearly repeats another, as the starts and ends of events do.
bool is_resolved(const PcaModel& model, const std::vector<double>& column_variances) {
  constexpr double kept_share = 1e-9;  // of a column's variance, which its rounding leaves six digits
  const double least = std::max(model.variances.back(), detail::least_above_zero(column_variances));
  for (Index c = 0; c < model.columns; ++c) {
    const double kept = kept_share * column_variances[c];
    if (kept <= least) continue;
    double outside = 1;
    for (Index j = 0; j < model.k() && model.variances[j] >= kept; ++j) {
      outside -= std::pow(model.components[j * model.columns + c], 2);
    }
    if (outside > 1e-12 && outside * kept > least) return false;
  }
  return true;
}

}  // namespace

PcaFit solve_by_covariance(const Level& level, const detail::RowsVariant& rows, Index k) {
  std::vector<double> mean = std::visit([&](const auto& typed) { return rough_mean(level, typed); }, rows);
  const Index d = std::ssize(mean);
  PcaFit fit{.model = {.columns = d, .mean = std::move(mean)},
             .solver = PcaSolver::covariance,
             .report = {.reason = StopReason::converged, .rounds = 1}};
  PcaModel& model = fit.model;
  bool is_accurate = false;
  algebra::Matrix covariance = measure_covariance(level, rows, model, is_accurate);
  if (!is_accurate && !must_stop(level)) {
    model.mean = std::visit([&](const auto& typed) { return column_moments(level, typed).mean; }, rows);
    covariance = measure_covariance(level, rows, model, is_accurate);
  }
  fit.report.ranks.assign(level.ranks(), {.records = std::visit([](const auto& typed) { return typed.size(); }, rows)});

  // Ranks on unlike processors could choose different vectors for equal variances.
  if (level.rank() == 0) {
    const algebra::BlasThreads blas{d <= few_columns ? 1 : level.threads()};
    std::vector<double> diagonal(d);
    for (Index c = 0; c < d; ++c) diagonal[c] = covariance(c, c);
    const algebra::Eigenpairs top = pairs_in_time(level.local(), covariance, k);
    model.components.assign(top.vectors.data(), top.vectors.data() + k * d);
    model.variances = top.values;
    if (!is_resolved(model, diagonal)) fit.report.reason = StopReason::stalled;
  }
  broadcast(level, fit.report.reason);
  broadcast(level, model.components);
  broadcast(level, model.variances);
  return fit;
}

}  // namespace metamr::pca
