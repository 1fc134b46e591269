#include "jobs/admm/objective.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "metamr/core/buffer.hpp"
#include "metamr/core/collectives.hpp"

namespace metamr::admm {
namespace {

std::vector<Index> columns_in_use(const Scales& scales) {
  std::vector<Index> columns;
  for (Index j = 0; j < std::ssize(scales.unscale); ++j) {
    if (scales.unscale[j] > 0 || j + 1 == std::ssize(scales.unscale)) columns.push_back(j);
  }
  return columns;
}

}  // namespace

detail::LossSums over_ranks(const Level& level, const detail::LossSums& own) {
  const std::vector<detail::LossSums> all = all_gather(level, own);
  return std::accumulate(all.begin(), all.end(), detail::LossSums{});
}

Vector uncentred(Vector step, const Vector& centre) {
  step.back() -= std::inner_product(step.begin(), step.end() - 1, centre.begin(), 0.0);
  return step;
}

Objective::Objective(const Problem& problem, const Scales& scales)
    : problem_(problem), columns_(columns_in_use(scales)), allreduce_(problem.level, std::ssize(columns_)) {
  for (const Index column : problem.columns) {
    const auto place = std::ranges::lower_bound(columns_, column);
    places_.push_back(*place == column ? place - columns_.begin() : -1);
  }
}

Value Objective::move_to(Vector& w) {
  Value value;
  std::ranges::transform(prox(w, {}, &value.penalty), w.begin(), &detail::ProxTrial::w);
  value.loss = over_ranks(problem_.level, problem_.shard.loss_at(on_shard(w)));
  return value;
}

Derivatives Objective::derivatives(const Value& value) {
  const detail::LossSums& loss = value.loss;
  // Where a loss is mostly straight, the distance to its least value gives it a scale.
  const double by_value = value.total() != 0 ? loss.total_slope * loss.total_slope / std::abs(value.total()) : 0;
  const bool is_straight = problem_.terms.has_kinks || loss.total_curvature == 0;
  Derivatives at{.typical = {loss.total_slope, is_straight ? by_value : loss.total_curvature}};
  const auto weigh = [&](Factor factor) { problem_.shard.weigh(factor, at.typical); };
  weigh(Factor::active_curvature);
  at.centre = active_means();
  at.active_curvature = squares(at.centre, false);
  weigh(Factor::saturated_curvature);
  at.saturated_curvature = squares(at.centre, false);
  at.saturated_side.resize(at.centre.size());
  at.gradient = at.active_gradient = gradient(at.centre);
  if (at.saturated_curvature.back() > 0) {
    weigh(Factor::saturated_side);
    at.saturated_side = squares(at.centre, true);
    weigh(Factor::active_slope);
    at.active_gradient = summed(centred_product(at.centre, {}));
  }
  weigh(Factor::curvature);
  return at;
}

Vector Objective::gradient(const Vector& centre) {
  problem_.shard.weigh(Factor::slope, {});
  return summed(centred_product(centre, {}));
}

Vector Objective::hessian_times(const Derivatives& at, Vector v, const std::vector<bool>& is_free) {
  Vector product = centred_product(at.centre, on_shard(uncentred(std::move(v), at.centre)));
  for (std::size_t j = 0; j < product.size(); ++j) {
    if (!is_free[j]) product[j] = 0;
  }
  return summed(std::move(product));
}

namespace {

/// Collective. Gives all ranks one field of rank 0's trials. Nothing travels if it has the `usual` values.
template <class Field, class Values>
void follow_first_rank(const Level& level, std::vector<detail::ProxTrial>& trials, Field detail::ProxTrial::*field,
                       const Values& usual) {
  Values values(trials.size());
  std::ranges::transform(trials, values.begin(), field);
  if (values == usual) values.clear();
  broadcast(level, values);
  for (std::size_t j = 0; j < trials.size(); ++j)
    trials[j].*field = static_cast<Field>(values.empty() ? usual[j] : values[j]);
}

}  // namespace

std::vector<detail::ProxTrial> Objective::prox(const Vector& v, const Vector& steps, double* penalty) const {
  std::vector<detail::ProxTrial> trials(v.size());
  for (std::size_t j = 0; j < v.size(); ++j) trials[j] = {columns_[j], v[j], steps.empty() ? 0 : steps[j]};
  trials.back().is_free = problem_.scaling.intercept;
  const Level leaf = problem_.level.local();
  Buffer<detail::ProxTrial> on_leaf{leaf, trials};
  double sum = problem_.terms.try_prox(leaf, on_leaf.view().slice({0, on_leaf.size() - 1}));
  leaf.backend().copy(trials.data(), on_leaf.data(), on_leaf.bytes());
  leaf.fence();
  if (const auto& own = problem_.terms.intercept_penalty)
    sum += detail::AtTrials<ElasticNet>{*own}(0, {&trials.back(), 1});
  if (!problem_.level.is_uniform()) {
    const Level& level = problem_.level;
    follow_first_rank(level, trials, &detail::ProxTrial::w, v);
    broadcast(level, sum);
    if (penalty == nullptr) {
      follow_first_rank(level, trials, &detail::ProxTrial::slope, Vector(v.size()));
      follow_first_rank(level, trials, &detail::ProxTrial::curvature, Vector(v.size()));
      follow_first_rank(level, trials, &detail::ProxTrial::is_free, std::vector<char>(v.size()));
    }
  }
  if (penalty != nullptr) *penalty = sum;
  return trials;
}

Vector Objective::own_gradient(const Scales& scales) {
  problem_.shard.weigh(Factor::slope, {});
  Vector gradient = problem_.shard.product({});
  for (std::size_t i = 0; i + 1 < gradient.size(); ++i)
    gradient[i] -= scales.centre[problem_.columns[i]] * gradient.back();
  return gradient;
}

Vector Objective::on_shard(const Vector& all) const {
  Vector own(places_.size());
  std::ranges::transform(places_, own.begin(), [&](Index place) { return place >= 0 ? all[place] : 0; });
  return own;
}

Vector Objective::from_shard(const Vector& own) const {
  Vector all(columns_.size());
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (places_[i] >= 0) all[places_[i]] = own[i];
  }
  return all;
}

Vector Objective::summed(Vector own) {
  allreduce_.sum({own.data(), std::ssize(own)});
  return own;
}

// Local.
Vector Objective::centred_product(const Vector& centre, const Vector& v) {
  Vector product = from_shard(problem_.shard.product(v));
  for (std::size_t j = 0; j + 1 < product.size(); ++j) product[j] -= centre[j] * product.back();
  return product;
}

// The intercept's feature is 1.
Vector Objective::squares(const Vector& centre, bool keeps_sign) {
  const double total = problem_.shard.product({}).back();
  Vector sums(centre.size());
  if (total == 0 && !keeps_sign) return summed(std::move(sums));
  std::ranges::transform(centre, sums.begin(), [&](double c) { return total * c * (keeps_sign ? -std::abs(c) : c); });
  const Vector own = problem_.shard.squares(on_shard(centre), keeps_sign);
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (places_[i] >= 0) sums[places_[i]] = own[i];
  }
  sums.back() = total;
  return summed(std::move(sums));
}

// A shard leaves out its rare columns. A column that is rare anywhere has so many zeros that a rough centre will do.
Vector Objective::active_means() {
  if (!problem_.scaling.centres) return Vector(columns_.size());
  Vector own = problem_.shard.product({});
  if (const double total = own.back(); problem_.scaling.is_sparse && total > 0) {
    const Vector sizes = problem_.shard.squares(Vector(own.size()), false);
    for (std::size_t i = 0; i + 1 < own.size(); ++i) {
      if (is_rare(own[i] / total, sizes[i] / total)) own[i] = 0;
    }
  }
  Vector means = summed(from_shard(own));
  const double total = std::exchange(means.back(), 0);
  for (double& mean : means) mean = total > 0 ? mean / total : 0;
  return means;
}

}  // namespace metamr::admm
