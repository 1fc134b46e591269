#pragma once

#include <cmath>

#include "metamr/core/operations.hpp"
#include "metamr/core/view.hpp"

namespace metamr::nmf {

/// Lawson and Hanson's method: the w ≥ 0 that minimises ‖y − root·w‖² / 2 + costs·w. It rotates the k × k root and
/// never squares it, so it resolves columns that differ only in their last digits, as components do beside a huge
/// feature.
class ActiveSet {
 public:
  METAMR_HD static constexpr Index scratch_cells(Index k) { return (k + 3) * (k + 1); }

  /// `free` has room for k.
  METAMR_HD ActiveSet(MatrixView<const double> root, View<const double> costs, double* scratch, int* free)
      : root_(root),
        costs_(costs),
        k_(static_cast<int>(root.rows())),
        a_(scratch, k_, k_ + 1),
        goal_(a_[k_].data()),
        residual_(a_[k_ + 1].data()),
        slopes_(a_[k_ + 2].data()),
        free_(free) {}

  /// `w` holds y before.
  METAMR_HD void solve(View<double> w) {
    for (int i = 0; i < k_; ++i) {
      for (int j = 0; j < k_; ++j) a_[i][j] = root_[i][j];
      a_[i][k_] = w[i];
      w[i] = 0;
    }
    count_ = 0;
    for (int step = 0; step < 10 * k_ && count_ < k_; ++step) {  // only rounding can make it cycle
      const int j = steepest();
      if (j < 0) return;
      for (int i = count_ + 1; i < k_; ++i) rotate(count_, i, j);
      free_[count_++] = j;
      aim();
      if (!(goal_[count_ - 1] > 0 && std::isfinite(goal_[0]))) return;
      while (!reach(w)) aim();
    }
  }

 private:
  /// The entry at 0 whose rise lowers the loss most steeply, or −1.
  METAMR_HD int steepest() {
    for (int j = 0; j < k_; ++j) slopes_[j] = -costs_[j];
    for (int i = 0; i < k_; ++i) {
      const double* const row = a_[i].data();
      const double residual = i < count_ ? residual_[i] : row[k_];
      for (int j = 0; j < k_ && residual != 0; ++j) slopes_[j] += residual * row[j];
    }
    for (int i = 0; i < count_; ++i) slopes_[free_[i]] = 0;
    int best = 0;
    for (int j = 1; j < k_; ++j) best = slopes_[j] > slopes_[best] ? j : best;
    return slopes_[best] > 0 ? best : -1;
  }

  /// Turns two rows so that the lower one has 0 in this column.
  METAMR_HD void rotate(int upper, int lower, int column) {
    double* const top = a_[upper].data();
    double* const bottom = a_[lower].data();
    if (bottom[column] * bottom[column] > 0) {
      const double scale = 1 / std::sqrt(top[column] * top[column] + bottom[column] * bottom[column]);
      const double cosine = scale * top[column];
      const double sine = scale * bottom[column];
      for (int j = 0; j <= k_; ++j) {
        const double turned = cosine * top[j] + sine * bottom[j];
        bottom[j] = cosine * bottom[j] - sine * top[j];
        top[j] = turned;
      }
    }
    bottom[column] = 0;
  }

  /// Finds the best values of the free entries, whatever their signs, and the residual that the costs leave there.
  METAMR_HD void aim() {
    for (int i = 0; i < count_; ++i) {
      double rest = costs_[free_[i]];
      for (int l = 0; l < i; ++l) rest -= a_[l][free_[i]] * residual_[l];
      residual_[i] = rest / a_[i][free_[i]];
    }
    for (int i = count_ - 1; i >= 0; --i) {
      double rest = a_[i][k_] - residual_[i];
      for (int l = i + 1; l < count_; ++l) rest -= a_[i][free_[l]] * goal_[l];
      goal_[i] = rest / a_[i][free_[i]];
    }
  }

  /// Moves w towards the goal. False if an entry came to 0 on the way, and so is no longer free.
  METAMR_HD bool reach(View<double> w) {
    double share = 1;
    int blocked = -1;
    for (int i = 0; i < count_; ++i) {
      const double room = goal_[i] < 0 ? w[free_[i]] / (w[free_[i]] - goal_[i]) : 2;
      if (room <= share) share = room, blocked = i;
    }
    for (int i = 0; i < count_; ++i) {
      w[free_[i]] = i == blocked ? 0 : Max<double>{}((1 - share) * w[free_[i]] + share * goal_[i], 0.0);
    }
    if (blocked < 0) return true;
    for (--count_; blocked < count_; ++blocked) {
      free_[blocked] = free_[blocked + 1];
      rotate(blocked, blocked + 1, free_[blocked]);
    }
    return false;
  }

  MatrixView<const double> root_;
  View<const double> costs_;
  int k_;
  MatrixView<double> a_;  ///< the root and y, turned so that the free entries' columns form a triangle
  double* goal_;
  double* residual_;
  double* slopes_;
  int* free_;
  int count_ = 0;  ///< of free entries
};

}  // namespace metamr::nmf
