#pragma once

#include <algorithm>
#include <vector>

#include "jobs/admm/kink.hpp"
#include "metamr/jobs/admm_terms.hpp"

namespace metamr::admm {

/// The L1 penalty as kinks, on the host: l1·|w| = 2·l1·max(-w, 0) + l1·w. Vectors start with an entry for each.
class L1Kinks {
 public:
  /// Each has the part in the gap that one of so many rows has.
  L1Kinks(const std::vector<ElasticNet>& penalties, Index rows) : rows_(static_cast<double>(rows)) {
    for (const ElasticNet& penalty : penalties) {
      if (penalty.l1 <= least_l1) break;
      l1_.push_back(penalty.l1);
    }
    kinks_.resize(l1_.size());
  }

  /// To coefficients of 0, with products that match those of a row's kink.
  void reset(const Kink& row) {
    for (std::size_t j = 0; j < kinks_.size(); ++j) {
      const double surplus = 2 * scale(j) * row.pull * row.surplus;
      kinks_[j] = {0.5, 0.5, surplus, surplus};
    }
  }

  std::vector<Kink>& kinks() { return kinks_; }

  /// Beside that of all rows.
  double share() const { return static_cast<double>(kinks_.size()) / rows_; }

  /// Its loss is the penalty, and its stiffness is left out.
  KinkSums sums() const {
    KinkSums total;
    for (std::size_t j = 0; j < kinks_.size(); ++j) {
      const Kink& kink = kinks_[j];
      total = total + KinkSums{kink.sums(2 * l1_[j]).gap, l1_[j] * std::abs(kink.surplus - kink.shortfall),
                               l1_[j] * (kink.surplus + kink.shortfall)};
    }
    return total;
  }

  void add_stiffnesses(std::vector<double>& diagonal) const {
    for (std::size_t j = 0; j < kinks_.size(); ++j) diagonal[j] += 2 * l1_[j] * kinks_[j].stiffness();
  }

  // These are as in HingeRows.

  void add_pull(const Aim& aim, const std::vector<double>& predicted, std::vector<double>& pull) const {
    for (std::size_t j = 0; j < kinks_.size(); ++j)
      pull[j] += l1_[j] * (kinks_[j].pull - kinks_[j].slack + 2 * step(j, aim, predicted[j], 0).pull);
  }

  StepSums try_step(const Aim& aim, const std::vector<double>& predicted, const std::vector<double>& change) const {
    StepSums total;
    for (std::size_t j = 0; j < kinks_.size(); ++j)
      total = total + kinks_[j].measure(step(j, aim, predicted[j], change[j]), 2 * l1_[j]);
    return total;
  }

  double smoothed_slope(const Aim& aim, const std::vector<double>& change, double length) const {
    double slope = 0;
    for (std::size_t j = 0; j < kinks_.size(); ++j) {
      const Kink there = kinks_[j].centred(length * change[j], aim.product * scale(j));
      slope += l1_[j] * (there.slack - there.pull) * change[j];
    }
    return slope;
  }

  void take_step(const Aim& aim, const std::vector<double>& predicted, const std::vector<double>& change, double length,
                 const std::vector<double>& w) {
    for (std::size_t j = 0; j < kinks_.size(); ++j) {
      kinks_[j] = kinks_[j].moved(step(j, aim, predicted[j], change[j]), length, aim.product * scale(j));
      kinks_[j].follow(w[j]);
    }
  }

  /// How far the column's slope is inside the penalty's dead zone, up to a half. It tends to 0 unless w does.
  double depth(std::size_t j) const { return j < kinks_.size() ? std::min(kinks_[j].pull, kinks_[j].slack) : 0; }

 private:
  static constexpr double least_l1 = 1e-100;  // a smaller one changes no objective, and its kinks would overflow

  /// Of its products, to a row's.
  double scale(std::size_t j) const { return 1 / (2 * l1_[j] * rows_); }

  KinkStep step(std::size_t j, Aim aim, double predicted, double change) const {
    aim.product *= scale(j);
    return kinks_[j].step(aim, predicted, change);
  }

  double rows_;
  std::vector<double> l1_;
  std::vector<Kink> kinks_;
};

}  // namespace metamr::admm
