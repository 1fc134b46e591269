#include "jobs/admm/interior_point.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "jobs/admm/hinge_rows.hpp"
#include "jobs/admm/l1_kinks.hpp"
#include "jobs/admm/newton_system.hpp"
#include "jobs/admm/row_matrix.hpp"
#include "jobs/model_support.hpp"

namespace metamr::admm {
namespace {

/// The columns that are not flat, and then the intercept's if there is one.
std::vector<Index> unknowns_of(const Scales& scales) {
  std::vector<Index> unknowns;
  for (Index j = 0; j < std::ssize(scales.unscale); ++j) {
    if (scales.unscale[j] > 0) unknowns.push_back(j);
  }
  return unknowns;
}

/// For each of so many unknowns, but for a free intercept.
std::vector<ElasticNet> penalties_of(const HingeProblem& problem, std::size_t unknowns) {
  std::vector<ElasticNet> penalties(unknowns - (problem.options.intercept ? 1 : 0), problem.penalty);
  if (problem.intercept_penalty) penalties.push_back(*problem.intercept_penalty);
  return penalties;
}

class InteriorPoint {
 public:
  explicit InteriorPoint(const HingeProblem& problem)
      : problem_(problem),
        level_(problem.level),
        unknowns_(unknowns_of(problem.scales)),
        penalties_(penalties_of(problem, unknowns_.size())),
        columns_(penalties_.size()),
        rows_(level_, problem.rows, std::ssize(problem.scales.unscale) - 1, unknowns_, problem.targets),
        l1_(penalties_, problem.all_rows),
        matrix_(level_, problem.rows, unknowns_),
        system_(level_),
        predicted_(unknowns_.size()),
        fence_squares_(fence_squares()),
        best_(unknowns_.size()) {
    rows_.reset(start);
    l1_.reset(start);
  }

  AdmmFit run(Checkpoint& checkpoint) {
    checkpoint.keep_per_record("kinks", rows_.kinks(), problem_.holding);
    checkpoint.keep("l1_kinks", l1_.kinks());
    checkpoint.keep("fence", fence_);
    checkpoint.keep("is_balanced", is_balanced_);
    checkpoint.keep("best", best_);
    checkpoint.keep("best_objective", best_objective_);
    LoopOptions options = problem_.options.loop;
    options.sync = Bsp{};
    options.exchange = {};
    Buffer<double> model{level_, std::ssize(unknowns_)};
    const auto start_again = [&] {  // fresh kinks would be far off the path that the others are on
      if (!checkpoint.has_lost_records()) return;
      model.assign(Vector(unknowns_.size()));
      rows_.reset(start);
      l1_.reset(start);
      is_balanced_ = 0;
    };
    checkpoint.hook({.after_restore = start_again});
    const MapReduceJob job{SumKinks{rows_.view()}, Sum<KinkSums>{}};
    const auto step = [&](const auto& sums, Buffer<double>& state, const Round& /*round*/) {
      w_ = state.to_vector();
      const Progress progress = update(sums.result().value() + l1_.sums());
      state.assign(w_);
      return progress;
    };
    Report report = dispatch(level_, [&](const auto& on) {
      return iterate(on, job, Indices{{0, problem_.targets.rows()}}, model, OnHost{step}, options, checkpoint);
    });
    w_ = model.to_vector();
    return finish(std::move(report));
  }

 private:
  /// At a model of 0, with both products alike. They are large, so that the first steps are long.
  static constexpr Kink start{31.0 / 61, 30.0 / 61, 30, 31};
  static constexpr double first_fence = 1e-12;

  struct NewtonStep {
    Vector change;
    StepSums sums;
  };

  double spread(std::size_t j) const { return 1 / problem_.scales.unscale[unknowns_[j]]; }

  /// Where a column parts some rows from the other class, only a penalty keeps the barrier from driving its coefficient
  /// beyond the scores' digits. A column whose penalty is too weak for that gets a faint ridge: `fence_` times this.
  Vector fence_squares() const {
    Vector squares(unknowns_.size());
    for (std::size_t j = 0; j < columns_; ++j) {
      const bool is_held = penalties_[j].l2 >= first_fence * spread(j) * spread(j) ||
                           penalties_[j].l1 * static_cast<double>(problem_.all_rows) >= 1e-4 * spread(j);
      squares[j] = is_held ? 0 : spread(j) * spread(j);
    }
    if (std::ranges::max(squares) == 0) return squares;
    const Vector usual = matrix_.usual_sizes();
    for (std::size_t j = 0; j < usual.size(); ++j) {
      // Far from the origin, it must also outweigh the rounding of the rows' pull.
      if (squares[j] > 0 && usual[j] > 0)
        squares[j] = std::clamp(squares[j], 1e-10 * usual[j] * usual[j], usual[j] * usual[j]);
    }
    broadcast(level_, squares);
    return squares;
  }

  double ridge(std::size_t j) const { return j < columns_ ? penalties_[j].l2 + fence_ * fence_squares_[j] : 0; }

  double penalty_of(const Vector& w) const {
    double sum = 0;
    for (std::size_t j = 0; j < columns_; ++j) sum += penalties_[j](w[j], unknowns_[j]);
    return sum;
  }

  double l2_term(const Vector& w) const {
    double sum = 0;
    for (std::size_t j = 0; j < columns_; ++j) sum += penalties_[j].l2 * w[j] * w[j] / 2;
    return sum;
  }

  double fence_term() const {
    double sum = 0;
    for (std::size_t j = 0; j < columns_; ++j) sum += fence_ * fence_squares_[j] * w_[j] * w_[j];
    return sum;
  }

  /// The objective is that of the model before the step.
  Progress update(const KinkSums& sums) {
    const double tolerance = problem_.options.loop.limits().tolerance;
    const double objective = sums.loss + l2_term(w_);
    Progress progress{.change = std::max(sums.gap / std::max(objective, 1e-200), std::nextafter(tolerance, unsettled)),
                      .objective = objective};
    keep_if_best(objective);
    progress.stalled = !factor();
    if (progress.stalled) return progress;
    // Against rows that are parted, the fence has no more of the objective than they have of the gap.
    if (is_balanced_ != 0 && fence_term() > 8 * sums.gap) {
      lower_fence();
      return progress;
    }
    const double product = sums.gap / (2 + 2 * l1_.share());
    const double allowed = std::max(tolerance, 1e-12) * objective;
    const bool is_near = objective == 0 || (is_balanced_ != 0 && sums.gap <= allowed);
    if (is_near && tolerance >= 0) {
      Vector model = with_exact_zeros([&](std::size_t j) { return std::min(std::sqrt(product), l1_.depth(j)); });
      const double gap = objective_at(model).total() - (objective == 0 ? 0 : lower_bound(sums));
      const double rounding = rounding_in(model, sums.stiffness);
      const bool has_digits = rounding <= allowed + 1e-5 * objective + 1e-10;
      if (has_digits ? gap <= allowed + rounding : objective == 0 && gap == 0) {
        w_ = std::move(model);
        progress.change = gap > 0 && objective > 0 ? std::min(gap / objective, tolerance) : 0;
        return progress;
      }
    }
    progress.stalled =
        sums.gap <= linear::epsilon * objective || sums.gap < 1e-100 || !advance(sums.gap, product, is_near);
    return progress;
  }

  /// If the fence has held the model back, the optimum is far off. With a gap this small, the way there is longer than
  /// from the start.
  void lower_fence() {
    Vector pull(w_.size());
    for (std::size_t j = 0; j < columns_; ++j) pull[j] = fence_ * fence_squares_[j] * w_[j];
    const Vector change = system_.solve(pull);
    if (std::inner_product(pull.begin(), pull.end(), change.begin(), 0.0) > fence_term() / 1000) {
      std::ranges::fill(w_, 0);
      rows_.reset(start);
      l1_.reset(start);
    }
    fence_ /= 1e4;
    is_balanced_ = 0;
  }

  bool factor() {
    Vector diagonal(unknowns_.size());
    for (std::size_t j = 0; j < columns_; ++j) diagonal[j] = ridge(j);
    l1_.add_stiffnesses(diagonal);
    const double* const roots = rows_.root_stiffnesses();
    return system_.factor([&](const double* divisor, UseTable use) { matrix_.gram(roots, divisor, use); }, diagonal);
  }

  NewtonStep newton_step(const Aim& aim) {
    Vector pull = rows_.pull(aim);
    l1_.add_pull(aim, predicted_, pull);
    for (std::size_t j = 0; j < columns_; ++j) pull[j] -= ridge(j) * w_[j];
    NewtonStep step{system_.solve(std::move(pull)), {}};
    step.sums = rows_.try_step(aim, step.change) + l1_.try_step(aim, predicted_, step.change);
    return step;
  }

  /// The gap is held until a whole step has balanced the pulls. A row with a huge cell then gets clear of its margin
  /// in a few rounds, where otherwise the gap would close around it.
  Aim aim_by_predictor(double gap, double product) {
    if (is_balanced_ == 0) return {.product = product};
    const NewtonStep predictor = newton_step({});
    const double length = 1 / std::max(predictor.sums.rate, 1.0);
    const double left = 1 + length * (predictor.sums.linear + length * predictor.sums.quadratic) / gap;
    predicted_ = predictor.change;
    rows_.keep_as_predictor();
    return {.product = product * std::clamp(left * left * left, 1e-4, 1.0), .correction = length};
  }

  /// A few rows can block the predictor, so it first tries to close more of the gap than that promises. But near the
  /// end, the pulls must get the time to balance. Returns false if rounding bars the way.
  bool advance(double gap, double product, bool is_near) {
    const Aim modest = aim_by_predictor(gap, product);
    Aim aim = modest;
    if (is_balanced_ != 0 && !is_near) aim.product = std::min(aim.product, product / 3);
    NewtonStep step = newton_step(aim);
    double length = length_of(step, aim);
    if (aim.product < modest.product && length < 0.1) {
      aim = modest;
      step = newton_step(aim);
      length = length_of(step, aim);
    }
    if (!std::isfinite(step.sums.quadratic) || !(length > 1e-12)) return false;
    for (std::size_t j = 0; j < w_.size(); ++j) w_[j] += length * step.change[j];
    rows_.take_step(aim, length, w_);
    l1_.take_step(aim, predicted_, step.change, length, w_);
    if (length == 1) is_balanced_ = 1;
    return true;
  }

  /// Among many rows, some are always about to cross their margins, and would cut each step short. So a step goes past
  /// them for as long as the smoothed objective falls.
  double length_of(const NewtonStep& step, const Aim& aim) {
    const double unblocked = most_approach / std::max(step.sums.rate, most_approach);
    if (is_balanced_ == 0 || !(unblocked < 0.5)) return unblocked;
    constexpr int most_halvings = 6;
    for (int halvings = 0; halvings <= most_halvings; ++halvings) {
      const double length = std::ldexp(1.0, -halvings);
      if (length <= 1.5 * unblocked) break;
      double slope = rows_.smoothed_slope(aim, length) + l1_.smoothed_slope(aim, step.change, length);
      for (std::size_t j = 0; j < columns_; ++j) slope += ridge(j) * (w_[j] + length * step.change[j]) * step.change[j];
      if (slope <= 0) return length;
    }
    return unblocked;
  }

  /// By duality. It needs pulls that balance and are from 0 to 1, so a step mends what rounding has done to them.
  double lower_bound(const KinkSums& sums) {
    const NewtonStep mend = newton_step({.keeps_gaps = true});
    if (!(mend.sums.rate <= 1) || !std::isfinite(mend.sums.quadratic)) return 0;
    return sums.shortfall + l2_term(w_) - (1 + mend.sums.rate) * sums.gap - l2_term(mend.change) - fence_term();
  }

  /// The method only nears the zeros of an L1 penalty. A coefficient that it holds there shrinks with the products.
  /// It becomes 0 if its effect on the scores is below `least(j)`.
  template <class Least>
  Vector with_exact_zeros(const Least& least) const {
    Vector w = w_;
    for (std::size_t j = 0; j < columns_; ++j) {
      const double effect = std::abs(w[j]) / problem_.scales.unscale[unknowns_[j]];
      if (effect >= least(j)) continue;
      if (problem_.options.intercept) w.back() += w[j] * problem_.scales.centre[unknowns_[j]];
      w[j] = 0;
    }
    return w;
  }

  /// With the zeros of a proximal step from the present slopes, which need not be near an optimum.
  Vector thresholded() const {
    return with_exact_zeros([&](std::size_t j) { return 2 * penalties_[j].l1 * l1_.depth(j) / spread(j); });
  }

  /// The steps lower the gap, but may raise the objective. The first ones lead the right way, but many times too far.
  void keep_if_best(double objective) {
    Vector model = thresholded();
    if (model != w_ || objective >= best_objective_) objective = objective_at(model).total();
    const bool overshoots = objective >= best_objective_;
    constexpr int most_halvings = 9;
    for (int halvings = 1; overshoots && halvings <= most_halvings; ++halvings) {
      Vector half = model;
      for (double& w : half) w /= 2;
      const double at_half = rows_.loss_at_share(std::ldexp(1.0, -halvings)).value + penalty_of(half);
      if (!(at_half < objective)) break;
      model = std::move(half);
      objective = at_half;
    }
    if (!(objective < best_objective_)) return;
    best_ = std::move(model);
    best_objective_ = objective;
  }

  /// Of the scores of the rows near the margin, which have most of the stiffness.
  double rounding_in(const Vector& w, double stiffness) const {
    const Vector squares = system_.squares();
    double terms = 0;
    for (std::size_t j = 0; j < w.size(); ++j) terms += std::abs(w[j]) * std::sqrt(squares[j] / stiffness);
    return 4 * linear::epsilon * terms;
  }

  Value objective_at(const Vector& w) { return {rows_.loss_at(w), penalty_of(w)}; }

  AdmmFit finish(Report report) {
    if (!report.converged()) keep_if_best(objective_at(w_).total());
    const Vector& w = report.converged() ? w_ : best_;
    const Value value = objective_at(w);
    Vector all(problem_.scales.unscale.size());
    for (std::size_t j = 0; j < w.size(); ++j) all[unknowns_[j]] = w[j];
    const double intercept = all.back();
    all.pop_back();
    report.objective = value.total();
    const double gap = report.change;
    return {.model = {.coefficients = std::move(all), .intercept = intercept},
            .objective = value.total(),
            .accuracy = value.loss.accuracy(),
            .primal_residual = gap,
            .dual_residual = gap,
            .rho = problem_.options.rho,
            .report = std::move(report)};
  }

  const HingeProblem& problem_;
  const Level& level_;
  std::vector<Index> unknowns_;
  std::vector<ElasticNet> penalties_;
  std::size_t columns_;  ///< the unknowns but for a free intercept
  HingeRows rows_;
  L1Kinks l1_;
  RowMatrix matrix_;
  NewtonSystem system_;
  Vector w_;
  Vector predicted_;
  Vector fence_squares_;
  Vector best_;  ///< of the models before the present one
  double best_objective_ = unsettled;
  double fence_ = first_fence;
  int is_balanced_ = 0;  ///< the rows' pulls and the penalty's slope cancel
};

}  // namespace

bool suits_interior_point(const HingeProblem& problem, const Checkpoint& checkpoint) {
  constexpr Index few_columns = 256;
  constexpr Index most_columns = 2048;
  if (checkpoint.resumes()) return checkpoint.holds("kinks");
  const Index columns = std::ssize(unknowns_of(problem.scales)) - (problem.options.intercept ? 1 : 0);
  if (columns <= few_columns) return columns > 0;
  const bool is_sparse =
      std::visit([]<class AnyRows>(const AnyRows&) { return detail::is_sparse_rows<AnyRows>; }, problem.rows);
  const Index least_rows = is_sparse ? 2 * columns : columns / 2;
  return columns <= most_columns && problem.all_rows >= least_rows && problem.options.loop.is_exact();
}

AdmmFit fit_by_interior_point(const HingeProblem& problem, Checkpoint& checkpoint) {
  const auto size = static_cast<double>(unknowns_of(problem.scales).size() + 1);
  const double threads = problem.level.threads();
  const double tables = (problem.level.rank() == 0 ? 6 : 4) + (size <= linear::small_matrix ? 2 * threads : 0);
  const double for_rows = problem.level.space() == Space::host ? 6 * static_cast<double>(problem.targets.rows()) : 0;
  detail::require_bytes(problem.level,
                        sizeof(double) * (size * (tables * size + 2 * linear::chunk_rows * threads) + for_rows),
                        "the hinge's matrices and multipliers", "use more nodes, or fewer ranks on each");
  return InteriorPoint{problem}.run(checkpoint);
}

}  // namespace metamr::admm
