#pragma once

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <numeric>
#include <tuple>
#include <type_traits>
#include <vector>

#include "jobs/linear/statistics.hpp"
#include "metamr/core/matrix_buffer.hpp"
#include "metamr/core/reduce.hpp"
#include "metamr/job/team_rows.hpp"
#include "metamr/jobs/linear_regression.hpp"

namespace metamr::linear {

/// The objective as an update sees it. The map centres by means that are rounded to T, or most sparse features by 0;
/// `gradient` undoes that.
struct Quadratic {
  View<const double> scale;           ///< of each feature, with the penalty
  View<const double> preconditioner;  ///< at most 1 / scale², and 0 for a feature that is flat
  View<const double> x_offset;        ///< true mean less rounded mean
  View<const double> y_offset;
  View<const double> y_scale;
  double weight;
  double l2;
  double at_zero;  ///< the objective
  double rounding;
  double row_length;  ///< the mean count of stored features, which bounds the scaled curvature

  /// Of the weights.
  METAMR_INLINE Shape shape() const { return {y_scale.size(), scale.size()}; }

  /// The gradient for one target at `w`, from the map's sums there.
  template <class AnyTeam, class Sums, class Weights>
  METAMR_INLINE auto gradient(AnyTeam& team, Index target, const Sums& sums, const Weights& w) const {
    const double mean_error = team.sum(x_offset * w) - y_offset[target];
    return cast<double>(sums) / weight - mean_error * x_offset + l2 * w;
  }

  template <class AnyTeam, class Weights>
  METAMR_INLINE double length(AnyTeam& team, const Weights& w) const {
    return std::sqrt(team.sum(square(scale * w)));
  }

  /// A fall in the objective, relative to what is left of it that T can resolve.
  METAMR_INLINE double relative(double fall, double objective) const {
    const double floor = rounding * at_zero;
    return fall == 0 ? 0 : std::fabs(fall) / (objective > floor ? objective : floor);
  }
};

/// What gd remembers of its last rounds. A checkpoint holds the counts as doubles.
struct History {
  double fall;  ///< of the objective, since the last restart
  double small_steps;
  double restarts;
  double restarting;  ///< the trial point is w itself, for a fresh gradient
};

/// A search's numbers, with a row for each target.
template <class T>
struct SearchView {
  MatrixView<double> w;         ///< the best weights so far
  MatrixView<double> gradient;  ///< there
  MatrixView<double> step;
  MatrixView<double> gradient_change;  ///< how the gradient changes along the step
  MatrixView<T> trial;                 ///< where the map takes the next gradient
  History* history;
};

/// A matrix without gaps, row after row.
template <class T>
METAMR_INLINE View<T> all_of(MatrixView<T> matrix) {
  return {matrix.data(), matrix.rows() * matrix.columns()};
}

/// Of all ranks' rows.
struct Features {
  Index rows;
  Index columns;
  double row_length;
  bool stay_sparse;
};

/// The constants of a search, in the level's memory.
template <class T>
class Problem {
 public:
  Problem(const Level& level, const ColumnMoments& moments, const Features& x, const LinearOptions& options)
      : features_(x.columns), targets_(std::ssize(moments.mean) - features_) {
    double at_zero = 0;
    double rounding = rounding_of<T>;
    double uncentred = 1;  // the most by which the features' offsets add to the errors' squares
    std::vector<T> centre;
    std::vector<double> offset;
    std::vector<double> scale;
    std::vector<double> preconditioner;
    for (Index j = 0; j < features_ + targets_; ++j) {
      const double mean = options.intercept ? moments.mean[static_cast<std::size_t>(j)] : 0;
      const double square = moments.mean_square(j, options.intercept) + (j < features_ ? options.l2 : 0);
      centre.push_back(moments.wants_centre(j) ? static_cast<T>(mean) : T{});
      offset.push_back(mean - centre.back());
      scale.push_back(std::sqrt(square));
      preconditioner.push_back(moments.is_flat(j, options.intercept, rounding_of<T>) ? 0 : 1 / square);
      // A feature that is not centred adds its rounding at the size of its mean.
      if (!moments.wants_centre(j))
        rounding = std::max(rounding, rounding_of<T> * (1 + mean * mean * preconditioner.back()));
      if (j < features_) uncentred += offset.back() * offset.back() * preconditioner.back();
      if (j >= features_) at_zero += square / 2;
    }
    check_range(scale);
    unresolved_fall_ = x.row_length * uncentred * rounding * rounding * at_zero;
    if (options.solver == LinearSolver::gd && 2 * x.rows <= features_) even_out({preconditioner.data(), features_});
    first_target_centre_ = centre[static_cast<std::size_t>(features_)];
    centre_ = {level, centre};
    centred_features_ = features_;
    while (x.stay_sparse && centred_features_ > 0 && centre[centred_features_ - 1] == 0) --centred_features_;
    offset_ = {level, offset};
    scale_ = {level, scale};
    preconditioner_ = {level, preconditioner};
    const Extent own{0, features_};
    const Extent y{features_, targets_};
    quadratic_ = {scale_.view().slice(own),
                  preconditioner_.view().slice(own),
                  offset_.view().slice(own),
                  offset_.view().slice(y),
                  scale_.view().slice(y),
                  moments.weight,
                  options.l2,
                  at_zero,
                  rounding,
                  x.row_length};
  }

  Index features() const { return features_; }
  Index targets() const { return targets_; }
  const Quadratic& quadratic() const { return quadratic_; }

  /// What the gradient's rounding alone may seem to offer.
  double unresolved_fall() const { return unresolved_fall_; }

  /// As `smooth::offsets` takes it.
  View<const T> x_centre() const { return centre_.view().slice({0, centred_features_}); }
  View<const T> y_centre() const { return centre_.view().slice({features_, targets_}); }
  T first_target_centre() const { return first_target_centre_; }

 private:
  /// If all columns are scaled alike, conjugate gradients stay in the span of the rows. There lie a penalty's optimum
  /// and the shortest of many. Only a column that is far larger than most keeps its own scale, as it would slow the
  /// search.
  static void even_out(View<double> preconditioner) {
    constexpr double far = 32;
    std::vector<double> used;
    std::ranges::copy_if(preconditioner, std::back_inserter(used), [](double inverse) { return inverse > 0; });
    if (used.empty()) return;
    const auto median = used.begin() + std::ssize(used) / 2;
    std::ranges::nth_element(used, median);
    const double common = std::max(*median / (far * far), std::ranges::min(used));
    for (double& inverse : preconditioner) inverse = std::min(inverse, common);
  }

  /// The map multiplies features by errors in T, and an underflow there would pass for a gradient of 0.
  void check_range(const std::vector<double>& scale) const {
    const auto least = [](auto first, auto last) {
      return std::accumulate(first, last, HUGE_VAL, [](double a, double b) { return b > 0 ? std::min(a, b) : a; });
    };
    const auto targets = scale.begin() + features_;
    if (least(scale.begin(), targets) * least(targets, scale.end()) * rounding_of<T> < std::numeric_limits<T>::min()) {
      throw Error{
          "the values are too small for gd and sgd in this type: rescale them, or use f64 or the direct solver"};
    }
  }

  Index features_;
  Index targets_;
  Index centred_features_ = 0;
  Quadratic quadratic_{};
  double unresolved_fall_ = 0;
  T first_target_centre_{};
  Buffer<T> centre_;
  Buffer<double> offset_;
  Buffer<double> scale_;
  Buffer<double> preconditioner_;
};

/// What a gradient map sees at some weights: for a VectorSum one target's, and otherwise a matrix.
template <class T, class Reduce>
struct ModelAt {
  const Problem<T>& problem;
  const T* zeros = nullptr;  ///< for rows without targets: one for each, in place of their centres

  auto operator()(View<const T> weights) const {
    if constexpr (std::is_same_v<Reduce, VectorSum<T>>) {
      return Tuple{weights, problem.x_centre(), zeros != nullptr ? T{} : problem.first_target_centre()};
    } else {
      return Tuple{MatrixView<const T>{weights.data(), problem.targets(), problem.features()}, problem.x_centre(),
                   zeros != nullptr ? View<const T>{zeros, problem.targets()} : problem.y_centre()};
    }
  }
};

/// The update that gives `Step` the gradient's sums as a matrix, so that all reduces share its code. A step takes
/// the targets by `for_each_row`.
template <class Step>
struct OnSums {
  static constexpr bool takes_whole_tables = true;

  Step step;

  template <class AnyTeam, class AnyTotals, class State>
  METAMR_HD Progress operator()(AnyTeam& team, const AnyTotals& totals, const State& state, const Round& round) const {
    return step(team, totals.matrix(), state, round);
  }
};

/// The state of a search's loop, all zeros at first.
template <class T, class Reduce>
class Search {
 public:
  Search(const Level& level, const Problem<T>& problem)
      : model_at_{problem},
        trial_(level, problem.targets(), problem.features()),
        w_(level, problem.targets(), problem.features()),
        gradient_(level, problem.targets(), problem.features()),
        step_(level, problem.targets(), problem.features()),
        gradient_change_(level, problem.targets(), problem.features()),
        zeros_(level, problem.targets()),
        history_(level, 1) {}

  auto view() const { return model_at_(trial_.storage().view()); }

  SearchView<T> view() {
    return {w_.view(), gradient_.view(), step_.view(), gradient_change_.view(), trial_.view(), history_.data()};
  }

  auto parts() { return std::tie(trial_, w_, gradient_, step_, gradient_change_, zeros_, history_); }

  std::vector<double> weights() const { return w_.to_vector(); }

  /// One for each target: the centre of those that sgd's batches leave out.
  const T* zeros() const { return zeros_.data(); }

 private:
  ModelAt<T, Reduce> model_at_;
  MatrixBuffer<T> trial_;
  MatrixBuffer<double> w_;
  MatrixBuffer<double> gradient_;
  MatrixBuffer<double> step_;
  MatrixBuffer<double> gradient_change_;
  Buffer<T> zeros_;
  Buffer<History> history_;
};

}  // namespace metamr::linear
