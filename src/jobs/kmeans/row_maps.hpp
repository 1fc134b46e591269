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
};

/// Into a Sum.
struct AddInertia {
  METAMR_HD void operator()(auto& team, const auto& row, const Labelling& state) const {
    team.emit(row.weight * squared_distance(team, row.x, state.centers[state.labels[row.position]]));
  }
};

/// Into a Tally, as if every row had just arrived.
struct Recount {
  METAMR_HD void operator()(auto& team, const auto& row, const Labelling& state) const {
    const Label label = state.labels[row.position];
    const double weight = row.weight;
    team.emit(decltype(masses){}, label, joining(weight, squared_distance(team, row.x, state.centers[label])));
    team.emit(decltype(offset_sums){}, label, weight * (cast<double>(row.x) - state.centers[label]));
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
