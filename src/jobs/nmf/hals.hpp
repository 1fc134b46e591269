#pragma once

#include <tuple>

#include "jobs/nmf/passes.hpp"
#include "metamr/core/job.hpp"

// Hierarchical alternating least squares. X ≈ W·H is also Xᵀ ≈ Hᵀ·Wᵀ, so one map improves the rows of W and the
// columns of H. Comments speak of W.

namespace metamr::nmf {

/// With H fixed, a row's loss is w·gram·w / 2 − w·scores, penalties included.
template <class S>
struct Quadratic {
  MatrixBuffer<S> matrix;  ///< H
  Buffer<S> bias;          ///< −l1
  MatrixBuffer<S> gram;    ///< H·Hᵀ + l2·I
  Buffer<S> rates;         ///< the relaxation over gram's diagonal

  /// All zeros. The map has `width` scores.
  Quadratic(const Level& level, Index k, Index width, Index columns)
      : matrix(level, width, columns), bias(level, width), gram(level, k, k), rates(level, k) {}

  auto parts() { return std::tie(matrix, bias, gram, rates); }
  auto view() const { return Tuple{matrix.view(), bias.view(), gram.view(), rates.view()}; }
  auto view() { return Tuple{matrix.view(), bias.view(), gram.view(), rates.view()}; }
};

/// Improves each entry of w in turn, and returns by how much the loss fell. A sum that reads an entry just written
/// would wait for it, so four slopes are summed at a time, and then corrected for the steps before them.
template <class S>
METAMR_INLINE double sweep(auto& team, View<S> w, View<const S> scores, MatrixView<const S> gram, View<const S> rates) {
  constexpr int run = 4;
  double fall = 0;
  for (Index first = 0; first < w.size(); first += run) {
    detail::Pack<S, run> slopes;
    METAMR_UNROLL
    for (int i = 0; i < run; ++i) {
      slopes[i] = first + i < w.size() ? scores[first + i] - team.sum(gram[first + i] * w) : 0;
    }
    METAMR_UNROLL
    for (int i = 0; i < run; ++i) {
      const Index j = first + i;
      if (j >= w.size()) break;
      const S step = detail::greater(rates[j] * slopes[i], -w[j]);
      fall += double{step} * (slopes[i] - gram[j][j] * step / 2);
      team.once([&] { w[j] += step; });
      METAMR_UNROLL
      for (int l = i + 1; l < run; ++l) slopes[l] -= first + l < w.size() ? gram[j][first + l] * step : 0;
    }
  }
  return fall;
}

/// Coordinate descent on a row's factor w, which is its state. Emits w, and by how much the row's loss fell.
///
/// For rows with weights the matrix ends in k rows of zeros, and the map emits w and last weight × w, as Σ weight × w⊗x
/// and Σ weight × w⊗w are then both among the totals.
struct Sweep {
  static constexpr Gives gives = Gives::totals;

  int k;
  int sweeps = 1;

  template <class T, class Features, class S>
  METAMR_HD void operator()(auto& team, const Row<T, Features>& row, const ScoreRow<S>& scores,
                            const auto& model) const {
    const View<T> own{row.template state<T>(), k};
    const View<S> weights = team.weights();
    const View<S> w = weights.slice({0, k});
    team.assign(w, own);
    double fall = 0;
    for (int count = 0; count < sweeps; ++count) fall += sweep<S>(team, w, scores, model[Part<2>{}], model[Part<3>{}]);
    team.assign(own, w);
    if (weights.size() > k) team.assign(weights.slice({weights.size() - k, k}), row.weight * w);
    team.emit(part<0>, row.weight * fall);
  }
};

inline auto sweep_job(Sweep map, Index width, Index columns) {
  return MapReduceJob{Scored{Dots{}, map}, Several{Sum<double>{}, WeightedRows<double>{width, columns},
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

/// For each cell of a Quadratic's gram: fills in all but the matrix.
template <class S>
struct SetQuadratic {
  MatrixView<const double> other_gram;
  Penalty penalty;
  const double* scales;  ///< the factor that it applies to is that of the sweeps times these
  double relaxation;
  double least_curvature;  ///< keeps the rate finite for a component that the other factor does not use
  Tuple<MatrixView<S>, View<S>, MatrixView<S>, View<S>> to;

  METAMR_HD void operator()(Index cell) const {
    const Index j = cell / other_gram.rows();
    const Index l = cell % other_gram.rows();
    const double curvature = other_gram[j][l] + (j == l ? penalty.l2 * scales[j] * scales[j] : 0);
    to[Part<2>{}][j][l] = static_cast<S>(curvature);
    if (j != l) return;
    to[Part<1>{}][j] = static_cast<S>(-penalty.l1 * scales[j]);
    to[Part<3>{}][j] = static_cast<S>(relaxation / detail::greater(curvature, least_curvature));
  }
};

}  // namespace metamr::nmf
