#pragma once

#include <cstdint>
#include <optional>

#include "metamr/core/level.hpp"
#include "metamr/data/dataset.hpp"
#include "metamr/iterate/checkpoint_options.hpp"
#include "metamr/iterate/loop.hpp"
#include "metamr/jobs/linear_model.hpp"

namespace metamr {

enum class LinearSolver : std::uint8_t {
  direct,  ///< exact: the Gram matrix where the conditioning allows, otherwise a tall-skinny QR
  gd,      ///< one pass a round, along conjugate directions with exact steps; memory grows only with the columns
  sgd,     ///< one epoch of seeded, variance-reduced mini-batch steps a round
};

struct LinearOptions {
  static constexpr LoopLimits default_limits{.rounds = 1000, .tolerance = 1e-12};

  LinearSolver solver = LinearSolver::direct;
  double l2 = 0;
  bool intercept = true;
  Index batch = 0;         ///< for sgd: rows in a step, over all ranks; 0 chooses from the row count
  std::uint64_t seed = 0;  ///< for sgd
  /// For gd and sgd. The tolerance is on the objective's relative change in a round.
  /// Under Fsp both take L-BFGS steps. The direct solver calls `on_round` once, when it has finished. If
  /// `seconds` or an interrupt cuts it short, it fits the rows that it has reached.
  LoopOptions loop{};
  CheckpointOptions checkpoint{};  ///< the direct solver has no rounds, and saves none
};

struct LinearFit {
  LinearModel model{};
  double r2 = 0;  ///< on the training data, as in LinearScore
  double objective = 0;
  /// Of the features, centred if there is an intercept. Only a whole direct solve finds it.
  std::optional<Index> rank{};
  Report report{};  ///< its times and bytes cover the whole fit
};

/// Collective. Minimises the weighted mean of half the squared error, summed over the targets, plus (l2/2)·‖w‖².
/// The intercept is not penalised. Where the minimum is not unique, the direct solver gives the least ‖w‖.
/// All ranks get the same fit. Throws on a value that is not finite, a negative weight, no rows, or divergence.
/// Sparse rows cost the direct solver as much time as dense ones, and sgd refuses them.
template <class T, class Matrix>
LinearFit fit_linear(const Level& level, const Dataset<T, Matrix>& data, const LinearOptions& options = {});

}  // namespace metamr
