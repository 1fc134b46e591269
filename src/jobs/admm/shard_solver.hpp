#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "jobs/admm/products.hpp"
#include "jobs/admm/scales.hpp"
#include "jobs/admm/shard_gram.hpp"
#include "jobs/admm/step_control.hpp"
#include "jobs/admm/targets.hpp"

namespace metamr::admm {

/// Solves one shard's problem in each round, by Newton steps from its last solution. All calls are local, and block.
class ShardSolver {
 public:
  ShardSolver(const Products& products, Targets& targets, const std::vector<Index>& columns, const Scales& scales,
              bool has_kinks)
      : leaf_(products.leaf),
        products_(products),
        targets_(targets),
        columns_(leaf_, columns),
        centre_(leaf_, size()),
        metric_(leaf_, size()),
        inverse_(leaf_, size()),
        kept_(leaf_, 3 * size() + 1 + (has_kinks ? targets.rows() : 0)),
        work_(leaf_, 6, size()),
        scalars_(leaf_, 1),
        scores_(leaf_, targets.rows()),
        step_scores_(leaf_, targets.rows()) {
    const MatrixView<double> kept{kept_.data(), 3, size()};
    const MatrixView<double> work = work_.view();
    local_ = {columns_.view(), centre_.view(), metric_.view(), inverse_.view(), kept[0],
              kept[1],         kept[2],        kept[2].end(),  work[0],         work[1],
              work[2],         work[3],        work[4],        work[5],         scalars_.data()};
    last_slopes_ = has_kinks ? local_.sent_under + 1 : nullptr;
    rescale(scales);
  }

  /// All that it carries from round to round. With zeros there, it starts from the consensus, with no dual.
  Buffer<double>& kept() { return kept_; }
  const Local& local() const { return local_; }
  Index inner_rounds() const { return inner_rounds_; }

  /// For each row. Between rounds, others may use the scores.
  Buffer<double>& scores() { return scores_; }
  Buffer<double>& step_scores() { return step_scores_; }
  double* last_slopes() { return last_slopes_; }

  /// For the squared loss, before the first round.
  void sum_gram(double target_centre) {
    if (targets_.has_weight() && ShardGram::suits(leaf_, products_.rows))
      gram_.emplace(leaf_, products_.rows, centre_, target_centre, targets_.share());
  }

  void rescale(const Scales& scales) {
    std::vector<double> centre;
    std::vector<double> metric;
    for (const Index column : columns_.to_vector()) {
      centre.push_back(scales.centre[column]);
      metric.push_back(scales.metric[column]);
    }
    if (gram_ && centre != centre_.to_vector()) gram_.reset();
    centre_.assign(centre);
    metric_.assign(metric);
    for (double& value : metric) value = value > 0 ? 1 / value : 0;
    inverse_.assign(metric);
  }

  /// Goes on as if its last solution had been `z`, where its loss has that gradient. Both are on its own columns.
  void restart(const std::vector<double>& z, const std::vector<double>& gradient, double rho) {
    const std::vector<double> metric = metric_.to_vector();
    std::vector<double> kept = z;
    for (Index i = 0; i < size(); ++i) kept.push_back(metric[i] > 0 ? rho * metric[i] * z[i] - gradient[i] : 0);
    kept.insert(kept.end(), z.begin(), z.end());
    kept.push_back(rho);
    kept_.assign(kept);
  }

  /// Of the consensus.
  detail::LossSums loss_at(const double* z) {
    run(Anchor{local_, z});
    score(local_.anchor, scores_);
    return loss_along(0);
  }

  /// `control` has the penalty at z.
  ShardSums solve(const double* z, const StepControl& control) {
    local_.rho = control.rho;
    run(Anchor{local_, z});
    if (gram_) {
      const QuadraticRound round{local_, gram_->view(), targets_.share() * std::max(control.penalty, 0.0),
                                 control.relaxation};
      dispatch(leaf_, [&](const auto& on) { as_team(on, size() * size() / 4, round); });
      if (const Scalars end = scalars(); end.by_gram.is_solved) {
        inner_rounds_ += end.by_gram.steps;
        return with_distances({.loss = end.by_gram.loss, .error = end.gradient_size}, end.by_gram.rise, end);
      }
    }
    return solve_on_rows(control.relaxation);
  }

 private:
  static constexpr int most_steps = 12;
  static constexpr int most_trials = 40;

  struct LineStep {
    double length;
    bool is_quadratic;  ///< so the search for the step has told the truth about the gradient there
  };

  ShardSums solve_on_rows(double relaxation) {
    score(local_.anchor, scores_);
    const detail::LossSums given = loss_along(0);
    ShardSums sums{.loss = given.value, .misses = given.misses};
    double length = 0;
    for (int steps = 0; steps < most_steps; ++steps) {
      const double gradient_size = move_and_take_gradient(std::exchange(length, 0));
      if (steps == 0) sums.error = gradient_size;
      const double wanted = reduction * reduction * sums.error;
      if (gradient_size <= wanted) break;
      Search search{local_, targets_.curvatures(), work_};
      const LoopOptions inner{.rounds = most_inner_rounds,
                              .tolerance = std::min(std::sqrt(wanted / gradient_size), 0.5)};
      inner_rounds_ += products_.iterate(search, inner).rounds;
      const auto [found, is_quadratic] = search_line();
      length = found;
      if (is_quadratic) break;
    }
    const detail::LossSums solved = loss_along(length, true);
    sums.slopes_moved = solved.moved;
    run(Advance{local_, length});
    run(FinishRound{local_, relaxation});
    return with_distances(sums, sums.loss - solved.value, scalars());
  }

  /// `rise` is the loss's, from the new x to the anchor.
  static ShardSums with_distances(ShardSums sums, double rise, const Scalars& end) {
    sums.bregman = std::abs(rise - end.linear_rise);
    sums.drift = end.drift;
    sums.lag = end.lag;
    sums.gap = end.gap;
    sums.dual_size = end.dual_size;
    return sums;
  }

  Index size() const { return columns_.size(); }
  Scalars scalars() const { return scalars_.to_vector().front(); }

  template <class Step>
  void run(const Step& step) {
    dispatch(leaf_, [&](const auto& on) { as_team(on, size(), step); });
  }

  void score(View<double> vector, Buffer<double>& scores) {
    products_.sum({vector.slice(local_.features()), &local_.scalars->offset, scores.data()});
  }

  detail::LossSums loss_along(double length, bool settles = false) {
    return targets_.loss_at({.scores = scores_.view(),
                             .step = length != 0 ? step_scores_.data() : nullptr,
                             .length = length,
                             .last_slopes = last_slopes_,
                             .settles = settles});
  }

  /// Returns its squared length.
  double move_and_take_gradient(double length) {
    run(Advance{local_, length});
    score(local_.x, scores_);
    loss_along(0);
    products_.sum({.w = {}, .factors = targets_.slopes()}, [&](const Totals<RowSums>& sums) {
      run(BeginSearch<Totals<RowSums>>{local_, sums});
    });
    const double gradient_size = scalars().gradient_size;
    if (!std::isfinite(gradient_size)) detail::fail("the loss's gradient is not finite: the values are too large");
    return gradient_size;
  }

  /// Goes by slopes, which stay accurate where values are lost in rounding. It takes no pass over the features but one.
  LineStep search_line() {
    run(MeasureStep{local_});
    score(local_.step, step_scores_);
    const Scalars at = scalars();
    if (!(at.slope < 0)) return {0, true};
    double low = 0;
    double high = 1;
    double length = 1;
    for (int trial = 0; trial < most_trials; ++trial) {
      const detail::LossSums loss = loss_along(length);
      const double slope = loss.slope + at.proximal_slope + length * at.proximal_curvature;
      if (trial == 0 && slope <= -at.slope / 100) return {1, slope >= at.slope / 100};
      if (std::abs(slope) <= -at.slope / 10) return {length, false};
      (slope < 0 ? low : high) = length;
      length -= slope / (loss.curvature + at.proximal_curvature);
      if (!(length > low && length < high)) length = (low + high) / 2;
    }
    return {low, low == 0};
  }

  Level leaf_;
  const Products& products_;
  Targets& targets_;
  Buffer<Index> columns_;
  Buffer<double> centre_;
  Buffer<double> metric_;
  Buffer<double> inverse_;
  /// x, sent, anchor, sent_under and the last slopes. A checkpoint keeps one array for each shard.
  Buffer<double> kept_;
  MatrixBuffer<double> work_;
  Buffer<Scalars> scalars_;
  Buffer<double> scores_;
  Buffer<double> step_scores_;
  std::optional<ShardGram> gram_;
  Local local_{};
  double* last_slopes_ = nullptr;
  Index inner_rounds_ = 0;
};

}  // namespace metamr::admm
