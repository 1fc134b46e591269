#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "jobs/linear/design.hpp"
#include "jobs/linear/statistics.hpp"
#include "jobs/pca/solvers.hpp"
#include "jobs/residuals.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/jobs/column_moments.hpp"

namespace metamr::pca {
namespace {

/// Up to this many columns each CPU thread sums a matrix of its own, and one thread is quickest for the eigenvectors.
constexpr Index few_columns = 384;

/// The weighted Gram matrix of [x − shift | 1], in its lower triangle.
template <class T>
Result<KeyedSum<double>> sum_gram(const Level& level, const Rows<T>& rows, const std::vector<double>& shift) {
  const Index d = std::ssize(shift);
  Buffer<double> on_level{level, d, Allocation::scratch};
  on_level.assign(shift);
  const auto add = [&](const auto& tile) {
    linear::add_gram(tile.level(), linear::Design<T>{tile.records(), on_level.data()}, tile.totals().matrix().data());
  };
  const algebra::BlasThreads blas{d <= few_columns ? 1 : level.threads()};
  const MapReduceJob job{Tiled{add, {.per_thread = d <= few_columns}}, KeyedSum<double>{d + 1, d + 1}};
  return dispatch(level, [&](const auto& on) { return job.run(on, rows); });
}

/// One pass about `model.mean`, which it corrects. Returns the upper triangle of the covariance, and sets `is_accurate`
/// unless that correction cancelled many digits of some column's variance.
template <class T>
algebra::Matrix measure_covariance(const Level& level, const Rows<T>& rows, PcaModel& model, bool& is_accurate) {
  const Index d = model.columns;
  const auto sums = sum_gram(level, rows, model.mean);
  const MatrixView<const double> gram = sums.value();
  double squares = 0;
  for (Index j = 0; j < d; ++j) squares += gram[j][j];
  model.weight = gram[d][d];
  if (!std::isfinite(squares + model.weight)) detail::explain_bad_sum(level, rows);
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

template <class T>
PcaFit solve_by_covariance(const Level& level, const Rows<T>& rows, Index k) {
  const Index d = rows.x.columns();
  PcaFit fit{.model = {.columns = d, .mean = linear::estimate_means(level, rows)},
             .solver = PcaSolver::covariance,
             .report = {.reason = StopReason::converged, .rounds = 1}};
  PcaModel& model = fit.model;
  bool is_accurate = false;
  algebra::Matrix covariance = measure_covariance(level, rows, model, is_accurate);
  if (!is_accurate) {
    model.mean = column_moments(level, rows).mean;
    covariance = measure_covariance(level, rows, model, is_accurate);
  }
  fit.report.ranks.assign(level.ranks(), {.records = rows.size()});

  // Ranks on unlike processors could choose different vectors for equal variances.
  if (level.rank() == 0) {
    const algebra::BlasThreads blas{d <= few_columns ? 1 : level.threads()};
    std::vector<double> diagonal(d);
    for (Index c = 0; c < d; ++c) diagonal[c] = covariance(c, c);
    algebra::Eigenpairs top = algebra::largest_graded_eigenpairs(std::move(covariance), k);
    model.components.assign(top.vectors.data(), top.vectors.data() + k * d);
    model.variances = std::move(top.values);
    if (!is_resolved(model, diagonal)) fit.report.reason = StopReason::stalled;
  }
  broadcast(level, fit.report.reason);
  broadcast(level, model.components);
  broadcast(level, model.variances);
  return fit;
}

template PcaFit solve_by_covariance(const Level&, const Rows<float>&, Index);
template PcaFit solve_by_covariance(const Level&, const Rows<double>&, Index);

}  // namespace metamr::pca
