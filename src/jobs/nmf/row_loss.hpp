#pragma once

#include "jobs/nmf/quadratic.hpp"

namespace metamr::nmf {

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
    const S length = Max<S>{}(Min<S>{}(wanted, team.min(tabulate<S>(step.size(), room))), 1);
    // An entry that rounding left above 0 would bar the next overshoot.
    const auto entry = [&](Index j) { return room(j) <= length ? 0 : Max<S>{}(start[j] + length * step[j], 0); };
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
    Pack<S, Cells::length> in_turn;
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

}  // namespace metamr::nmf
