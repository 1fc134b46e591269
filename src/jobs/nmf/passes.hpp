#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "jobs/nmf/exact.hpp"
#include "metamr/iterate/checkpoint.hpp"

namespace metamr::nmf {

/// The passes over a problem's rows, whatever their type. It holds W. Calls are collective, unless they say otherwise.
class Passes {
 public:
  virtual ~Passes() = default;

  /// Local. Uniform values of this mean, which do not depend on where the rows are.
  virtual void draw_factors(std::uint64_t seed, double mean) = 0;

  /// The rounds of sweeps. `usual` is the size of an entry of either factor at the start.
  virtual Report sweep_by_turns(Components& components, double usual, const LoopOptions& loop,
                                Checkpoint& checkpoint) = 0;

  /// The rounds that find the best W for H and the best H for W.
  virtual Report solve_by_turns(Components& components, const LoopOptions& loop, Checkpoint& checkpoint) = 0;

  /// Gives each row its best factor.
  virtual void solve_factors(const Components& components) = 0;

  /// The totals of W, in double and on the host. They last until the next such call.
  virtual Sums sum_factors() = 0;

  /// The same after one more sweep, in double.
  virtual Sums sweep_and_sum(const Components& components) = 0;

  /// Local. About how long that takes, from a few rows. It is 0 on a GPU, and if the rows are few anyway.
  virtual double seconds_to_sweep() const = 0;

  /// Local. This rank's rows of W, as the sweeps see them.
  virtual std::vector<double> factors() = 0;
};

/// Calls `use` with the passes of this problem.
void with_passes(const Level& level, const Problem& problem, const std::function<void(Passes&)>& use);

/// Collective, so that all ranks have the same bits.
std::vector<double> gram_of(const Level& level, const std::vector<double>& h, Index k);

}  // namespace metamr::nmf
