#pragma once

#include "metamr/jobs/admm_terms.hpp"

namespace metamr::admm {

/// What a shard reports of a round. All but the loss are squares.
struct ShardSums {
  double loss = 0;   ///< at the consensus that it was given
  double lag = 0;    ///< from its last solution to that consensus
  double gap = 0;    ///< from its new one
  double error = 0;  ///< the gradient that its solver began with, which holds what the last round left unsolved
  double dual_size = 0;
  double slopes_moved = 0;

  friend METAMR_INLINE ShardSums operator+(const ShardSums& a, const ShardSums& b) {
    return {a.loss + b.loss,
            a.lag + b.lag,
            a.gap + b.gap,
            a.error + b.error,
            a.dual_size + b.dual_size,
            a.slopes_moved + b.slopes_moved};
  }
};

struct Limits {
  double scale;     ///< of the scores
  double absolute;  ///< what a residual may always have
  bool adapts_rho;
  bool is_async;
};

/// The outer loop's scalars. They are all doubles, and follow z in its state.
struct Pacing {
  double rho = 0;
  double rho_changes = 0;
  double next_look = 0;  ///< the first round in which rho may change again
  double penalty = 0;    ///< of z
  double moved = 0;      ///< how far z did in the last round, for a whole one
  double primal_residual = 0;
  double dual_residual = 0;

  /// After the consensus step. The objective is that of the z before it.
  Progress review(const ShardSums& shards, const detail::ProxSums& consensus, const Round& round, const Limits& limits);
};

}  // namespace metamr::admm
