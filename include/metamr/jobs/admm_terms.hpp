#pragma once
#ifdef __CUDACC__  // never a system header: see config.hpp
# 4 __FILE__
#endif

#include <cmath>
#include <functional>
#include <optional>

#include "metamr/core/job.hpp"
#include "metamr/jobs/admm.hpp"

// The two terms of ADMM's objective, and the fit for terms of your own. Their calls are METAMR_HD and const.
//
// A loss is convex in the score, and has
//   static constexpr bool classifies          whether its targets are ±1, read from class labels
//   LossAt operator()(score, target)          or, if it has kinks, (score, target, the slope that it last ended with)
// A penalty is a convex function of each coefficient by itself, and has
//   double operator()(w, column)              its value
//   double prox(v, step, column)              the w that minimises step × penalty(w) + (w - v)²/2

namespace metamr {

/// With the first two derivatives by the score.
struct LossAt {
  double value = 0;
  double slope = 0;
  double curvature = 0;
};

struct SquaredLoss {
  static constexpr bool classifies = false;

  METAMR_HD LossAt operator()(double score, double target) const {
    return {(score - target) * (score - target) / 2, score - target, 1};
  }
};

struct LogisticLoss {
  static constexpr bool classifies = true;

  METAMR_HD LossAt operator()(double score, double target) const {
    const double margin = target * score;
    const double power = std::exp(-std::fabs(margin));
    const double doubt = (margin > 0 ? power : 1) / (1 + power);
    return {std::log1p(power) + std::fmax(-margin, 0.0), -target * doubt, power / ((1 + power) * (1 + power))};
  }
};

/// The value is the hinge's own. The slope moves on from the last one by the method of multipliers, so it rounds the
/// kink off, yet settles at a true subgradient.
struct HingeLoss {
  static constexpr bool classifies = true;

  METAMR_HD LossAt operator()(double score, double target, double last_slope) const {
    constexpr double stiffness = 3;
    const double shortfall = 1 - target * score;
    const double pull = stiffness * shortfall - target * last_slope;
    return {std::fmax(shortfall, 0.0), -target * std::fmin(std::fmax(pull, 0.0), 1.0),
            pull > 0 && pull < 1 ? stiffness : 0};
  }
};

struct SquaredHingeLoss {
  static constexpr bool classifies = true;

  METAMR_HD LossAt operator()(double score, double target) const {
    const double shortfall = 1 - target * score;
    if (shortfall <= 0) return {};
    return {shortfall * shortfall, -2 * target * shortfall, 2};
  }
};

/// l1·|w| + (l2/2)·w².
struct ElasticNet {
  double l1 = 0;
  double l2 = 0;

  METAMR_HD double operator()(double w, Index /*column*/) const { return l1 * std::fabs(w) + l2 * w * w / 2; }

  METAMR_HD double prox(double v, double step, Index /*column*/) const {
    const double left = std::fabs(v) - step * l1;
    return left <= 0 ? 0 : std::copysign(left, v) / (1 + step * l2);
  }
};

namespace detail {

/// A shard's rows at the scores `scores + length × step`.
struct LossPass {
  View<const double> scores;
  const double* step = nullptr;
  double length = 0;
  const double* targets = nullptr;
  const double* weights = nullptr;
  double* slopes = nullptr;       ///< out, weighted
  double* curvatures = nullptr;   ///< out, weighted
  double* last_slopes = nullptr;  ///< for a loss with kinks
  bool settles = false;           ///< the slopes become the last ones
};

/// Weighted. The slope and curvature are along the step.
struct LossSums {
  double value = 0;
  double slope = 0;
  double curvature = 0;
  double moved = 0;  ///< the squared changes of the last slopes
  double hits = 0;
  double misses = 0;
  double total_slope = 0;  ///< of the rows' own slopes, without their signs
  double total_curvature = 0;

  /// Never above 1, however the weights round.
  double accuracy() const { return hits / (hits + misses); }

  friend METAMR_INLINE LossSums operator+(const LossSums& a, const LossSums& b) {
    return {
        a.value + b.value, a.slope + b.slope,   a.curvature + b.curvature,     a.moved + b.moved,
        a.hits + b.hits,   a.misses + b.misses, a.total_slope + b.total_slope, a.total_curvature + b.total_curvature};
  }
};

template <class Loss>
inline constexpr bool has_kinks = std::is_invocable_v<const Loss&, double, double, double>;

template <class Loss>
struct AtScores {
  Loss loss;

  METAMR_HD LossSums operator()(Index row, const LossPass& pass) const {
    const double weight = pass.weights[row];
    const double step = pass.step != nullptr ? pass.step[row] : 0;
    const double score = pass.scores[row] + pass.length * step;
    LossAt at;
    double moved = 0;
    if constexpr (has_kinks<Loss>) {
      at = loss(score, pass.targets[row], pass.last_slopes[row]);
      moved = at.slope - pass.last_slopes[row];
      if (pass.settles) pass.last_slopes[row] = at.slope;
    } else {
      at = loss(score, pass.targets[row]);
    }
    if (weight == 0) at = {};
    const double slope = pass.slopes[row] = weight * at.slope;
    const double curvature = pass.curvatures[row] = weight * at.curvature;
    const bool is_hit = (score > 0) == (pass.targets[row] > 0);
    return {weight * at.value,   slope * step,        curvature * step * step, weight * moved * moved,
            is_hit ? weight : 0, is_hit ? 0 : weight, std::fabs(slope),        curvature};
  }
};

/// The consensus step. The last column is the intercept.
struct ProxPass {
  View<double> z;
  const double* totals = nullptr;
  const double* unscale = nullptr;  ///< one over each column's root mean square, or 0 for a flat one
  double rho = 0;
};

/// The squares are scaled by the columns.
struct ProxSums {
  double penalty = 0;
  double moved = 0;
  double size = 0;  ///< without the intercept

  friend METAMR_INLINE ProxSums operator+(const ProxSums& a, const ProxSums& b) {
    return {a.penalty + b.penalty, a.moved + b.moved, a.size + b.size};
  }
};

template <class Penalty>
struct AtColumns {
  Penalty penalty;

  METAMR_HD ProxSums operator()(Index column, const ProxPass& pass) const {
    const double old = pass.z[column];
    const double unscale = pass.unscale[column];
    const double reach = unscale * (1 / pass.rho);
    const auto flat = static_cast<double>(unscale == 0);  // a branch on it would be mispredicted
    const double mean = pass.totals[column] * reach + flat * old;
    const bool is_free = column + 1 == pass.z.size();
    const double next = is_free ? mean : penalty.prox(mean, unscale * reach + flat, column);
    if (next == 0 && old == 0) return {is_free ? 0 : penalty(0.0, column)};
    pass.z[column] = next;
    const double square = unscale > 0 ? 1 / (unscale * unscale) : 0;
    return {is_free ? 0 : penalty(next, column), square * (next - old) * (next - old),
            is_free ? 0 : square * next * next};
  }
};

/// A proximal step for one coefficient, and the penalty's shape where it ends.
struct ProxTrial {
  Index column = 0;
  double w = 0;  ///< in and out
  double step = 0;
  double slope = 0;
  double curvature = 0;
  bool is_free = false;  ///< not at 0, nor at a bound
};

/// Into a Sum of the penalty.
template <class Penalty>
struct AtTrials {
  Penalty penalty;

  METAMR_HD double operator()(Index i, const View<ProxTrial>& trials) const {
    constexpr double no_step = 1e-200;  // only enforces bounds
    ProxTrial& trial = trials[i];
    const Index column = trial.column;
    const double w = trial.w = penalty.prox(trial.w, std::fmax(trial.step, no_step), column);
    const double value = penalty(w, column);
    const double reach = std::fabs(w) / 1024;
    trial.is_free = reach > 0 && penalty.prox(w + reach, no_step, column) > w + reach / 2 &&
                    penalty.prox(w - reach, no_step, column) < w - reach / 2;
    if (trial.is_free) {
      const double above = (penalty(w + reach, column) - value) / reach;
      const double below = (value - penalty(w - reach, column)) / reach;
      trial.slope = (above + below) / 2;
      trial.curvature = std::fmax(above - below, 0.0) / reach;
    }
    return value;
  }
};

/// A loss and a penalty with their types erased, so that the solver is compiled once. The calls take a leaf, and
/// block.
struct AdmmTerms {
  std::string name;  ///< for a checkpoint
  bool classifies = false;
  bool has_kinks = false;
  double dead_zone = 0;       ///< the slope of an L1 penalty
  bool can_separate = false;  ///< a model without a miss proves that there is no optimum
  std::function<LossSums(const Level&, const LossPass&)> loss;
  std::function<ProxSums(const Level&, const ProxPass&)> prox;
  std::function<double(const Level&, View<ProxTrial>)> try_prox;
  std::optional<ElasticNet> hinge_penalty;  ///< set for the hinge under an elastic net, which has a method of its own
  std::optional<ElasticNet> intercept_penalty{};  ///< the host applies it, as the calls above leave the intercept free
};

template <Space S, class Loss, class Penalty>
AdmmTerms admm_terms(std::string name, const Loss& loss, const Penalty& penalty) {
  const MapReduceJob at_scores{AtScores<Loss>{loss}, Sum<LossSums>{}};
  const MapReduceJob at_columns{AtColumns<Penalty>{penalty}, Sum<ProxSums>{}};
  const MapReduceJob at_trials{AtTrials<Penalty>{penalty}, Sum<double>{}};
  double dead_zone = 0;
  bool can_separate = false;
  std::optional<ElasticNet> hinge_penalty;
  if constexpr (std::is_same_v<Penalty, ElasticNet>) {
    dead_zone = penalty.l1;
    can_separate = std::is_same_v<Loss, LogisticLoss> && penalty.l1 == 0 && penalty.l2 == 0;
    if constexpr (std::is_same_v<Loss, HingeLoss>) hinge_penalty = penalty;
  }
  return {std::move(name),
          Loss::classifies,
          has_kinks<Loss>,
          dead_zone,
          can_separate,
          [at_scores](const Level& leaf, const LossPass& pass) {
            const Indices rows{{0, pass.scores.size()}};
            return at_scores.run(LevelIn<S>{leaf}, rows, pass).value();
          },
          [at_columns](const Level& leaf, const ProxPass& pass) {
            const Indices columns{{0, pass.z.size()}};
            return at_columns.run(LevelIn<S>{leaf}, columns, pass).value();
          },
          [at_trials](const Level& leaf, View<ProxTrial> trials) {
            const Indices all{{0, trials.size()}};
            return at_trials.run(LevelIn<S>{leaf}, all, trials).value();
          },
          hinge_penalty};
}

template <class T, class Matrix>
AdmmFit fit_admm(const Level& level, const Dataset<T, Matrix>& data, const AdmmTerms& terms,
                 const AdmmOptions& options);

template <class T, class Matrix>
AdmmScore score_admm(const Level& level, const AdmmModel& model, const Dataset<T, Matrix>& data,
                     const AdmmTerms& terms);

template <class Loss>
constexpr AdmmLoss label_of() {
  if (std::is_same_v<Loss, SquaredLoss>) return AdmmLoss::squared;
  if (std::is_same_v<Loss, LogisticLoss>) return AdmmLoss::logistic;
  if (std::is_same_v<Loss, HingeLoss>) return AdmmLoss::hinge;
  if (std::is_same_v<Loss, SquaredHingeLoss>) return AdmmLoss::squared_hinge;
  return Loss::classifies ? AdmmLoss::custom_classifier : AdmmLoss::custom_regression;
}

}  // namespace detail

/// Collective. Minimises the weighted mean of `loss` plus the sum of `penalty`, which stand for the options' loss, l1
/// and l2. The model's loss is one of the custom ones, unless `loss` is from this header.
template <Space S, class T, class Matrix, class Loss, class Penalty>
AdmmFit fit_admm(const LevelIn<S>& level, const Dataset<T, Matrix>& data, const Loss& loss, const Penalty& penalty,
                 AdmmOptions options = {}) {
  level.guard([&] {
    if (options.l1 != 0 || options.l2 != 0) detail::fail("with a penalty of your own, leave l1 and l2 at 0");
    if (!std::isinf(options.intercept_scaling)) detail::fail("with a penalty of your own, the intercept is free");
  });
  options.loss = detail::label_of<Loss>();
  return detail::fit_admm(level, data, detail::admm_terms<S>("admm with other terms", loss, penalty), options);
}

/// Collective. Scores any model by `loss`. Throws if the data's columns do not match the model's.
template <Space S, class T, class Matrix, class Loss>
AdmmScore score(const LevelIn<S>& level, const AdmmModel& model, const Dataset<T, Matrix>& data, const Loss& loss) {
  return detail::score_admm(level, model, data, detail::admm_terms<S>("", loss, ElasticNet{}));
}

}  // namespace metamr
