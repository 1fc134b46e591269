#pragma once

#include <vector>

#include "jobs/admm/scales.hpp"
#include "jobs/admm/shard_loss.hpp"
#include "metamr/core/allreduce.hpp"

namespace metamr::admm {

/// Collective.
detail::LossSums over_ranks(const Level& level, const detail::LossSums& own);

/// One rank's view of what is fitted.
struct Problem {
  const Level& level;
  ShardLoss& shard;
  const detail::AdmmTerms& terms;
  ScaleOptions scaling;
  const std::vector<Index>& columns;  ///< the shard's, with the intercept's last
  double share;                       ///< of the weight
};

/// The objective at a model.
struct Value {
  detail::LossSums loss;
  double penalty = 0;

  double total() const { return loss.value + penalty; }
};

/// The loss's derivatives in each column, about a centre that goes by the active rows' curvature. See Factor.
struct Derivatives {
  TypicalRow typical;
  Vector centre{};
  Vector gradient{};
  Vector active_gradient{};
  Vector active_curvature{};
  Vector saturated_curvature{};
  Vector saturated_side{};  ///< positive if the saturated curvature mostly resists a rise of the coefficient

  double curvature(std::size_t j) const { return active_curvature[j] + saturated_curvature[j]; }
  double mean_curvature() const { return curvature(centre.size() - 1); }

  /// About 0, by the curvature.
  double mean_square(std::size_t j) const { return curvature(j) / mean_curvature() + centre[j] * centre[j]; }
};

/// The whole objective, over all ranks. Its vectors have an entry for each of `columns`. Calls are collective unless
/// they say otherwise, and give all ranks the same bits.
class Objective {
 public:
  Objective(const Problem& problem, const Scales& scales);

  const Problem& problem() const { return problem_; }

  /// Those that are not flat, and then the intercept's.
  const std::vector<Index>& columns() const { return columns_; }

  /// First moves `w` to where the penalty allows. The calls below are about that model.
  Value move_to(Vector& w);

  Derivatives derivatives(const Value& value);

  /// The loss's, about `centre`.
  Vector gradient(const Vector& centre);

  /// The loss's Hessian times `v`, both centred, in the columns where `v` may be other than 0. It must follow
  /// `derivatives`.
  Vector hessian_times(const Derivatives& at, Vector v, const std::vector<bool>& is_free);

  /// A proximal step from each entry of `v`, or with no `steps`, only as far as the penalty demands. A free intercept
  /// stays. With `penalty`, only that and each `w` are alike on all ranks.
  std::vector<detail::ProxTrial> prox(const Vector& v, const Vector& steps, double* penalty = nullptr) const;

  /// Local. The shard's own gradient, on its own columns and about those centres.
  Vector own_gradient(const Scales& scales);

 private:
  Vector on_shard(const Vector& all) const;
  Vector from_shard(const Vector& own) const;
  Vector summed(Vector own);
  Vector centred_product(const Vector& centre, const Vector& v);
  Vector squares(const Vector& centre, bool keeps_sign);
  Vector active_means();

  const Problem& problem_;
  std::vector<Index> columns_;
  std::vector<Index> places_;  ///< in `columns_`, of each of the shard's; -1 for a flat one
  Allreduce<double> allreduce_;
};

/// A change of the coefficients about `centre`, as one of the coefficients of the features as they are.
Vector uncentred(Vector step, const Vector& centre);

}  // namespace metamr::admm
