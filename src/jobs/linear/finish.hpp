#pragma once

#include <optional>
#include <vector>

#include "jobs/linear/design.hpp"
#include "jobs/linear/solvers.hpp"

// The local last steps of the direct solver, from a reduced table to the weights.

namespace metamr::linear {

struct DirectProblem {
  Index features;
  Index targets;
  bool intercept;
  double l2;
  double rounding;            ///< of the data's type
  std::vector<double> shift;  ///< of the Design
};

/// The parts of a Gram matrix that are needed on the host.
struct GramEdges {
  std::vector<double> diagonal;
  std::vector<double> last_rows;  ///< those of the targets and the ones
};

/// Nothing if the matrix is too ill-conditioned for an answer as exact as QR's, or is not finite.
std::optional<Solution> solve_from_gram(const DirectProblem& problem, const GramEdges& edges, Factoriser& factoriser);

/// `r` is column-major, with the ones first if there is an intercept. The design was shifted by the means in `moments`.
Solution solve_from_qr(const DirectProblem& problem, Moments moments, const double* r);

}  // namespace metamr::linear
