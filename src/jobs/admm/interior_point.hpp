#pragma once

#include "jobs/admm/scales.hpp"
#include "jobs/admm/targets.hpp"

// The hinge under an elastic net, by a primal-dual interior-point method with Mehrotra's corrector. It takes some tens
// of rounds whatever the columns' scales, where ADMM's multipliers take longer to settle the more rows there are.

namespace metamr::admm {

struct HingeProblem {
  const Level& level;
  detail::RowsVariant rows;
  Holding holding;
  Index all_rows;
  Targets& targets;
  const Scales& scales;
  ElasticNet penalty;
  std::optional<ElasticNet> intercept_penalty;
  const AdmmOptions& options;
};

/// Whether a round's square matrix is worth its cost. A resumed fit keeps the method that it began with.
bool suits_interior_point(const HingeProblem& problem, const Checkpoint& checkpoint);

/// Collective. The model has only its coefficients and intercept.
AdmmFit fit_by_interior_point(const HingeProblem& problem, Checkpoint& checkpoint);

}  // namespace metamr::admm
