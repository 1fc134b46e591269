#pragma once

#include <cmath>

#include "jobs/admm/shard_loss.hpp"
#include "jobs/admm/shard_solver.hpp"
#include "jobs/linear/statistics.hpp"

namespace metamr::admm {

struct SetFactor {
  Factor factor;
  TypicalRow typical;
  bool classifies;
  bool has_kinks;
  const double* scores;
  const double* targets;
  const double* weights;
  const double* slopes;
  const double* curvatures;
  double* factors;

  /// A straight piece of a loss ends somewhere. So a slope stands for some curvature, and so does a near margin.
  METAMR_HD double least_curvature(Index row) const {
    const double slope = std::fabs(slopes[row]);
    const double by_slope = typical.slope > 0 ? slope / typical.slope * typical.curvature : 0;
    const double by_margin = classifies ? weights[row] * typical.curvature / (1 + scores[row] * scores[row]) : 0;
    if (has_kinks) return std::fmax(by_slope / 10, 1e-3 * by_margin);
    const double error = std::fabs(scores[row] - targets[row]);
    if (!classifies) return curvatures[row] == 0 && error > 0 ? slope / error / 2 : 0;
    return std::fmax(1e-6 * by_slope, 1e-9 * by_margin);
  }

  METAMR_HD void operator()(Index row) const {
    constexpr double faint = 0.01;
    const double slope = slopes[row];
    const double usual = weights[row] * typical.curvature;
    const double curvature = std::fmax(curvatures[row], least_curvature(row));
    const bool is_saturated =
        std::fabs(slope) < faint * weights[row] * typical.slope && (classifies || curvature < faint * usual);
    const double side = classifies ? -targets[row] : slope;
    const double value = factor == Factor::slope || factor == Factor::active_slope ? slope : curvature;
    const bool is_left_out = is_saturated ? factor == Factor::active_slope || factor == Factor::active_curvature
                                          : factor == Factor::saturated_curvature || factor == Factor::saturated_side;
    factors[row] = is_left_out ? 0 : factor == Factor::saturated_side && side < 0 ? -value : value;
  }
};

/// It borrows the solver's scores, so it serves between rounds.
class RowsLoss final : public ShardLoss {
 public:
  RowsLoss(const Products& products, Targets& targets, ShardSolver& solver, const detail::AdmmTerms& terms)
      : leaf_(products.leaf), products_(products), targets_(targets), solver_(solver), terms_(terms) {}

  detail::LossSums loss_at(const Vector& w) override {
    if (rows() == 0) return {};
    const Buffer<double> on_leaf{leaf_, w};
    Pass pass = pass_of(on_leaf);
    pass.scores = solver_.scores().data();
    products_.sum(pass);
    return targets_.loss_at({.scores = solver_.scores().view(), .last_slopes = solver_.last_slopes()});
  }

  void settle() override {
    if (rows() == 0) return;
    targets_.loss_at({.scores = solver_.scores().view(), .last_slopes = solver_.last_slopes(), .settles = true});
  }

  void weigh(Factor factor, TypicalRow typical) override {
    const SetFactor set{factor,
                        typical,
                        terms_.classifies,
                        terms_.has_kinks,
                        solver_.scores().data(),
                        targets_.values(),
                        targets_.weights(),
                        targets_.slopes(),
                        targets_.curvatures(),
                        factors()};
    dispatch(leaf_, [&](const auto& on) { for_each(on, rows(), set); });
    sum_of_rows_.clear();
  }

  Vector product(const Vector& v) override {
    if (v.empty() && !sum_of_rows_.empty()) return sum_of_rows_;
    Vector result(solver_.local().x.size());
    if (rows() == 0) return result;
    const Buffer<double> on_leaf{leaf_, v};
    Pass pass = v.empty() ? Pass{} : pass_of(on_leaf);
    pass.factors = factors();
    products_.sum(pass, [&](const Totals<RowSums>& sums) {
      constexpr Index bytes = sizeof(double);
      leaf_.backend().copy(result.data(), sums.matrix(Part<0>{}).data(), (std::ssize(result) - 1) * bytes);
      leaf_.backend().copy(&result.back(), sums.matrix(Part<1>{}).data(), bytes);
      leaf_.fence();
    });
    if (v.empty()) sum_of_rows_ = result;
    return result;
  }

  Vector squares(const Vector& centre, bool keeps_sign) override {
    const std::span features{centre.data(), centre.size() - 1};
    Vector result;
    if (rows() > 0) result = linear::sum_deviations(leaf_, products_.rows, features, {factors(), keeps_sign}).squares;
    result.resize(centre.size());
    return result;
  }

 private:
  static Pass pass_of(const Buffer<double>& w) { return {w.view().slice({0, w.size() - 1}), w.data() + w.size() - 1}; }

  Index rows() { return targets_.rows(); }
  double* factors() { return solver_.step_scores().data(); }

  Level leaf_;
  const Products& products_;
  Targets& targets_;
  ShardSolver& solver_;
  const detail::AdmmTerms& terms_;
  Vector sum_of_rows_;  ///< under the present factors, once it is known
};

}  // namespace metamr::admm
