#pragma once

#include <vector>

#include "jobs/admm/kink.hpp"
#include "jobs/admm/objective.hpp"
#include "jobs/admm/products.hpp"
#include "jobs/admm/targets.hpp"

namespace metamr::admm {

/// A shard's kinks under a step. Rows without weight take no part.
struct RowKinks {
  Kink* kinks;
  const double* targets;
  const double* weights;
  const double* predicted;  ///< the changes of the scores, by the predictor
  const double* changes;    ///< and by the step
  Aim aim;

  METAMR_INLINE KinkStep step(Index row, double change) const {
    return kinks[row].step(aim, targets[row] * predicted[row], targets[row] * change);
  }
};

/// The maps and functors below are for each row.
struct SumKinks {
  RowKinks rows;

  METAMR_HD KinkSums operator()(Index row, const auto& /*model*/) const {
    return rows.kinks[row].sums(rows.weights[row]);
  }
};

struct MeasureKinks {
  RowKinks rows;

  METAMR_HD StepSums operator()(Index row) const {
    if (rows.weights[row] == 0) return {};
    return rows.kinks[row].measure(rows.step(row, rows.changes[row]), rows.weights[row]);
  }
};

/// Of the loss as the aim's product smooths it, along the step and at that length.
struct SmoothedSlope {
  RowKinks rows;
  double length;

  METAMR_HD double operator()(Index row) const {
    if (rows.weights[row] == 0) return 0;
    const double change = rows.targets[row] * rows.changes[row];
    return -rows.weights[row] * change * rows.kinks[row].centred(length * change, rows.aim.product).pull;
  }
};

struct MoveKinks {
  RowKinks rows;
  double length;
  const double* scores;  ///< after the step

  METAMR_HD void operator()(Index row) const {
    if (!(rows.weights[row] > 0)) return;
    Kink kink = rows.kinks[row].moved(rows.step(row, rows.changes[row]), length, rows.aim.product);
    kink.follow(rows.targets[row] * scores[row] - 1);
    rows.kinks[row] = kink;
  }
};

struct WeighKinks {
  RowKinks rows;
  bool by_stiffness;  ///< its root; or by the pull on the score that the step would leave if no margin changed
  double* factors;

  METAMR_HD void operator()(Index row) const {
    const Kink& kink = rows.kinks[row];
    const double weight = rows.weights[row];
    const double factor = by_stiffness ? std::sqrt(weight * kink.stiffness())
                                       : weight * (rows.targets[row] * (kink.pull + rows.step(row, 0).pull));
    factors[row] = weight > 0 ? factor : 0;
  }
};

struct StartKinks {
  Kink start;
  Kink* kinks;

  METAMR_HD void operator()(Index row) const { kinks[row] = start; }
};

/// The hinge's kinks on all ranks. Vectors have an entry for each of `unknowns`, which are columns, or for the
/// intercept the count of features. Calls are collective.
class HingeRows {
 public:
  HingeRows(const Level& level, const detail::RowsVariant& rows, Index features, const std::vector<Index>& unknowns,
            Targets& targets)
      : level_(level),
        rows_(rows),
        unknowns_(unknowns),
        targets_(targets),
        kinks_(level, targets.rows(), Allocation::uninitialised),
        predicted_(level, targets.rows()),
        changes_(level, targets.rows()),
        direction_(level, features + 1) {}

  void reset(const Kink& start) { for_each_row(StartKinks{start, kinks_.data()}); }
  Buffer<Kink>& kinks() { return kinks_; }

  RowKinks view(const Aim& aim = {}) {
    return {kinks_.data(), targets_.values(), targets_.weights(), predicted_.data(), changes_.data(), aim};
  }

  /// For each row, in the level's memory, until the next call.
  const double* root_stiffnesses() { return weigh({}, true); }

  /// The rows' pull on the model: see WeighKinks.
  Vector pull(const Aim& aim) {
    Vector all(direction_.size());
    Products{level_, rows_}.sum({.w = {}, .factors = weigh(aim, false)}, [&](const Totals<RowSums>& sums) {
      constexpr Index bytes = sizeof(double);
      level_.backend().copy(all.data(), sums.matrix(Part<0>{}).data(), (std::ssize(all) - 1) * bytes);
      level_.backend().copy(&all.back(), sums.matrix(Part<1>{}).data(), bytes);
      level_.fence();
    });
    Vector some;
    for (const Index column : unknowns_) some.push_back(all[column]);
    return some;
  }

  /// Makes this change of the model the step.
  StepSums try_step(const Aim& aim, const Vector& change) {
    score(change, changes_.data());
    const MapReduceJob job{MeasureKinks{view(aim)}, Sum<StepSums>{}};
    return dispatch(level_, [&](const auto& on) { return job.run(on, Indices{{0, targets_.rows()}}).value(); });
  }

  double smoothed_slope(const Aim& aim, double length) {
    const MapReduceJob job{SmoothedSlope{view(aim), length}, Sum<double>{}};
    return dispatch(level_, [&](const auto& on) { return job.run(on, Indices{{0, targets_.rows()}}).value(); });
  }

  void keep_as_predictor() { std::swap(predicted_, changes_); }

  /// `w` is the model after it.
  void take_step(const Aim& aim, double length, const Vector& w) {
    score(w, targets_.slopes());
    for_each_row(MoveKinks{view(aim), length, targets_.slopes()});
  }

  /// From the rows themselves, not from their kinks. It forgets the step.
  detail::LossSums loss_at(const Vector& w) {
    score(w, changes_.data());
    return loss_at_share(1);
  }

  /// At that share of the last model that `loss_at` took. It reads no features.
  detail::LossSums loss_at_share(double share) {
    return over_ranks(level_, targets_.loss_at({.scores = changes_.view(),
                                                .step = changes_.data(),
                                                .length = share - 1,
                                                .last_slopes = predicted_.data()}));
  }

 private:
  template <class Function>
  void for_each_row(const Function& function) {
    dispatch(level_.local(), [&](const auto& on) { for_each(on, targets_.rows(), function); });
  }

  const double* weigh(const Aim& aim, bool by_stiffness) {
    for_each_row(WeighKinks{view(aim), by_stiffness, targets_.slopes()});
    return targets_.slopes();
  }

  void score(const Vector& w, double* scores) {
    if (targets_.rows() == 0) return;
    Vector all(direction_.size());
    for (std::size_t j = 0; j < w.size(); ++j) all[unknowns_[j]] = w[j];
    direction_.assign(all);
    const Index features = direction_.size() - 1;
    Products{level_.local(), rows_}.sum({direction_.view().slice({0, features}), direction_.data() + features, scores});
  }

  const Level& level_;
  const detail::RowsVariant& rows_;
  const std::vector<Index>& unknowns_;
  Targets& targets_;
  Buffer<Kink> kinks_;
  Buffer<double> predicted_;
  Buffer<double> changes_;
  Buffer<double> direction_;
};

}  // namespace metamr::admm
