#include "jobs/pca/refine.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "jobs/algebra/dense.hpp"
#include "jobs/residuals.hpp"
#include "metamr/core/random.hpp"

namespace metamr::pca {
namespace {

constexpr double some_roundings = 1e-14;
constexpr Index rounds_to_part_scales = 12;  ///< until then, a vector may only seem lost beside a huge column

/// Row j of the result is the sum of `rows`, weighted by column j of the square matrix.
std::vector<double> combine(const algebra::Matrix& weights, const std::vector<double>& rows) {
  const Index count = weights.rows();
  std::vector<double> result(rows.size());
  algebra::multiply<double>({weights.data()}, {rows.data()}, count, 0,
                            {result.data(), count, std::ssize(rows) / count});
  return result;
}

bool is_singular(const algebra::Matrix& triangle) {
  for (Index j = 0; j < triangle.rows(); ++j) {
    if (triangle(j, j) == 0) return true;
  }
  return false;
}

algebra::Matrix inverse_of_triangle(const algebra::Matrix& r) {
  algebra::Matrix inverse{r.rows(), r.rows()};
  for (Index j = 0; j < r.rows(); ++j) inverse(j, j) = 1;
  algebra::triangular_solve(r, inverse);
  return inverse;
}

/// Chebyshev's recurrence keeps the variances from 0 to this edge small, while those above it grow. It parts close ones
/// far sooner than plain powers do, but not one on the edge from 0. An edge of 0 gives plain powers.
double chebyshev_edge(const std::vector<double>& variances, Index k, Index round) {
  const bool is_useful = round > 2 && variances.back() > 1e-10 * variances[k - 1];
  return is_useful ? std::min(variances.back(), 0.98 * variances[k - 1]) : 0;
}

}  // namespace

Refiner::Refiner(PcaModel& model, const std::vector<double>& column_variances, bool rows_are_sparse, Index width,
                 const PcaOptions& options)
    : model_(model),
      k_(options.k),
      width_(width),
      tolerance_(*options.loop.tolerance),
      sizes_(column_variances.size()),
      least_spread_(std::sqrt(detail::least_above_zero(column_variances))) {
  // Sparse rows are centred only after their products are summed.
  for (Index c = 0; c < model.columns; ++c) {
    sizes_[c] = std::sqrt(column_variances[c]) + (rows_are_sparse ? 1 : some_roundings) * std::fabs(model.mean[c]);
  }
  least_size_ = detail::least_above_zero(sizes_);
}

std::vector<double> Refiner::start(std::uint64_t seed) {
  std::vector<double> basis(width_ * model_.columns);
  for (std::size_t i = 0; i < basis.size(); ++i) basis[i] = random_uniform(seed, i) - 0.5;
  algebra::orthonormalise(basis.data(), model_.columns, width_);
  model_.components.assign(basis.begin(), basis.begin() + k_ * model_.columns);
  model_.variances.assign(k_, 0);
  return basis;
}

Progress Refiner::advance(const std::vector<double>& basis, std::vector<double>& totals, Index round) {
  const Index d = model_.columns;
  for (double& total : totals) total /= model_.weight - 1;

  // Rayleigh-Ritz: the best vectors v within the subspace, and their products C·v with the covariance.
  algebra::Matrix within{width_, width_};
  algebra::multiply<double>({basis.data()}, {totals.data(), true}, d, 0, {within.data(), width_, width_});
  const auto solve = [](const algebra::Matrix& a, Index count) { return algebra::largest_eigenpairs(a, count); };
  const auto [variances, turn] = algebra::largest_graded_eigenpairs(std::move(within), width_, solve);
  const std::vector<double> v = combine(turn, basis);
  std::vector<double> next = combine(turn, totals);
  model_.components.assign(v.begin(), v.begin() + k_ * d);
  model_.variances.assign(variances.begin(), variances.begin() + k_);
  const Progress progress = judge(v, next, variances, round);

  const bool has_full_rank = variances.back() > std::pow(100 * blur(&v[(width_ - 1) * d], 0), 2);
  const double edge = has_full_rank ? chebyshev_edge(variances, k_, round) : 0;
  const std::vector<double> before = previous_.empty() ? std::vector<double>(v.size()) : combine(turn, previous_);
  for (std::size_t i = 0; i < next.size(); ++i) next[i] -= edge / 2 * (v[i] + edge / 8 * before[i]);
  const algebra::Matrix r = algebra::orthonormalise(next.data(), d, width_);
  previous_ = edge > 0 && !is_singular(r) ? combine(inverse_of_triangle(r), v) : std::vector<double>{};
  totals = std::move(next);
  return progress;
}

void Refiner::keep_in(Checkpoint& checkpoint) {
  checkpoint.keep("components", model_.components);
  checkpoint.keep("variances", model_.variances);
  checkpoint.keep("previous", previous_);
}

double Refiner::blur(const double* v, double variance) const {
  double squares = 0;
  for (Index c = 0; c < model_.columns; ++c) squares += (sizes_[c] * v[c]) * (sizes_[c] * v[c]);
  return some_roundings * (std::sqrt(squares) + std::sqrt(variance) + least_size_);
}

// Rounding is allowed for column by column, so that a huge column's does not excuse a residual in the others.
Progress Refiner::judge(const std::vector<double>& v, const std::vector<double>& products,
                        const std::vector<double>& variances, Index round) const {
  const Index d = model_.columns;
  Progress progress{.change = 0, .objective = std::accumulate(variances.begin(), variances.begin() + k_, 0.0)};
  bool is_lost = false;
  std::vector<double> residual(d);
  for (Index j = 0; j < k_; ++j) {
    const double variance = std::max(variances[j], 0.0);
    const double noise = blur(&v[j * d], variance);
    const bool is_blurred = noise > 1e-4 * std::max(std::sqrt(variance), least_spread_);
    const bool is_swamped = -variances[j] > least_spread_ * least_spread_;  // only rounding makes a variance negative
    is_lost = is_lost || (least_spread_ > 0 && (is_blurred || is_swamped));
    if (is_lost && round > rounds_to_part_scales) break;  // the residuals from here on are noise, and need not fall
    for (Index c = 0; c < d; ++c) {
      const double allowed = noise * std::max(sizes_[c], least_spread_);  // a constant column has the variance's own
      residual[c] = std::max(std::fabs(products[j * d + c] - variances[j] * v[j * d + c]) - allowed, 0.0);
    }
    const double excess = algebra::norm(residual.data(), d) -
                          some_roundings * std::min(std::fabs(variances[0]), variance / algebra::resolved_share);
    if (excess > 0) progress.change = std::max(progress.change, excess / std::max(variance, excess));
  }
  progress.stalled = is_lost && progress.change <= tolerance_;
  if (progress.stalled) progress.change = unsettled;
  return progress;
}

}  // namespace metamr::pca
