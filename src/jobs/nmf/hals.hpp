#pragma once

#include <type_traits>

#include "jobs/nmf/row_loss.hpp"
#include "metamr/core/job.hpp"

// Hierarchical alternating least squares. X ≈ W·H is also Xᵀ ≈ Hᵀ·Wᵀ, so one map improves the rows of W and the
// columns of H. Comments speak of W.

namespace metamr::nmf {

/// Coordinate descent on a row's factor w, which is its state. Emits w, and by how much the row's loss fell.
///
/// For rows with weights the matrix ends in k rows of zeros, and the map emits w and last weight × w, as Σ weight × w⊗x
/// and Σ weight × w⊗w are then both among the totals.
struct Sweep {
  static constexpr Gives gives = Gives::totals;

  int k;
  int sweeps = 1;
  float unit = 1;         ///< about one over a value of the data, which keeps a fall within the range of floats
  double inverse = 1;     ///< of the unit
  double relaxation = 1;  ///< of all the sweeps together: for doubles, with a unit of 1

  template <class T, class Features, class S>
  METAMR_HD void operator()(auto& team, const Row<T, Features>& row, const ScoreRow<S>& scores,
                            const auto& model) const {
    const View<T> own{row.template state<T>(), k};
    const bool has_weight = scores.size() > k;
    if (has_weight) {
      team.assign(team.weights().slice({0, k}), own);
    } else {
      team.emit(own);
    }
    const View<S> weights = team.weights();
    const View<S> w = weights.slice({0, k});
    RowLoss<S> loss{w, scores.slice({0, k}), model[Part<2>{}], model[Part<3>{}].data(), unit};
    for (int count = 0; count < sweeps; ++count) loss.sweep(team);
    S fall = loss.fall();
    if constexpr (std::is_same_v<Features, View<const double>>) {
      if (relaxation > 1) fall = loss.overshoot(team, own, relaxation);
    }
    team.assign(own, w);
    if (has_weight) team.assign(weights.slice({k, k}), row.weight * w);
    team.emit(part<0>, inverse * row.weight * fall);
  }
};

using SweepTotals = Several<Sum<double>, WeightedRows<double>, WeightProducts<double>, WeightSums<double>>;

inline auto sweep_job(Sweep map, Index width, Index columns) {
  return MapReduceJob{Scored{Dots{}, map},
                      SweepTotals{Sum<double>{}, WeightedRows<double>{width, columns},
                                  WeightProducts<double>{width, width}, WeightSums<double>{width}}};
}

/// The totals of Sweep, weighted, in the memory that they are in.
struct Sums {
  const double* fall;
  MatrixView<const double> cross;  ///< Wᵀ·X
  MatrixView<const double> gram;   ///< Wᵀ·W
  View<const double> of_columns;   ///< of W

  template <class Reduce>
  static Sums of(const Totals<Reduce>& totals, Index k) {
    const Extent weighted{totals.matrix(Part<1>{}).rows() - k, k};
    return {totals.matrix(Part<0>{}).data(), totals.matrix(Part<1>{}).slice(weighted),
            totals.matrix(Part<2>{}).slice(weighted).slice_columns({0, k}),
            totals.matrix(Part<3>{})[0].slice(weighted)};
  }
};

}  // namespace metamr::nmf
