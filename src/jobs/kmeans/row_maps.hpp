#pragma once

#include "jobs/kmeans/assigner.hpp"
#include "metamr/core/expression.hpp"

// Team maps over rows that have their labels.

namespace metamr::kmeans {

METAMR_INLINE double squared_distance(auto& team, const auto& x, View<const double> center) {
  return team.sum(square(cast<double>(x) - center));
}

struct Labelling {
  MatrixView<const double> centers;
  const Label* labels;
  const Label* before = nullptr;
  Index first_position = 0;  ///< that both lists start at; only Recount takes another than 0
};

/// Into a Sum.
struct AddInertia {
  METAMR_HD void operator()(auto& team, const auto& row, const Labelling& state) const {
    team.emit(row.weight * squared_distance(team, row.x, state.centers[state.labels[row.position]]));
  }
};

/// Into a Max: how far a row is from its centre in any one column, which cannot underflow.
struct LargestOffset {
  METAMR_HD void operator()(auto& team, const auto& row, const Labelling& state) const {
    const double offset = team.max(metamr::abs(cast<double>(row.x) - state.centers[state.labels[row.position]]));
    team.emit(row.weight > 0 ? offset : 0.0);
  }
};

/// Into a Tally: the rows that have moved since `before`, or without it, all as if they had just arrived.
struct Recount {
  METAMR_HD void operator()(auto& team, const auto& row, const Labelling& state) const {
    const Label label = state.labels[row.position - state.first_position];
    const Label old = state.before != nullptr ? state.before[row.position - state.first_position] : -1;
    if (old == label) return;
    const double weight = row.weight;
    for (int leaves = old < 0 ? 0 : 1; leaves >= 0; --leaves) {
      const Label cluster = leaves != 0 ? old : label;
      const double distance = squared_distance(team, row.x, state.centers[cluster]);
      team.emit(decltype(masses){}, cluster, leaves != 0 ? leaving(weight, distance) : joining(weight, distance));
      team.emit(decltype(offset_sums){}, cluster,
                (leaves != 0 ? -weight : weight) * (cast<double>(row.x) - state.centers[cluster]));
    }
  }
};

/// Into a Keyed ArgMax: each cluster's farthest row, and its squared distance. A row of weight 0 counts as at 0.
struct OfferFarthest {
  METAMR_HD void operator()(auto& team, const auto& row, const Labelling& state) const {
    const Label label = state.labels[row.position];
    const double distance = squared_distance(team, row.x, state.centers[label]);
    team.emit(label, Indexed<double>{row.weight > 0 ? distance : 0, row.index});
  }
};

}  // namespace metamr::kmeans
