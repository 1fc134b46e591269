#pragma once

#include <tuple>

#include "jobs/nmf/packets.hpp"
#include "jobs/nmf/problem.hpp"
#include "metamr/core/job.hpp"

// Hierarchical alternating least squares. X ≈ W·H is also Xᵀ ≈ Hᵀ·Wᵀ, so one map improves the rows of W and the
// columns of H. Comments speak of W.

namespace metamr::nmf {

/// Of a packet of entries.
template <class S>
struct Rates {
  Packet<S> rate;  ///< the relaxation over the curvature
  Packet<S> inverse;
  Packet<S> half_curvature;
};

/// With H fixed, a row's loss is w·gram·w / 2 − w·scores, penalties included.
template <class S>
struct Quadratic {
  MatrixBuffer<S> matrix;  ///< H
  Buffer<S> bias;          ///< −l1
  MatrixBuffer<S> gram;    ///< H·Hᵀ + l2·I as Panels, with each column times its rate
  MatrixBuffer<S> rates;   ///< a row of Rates for each panel

  /// All zeros. The map has `width` scores.
  Quadratic(const Level& level, Index k, Index width, Index columns)
      : matrix(level, width, columns),
        bias(level, width),
        gram(level, Panels<S>::count_for(k), Panels<S>::panel_cells(k)),
        rates(level, gram.rows(), 3 * Packet<S>::length) {}

  auto parts() { return std::tie(matrix, bias, gram, rates); }
  auto view() const { return Tuple{matrix.view(), bias.view(), gram.view(), rates.view()}; }
  auto view() { return Tuple{matrix.view(), bias.view(), gram.view(), rates.view()}; }
};

/// One row's loss, and the steps of its factor that lower it.
template <class S>
class RowLoss {
  using Cells = Packet<S>;

 public:
  METAMR_INLINE RowLoss(View<S> w, View<const S> scores, MatrixView<const S> gram, const S* rates, S unit)
      : w_(w), scores_(scores), gram_{gram}, rates_(reinterpret_cast<const Rates<S>*>(rates)), unit_(unit) {}

  /// So far, times the unit.
  METAMR_INLINE S fall() const { return falls_.sum(); }

  /// Improves each entry of w in turn.
  METAMR_INLINE void sweep(auto& team) {
    int p = 0;
    for (; p + 1 < gram_.count(); p += 2) improve<2>(team, p);
    if (p < gram_.count()) improve<1>(team, p);
  }

  /// Takes w up to `relaxation` times as far from `start` as the sweeps did, but never below 0, nor beyond that many
  /// times the best distance. Returns the fall since the start. The unit must be 1.
  METAMR_INLINE S overshoot(auto& team, View<const S> start, S relaxation) {
    const View<S> step = w_.cells();
    team.assign(step, step - start);
    S curvature = 0;
    for (int p = 0; p < gram_.count(); ++p) {
      curvature += (gram_.template multiply<1>(team, w_, p)[0] * rates_[p].inverse * w_[p]).sum();
    }
    const S slope = fall() - curvature / 2;
    const auto room = [&](Index j) { return step[j] < 0 ? start[j] / -step[j] : 2; };
    const S wanted = curvature > 0 ? relaxation * (slope < 0 ? 1 + slope / curvature : 1) : 1;
    const S length = detail::greater(detail::lesser(wanted, team.min(tabulate<S>(step.size(), room))), S{1});
    // An entry that rounding left above 0 would bar the next overshoot.
    const auto entry = [&](Index j) {
      return room(j) <= length ? 0 : detail::greater(start[j] + length * step[j], S{0});
    };
    team.assign(w_.cells(), tabulate<S>(step.size(), entry));
    const S further = length - 1;
    return fall() + further * (slope - further * curvature / 2);
  }

 private:
  /// One pass over w gives the steps that a run of entries wants, and each step then corrects those after it.
  template <int Count>
  METAMR_INLINE void improve(auto& team, int p) {
    Run<S, Count> run = gram_.template multiply<Count>(team, w_, p);
    run[0] = rates_[p].rate * scores_[p] - run[0];
    if constexpr (Count > 1) run[1] = rates_[p + 1].rate * scores_[p + 1] - run[1];
    run[0] = take_steps<Count>(p, &run[0]);
    if constexpr (Count > 1) run[1] = take_steps<1>(p + 1, &run[1]);
    team.once([&] {
      w_.set(p, run[0]);
      if constexpr (Count > 1) w_.set(p + 1, run[1]);
    });
  }

  /// Returns a packet's new entries. `wanted` has its steps, and those of the rest of the run.
  template <int Count>
  METAMR_INLINE Cells take_steps(int p, Cells* wanted) {
    const Cells old = w_[p];
    detail::Pack<S, Cells::length> in_turn;
    METAMR_UNROLL
    for (int i = 0; i < Cells::length; ++i) {
      in_turn[i] = wanted[0][i];
      const Cells step = Cells::repeat(wanted[0].at_least(-old)[i]);
      wanted[0] = wanted[0] - step * gram_.row_of_tile(p, p, i);
      if constexpr (Count > 1) wanted[1] = wanted[1] - step * gram_.row_of_tile(p + 1, p, i);
    }
    const Cells unbounded = Cells::of([&](int i) { return in_turn[i]; });
    const Cells steps = unbounded.at_least(-old);
    const Rates<S> rates = rates_[p];
    falls_ = falls_ + Cells::repeat(unit_) * steps * (unbounded * rates.inverse - steps * rates.half_curvature);
    return old + steps;
  }

  Packets<S> w_;
  Packets<const S> scores_;
  Panels<const S> gram_;
  const Rates<S>* rates_;
  S unit_;
  Cells falls_{};
};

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

/// For each cell of a Quadratic's gram: fills in all but the matrix.
template <class S>
struct SetQuadratic {
  MatrixView<const double> other_gram;
  Penalty penalty;
  const double* scales;  ///< the factor that it applies to is that of the sweeps times these
  double relaxation;
  double least_curvature;  ///< keeps the rate finite for a component that the other factor does not use
  Tuple<MatrixView<S>, View<S>, MatrixView<S>, MatrixView<S>> to;

  METAMR_HD void operator()(Index cell) const {
    const Index j = cell / other_gram.rows();
    const Index l = cell % other_gram.rows();
    const double diagonal = other_gram[l][l] + penalty.l2 * scales[l] * scales[l];
    const double rate = relaxation / detail::greater(diagonal, least_curvature);
    Panels<S>{to[Part<2>{}]}.cell(j, l) = static_cast<S>(rate * (j == l ? diagonal : other_gram[j][l]));
    if (j != l) return;
    to[Part<1>{}][j] = static_cast<S>(-penalty.l1 * scales[j]);
    constexpr int length = Packet<S>::length;
    S* const rates = &to[Part<3>{}][j / length][j % length];
    rates[0] = static_cast<S>(rate);
    rates[length] = static_cast<S>(1 / rate);
    rates[2 * length] = static_cast<S>(diagonal / 2);
  }
};

}  // namespace metamr::nmf
