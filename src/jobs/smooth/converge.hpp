#pragma once

#include <functional>
#include <span>
#include <vector>

#include "jobs/model_support.hpp"
#include "jobs/smooth/curvature.hpp"
#include "jobs/smooth/preconditioner.hpp"
#include "metamr/iterate/checkpoint.hpp"

// Runs a search until a survey confirms its optimum. A search's own test of convergence rests on the scaling that it
// began with, which a few extreme values or nearly dependent columns make wrong. So where a survey finds more to gain,
// the search starts again from there, with the centre and the curvature that the survey found. A logistic
// loss bends otherwise as the fit goes on, so a search that is slow starts again too.

namespace metamr::smooth {

/// Where a search starts again, and how. A checkpoint overwrites its buffers as a resumed loop begins.
struct Restart {
  Buffer<double> centre;
  Buffer<double> start;
  Buffer<double> objective;  ///< at the start
  Buffer<double> diagonal;
  Buffer<double> means;
  Buffer<double> factors;
  Buffer<double> balanced;
  View<double> halfway;  ///< as in Preconditioner

  /// For points with as many values as `product`: without room for intercepts, there is none to couple with.
  Preconditioner preconditioner(View<double> product) const;
};

struct SearchOptions {
  LoopOptions loop;
  double horizon = 0;  ///< for Lbfgs; always 0 under a squared loss
};

/// A fit as `converge` drives it. The calls that take rows are collective.
struct Solver {
  Objective objective;
  Index rows;
  double at_zero;  ///< about the objective's size there
  std::function<Survey(const Point&, const Probe&, const std::vector<double>& step)> survey;
  /// Each runs one loop with the checkpoint, and leaves its best point. The second may be empty.
  std::function<Report(const SearchOptions&, Point&)> search;
  std::function<Report(const SearchOptions&, const Restart&, Point&)> search_again;
  /// The centre that a search can give a column with this mean. Empty if centres stay.
  std::function<double(Index column, double mean)> centre_near{};
  std::span<const double> variances{};  ///< of the columns; needed for a softmax
};

struct Outcome {
  Point point;
  Report report{};  ///< of all searches as one loop
  bool separable = false;
};

/// Collective. `zero` gives the points' shape. The loop's rounds and tolerance must be set.
Outcome converge(const Level& level, const Solver& solver, Point zero, const LoopOptions& loop, Checkpoint& checkpoint);

/// Collective. Sparse rows may be far smaller than a search's 25 dense vectors, and the sums, scales and surveys beside
/// them.
inline void require_room(const Level& level, Index coefficients) {
  detail::require_bytes(level, 50 * static_cast<double>(coefficients) * sizeof(double), "the search's state",
                        "number the features without gaps, or use fewer ranks on a node");
}

}  // namespace metamr::smooth
