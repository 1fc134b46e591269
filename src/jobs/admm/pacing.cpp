#include "jobs/admm/pacing.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace metamr::admm {
namespace {

constexpr double most_changes = 40;  // then rho is frozen, as convergence needs
constexpr double least_rho = 1e-8;
constexpr double most_rho = 1e6;
constexpr double least_factor = 2;
constexpr double most_factor = 10;

double excess(double residual, double size, const Limits& limits) {
  if (residual <= limits.absolute) return 0;
  return std::min((residual - limits.absolute) / size, unsettled);
}

}  // namespace

Progress Pacing::review(const ShardSums& shards, const detail::ProxSums& consensus, const Round& round,
                        const Limits& limits) {
  const double dual_size = std::sqrt(shards.dual_size);
  const double size = std::max(std::sqrt(consensus.size), dual_size);  // a penalty may hold z at 0
  const double last_moved = std::exchange(moved, std::sqrt(consensus.moved / std::max(round.share, 1e-3)));
  primal_residual = std::sqrt(shards.gap + shards.slopes_moved);
  dual_residual = std::hypot(rho * moved, std::sqrt(shards.error));
  Progress progress{.change = std::max(excess(primal_residual, size, limits), excess(dual_residual, dual_size, limits)),
                    .objective = shards.loss + std::exchange(penalty, consensus.penalty)};
  if (round.number == 1) progress.change = unsettled;

  const auto number = static_cast<double>(round.number);
  if (!limits.adapts_rho || round.number == 1 || number < next_look || rho_changes >= most_changes) return progress;
  // The last round's two residuals are to be alike, each beside its own size.
  const double least_size = 1e-4 * limits.scale;
  const double primal = std::sqrt(shards.lag) / (size + least_size);
  const double dual = rho * last_moved / (dual_size + least_size);
  if (!(primal + dual > 0)) return progress;
  const double factor = std::clamp(std::sqrt(primal / dual), 1 / most_factor, most_factor);
  const double next = std::clamp(rho * factor, least_rho, most_rho);
  if (next < rho * least_factor && next > rho / least_factor) return progress;
  rho = next;
  ++rho_changes;
  next_look = number + (limits.is_async ? 2 : 1) * (2 + rho_changes * rho_changes / 2);
  progress.needs_whole_pass = limits.is_async;  // no total may mix contributions under two values of rho
  return progress;
}

}  // namespace metamr::admm
