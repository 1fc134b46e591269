#pragma once
#ifdef __CUDACC__  // never a system header: see config.hpp
# 4 __FILE__
#endif

#include <cmath>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "metamr/detail/iterate/lbfgs_job.hpp"

// Minimises a smooth sum over the records, with one pass a round:
//
//   const MapReduceJob job{LossAndGradient{}, Several{Sum<double>{}, VectorSum<float>{d}}};
//   LbfgsState w{level, Buffer<float>{level, d}};
//   iterate(level, job, data, w, Lbfgs{MeanLoss{.l2 = 0.01}}, {.tolerance = 1e-10});
//   const std::vector<double> weights = w.best();

namespace metamr {

/// The mean loss plus (l2/2)·‖w‖², for a job whose first table is the loss, and whose others hold its gradient.
struct MeanLoss {
  double l2 = 0;
  Index unpenalised = 0;  ///< how many weights at the end, such as intercepts, the penalty leaves out
  double weight = 0;      ///< of all records; 0 stands for their number

  void check(Index sums, Index weights) const {
    if (sums != 1 + weights) detail::fail("the job sums ", sums, " numbers, not a loss and ", weights, " slopes");
    if (unpenalised < 0 || unpenalised > weights) detail::fail("there are no ", unpenalised, " weights to leave out");
    if (!(l2 >= 0 && weight >= 0)) detail::fail("the l2 penalty and the records' weight must not be negative");
  }

  template <class AnyTeam>
  METAMR_HD double operator()(AnyTeam& team, View<const double> sums, View<const double> w, View<double> gradient,
                              const Round& round) const {
    const double total = weight > 0 ? weight : std::fmax(static_cast<double>(round.records), 1.0);
    const Extent penalised{0, w.size() - unpenalised};
    team.assign(gradient, sums.slice({1, w.size()}) / total);
    team.assign(gradient.slice(penalised), gradient.slice(penalised) + l2 * w.slice(penalised));
    return sums[0] / total + l2 * team.sum(square(w.slice(penalised))) / 2;
  }
};

/// A guess of the inverse Hessian, in the level's memory. Empty, it is the identity. A 0 holds a weight where it is.
struct DiagonalPreconditioner {
  View<const double> diagonal{};

  /// Replaces v with factor·H·v.
  template <class AnyTeam>
  METAMR_INLINE void multiply(AnyTeam& team, double factor, View<double> v) const {
    diagonal.empty() ? team.assign(v, factor * v) : team.assign(v, factor * diagonal * v);
  }

  /// vᵀ·H·v.
  template <class AnyTeam>
  METAMR_INLINE double squared_length(AnyTeam& team, View<const double> v) const {
    return diagonal.empty() ? team.sum(square(v)) : team.sum(diagonal * square(v));
  }
};

/// The update for an LbfgsState, under any policy. Its change is the fall of the objective that it still expects,
/// relative to the objective, and must meet the tolerance three times in a row.
template <class Objective = MeanLoss, class Preconditioner = DiagonalPreconditioner>
struct Lbfgs {
  /// Called like MeanLoss, with the job's tables one after another. It writes the gradient and returns the value.
  Objective objective{};
  Preconditioner preconditioner{};
  double scale = 0;     ///< the objective's size far from the optimum; 0 takes the greatest that the search has met
  double rounding = 0;  ///< the relative error of the job's sums; 0 takes that of the weights' type
  /// Unless 0, the search stalls once its pace in exact rounds would need more than so many further ones. Its change is
  /// then below `unsettled`, unlike that of a search that finds no way down.
  double horizon = 0;
  double least_fall = 0;  ///< an expected fall below this may be all rounding, and counts as none

  /// One round, as `iterate` runs it: for an update of your own, such as one whose team sums over ranks that each hold
  /// some weights. A round with a share below 1 needs the sum of the points at which the records were last mapped.
  template <class AnyTeam>
  METAMR_INLINE Progress step(AnyTeam& team, View<const double> sums, const detail::LbfgsView& state,
                              const Round& round, double tolerance, View<const double> point_sums = {}) const {
    const bool is_float = !state.trial.floats.empty();
    detail::LbfgsScalars scalars = *state.scalars;
    const double measured_scale = std::fmax(*state.measured_scale, std::fabs(scalars.objective));
    if (round.share < 1) {
      team.assign(state.point, point_sums / static_cast<double>(round.records));
    } else {
      is_float ? team.assign(state.point, state.trial.floats) : team.assign(state.point, state.trial.doubles);
    }
    const double value = objective(team, sums, state.point, state.gradient, round);
    const double size = scale > 0 ? scale : measured_scale;
    const double error = rounding > 0 ? rounding : is_float ? 0x1p-24 : 0x1p-51;
    detail::LbfgsStep<AnyTeam, Preconditioner> search{team,  state,     scalars, preconditioner, size,
                                                      error, tolerance, horizon, least_fall};
    const Progress progress = search.run(value, round.exact);
    team.once([&] {
      *state.scalars = scalars;
      *state.measured_scale = measured_scale;
    });
    return progress;
  }
};

template <class Objective>
Lbfgs(Objective) -> Lbfgs<Objective>;

template <class Objective, class Preconditioner, class... Numbers>
Lbfgs(Objective, Preconditioner, Numbers...) -> Lbfgs<Objective, Preconditioner>;

/// A search's weights and history, which takes 25 doubles for each weight. `Weights` is a Buffer or a MatrixBuffer of
/// float or double, or a class with a `storage()` and a const `view()`. The map sees that view, at the trial point.
/// A later loop on the same state goes on with the search. All calls are local, and block.
template <class Weights>
class LbfgsState {
 public:
  /// The search starts at these weights.
  LbfgsState(const Level& level, Weights start)
      : trial_(std::move(start)),
        point_(level, size(), allocation()),
        gradient_(level, size(), allocation()),
        anchor_(level, size(), allocation()),
        anchor_gradient_(level, size(), allocation()),
        steps_(level, detail::lbfgs_pairs, size(), allocation()),
        gradient_changes_(level, detail::lbfgs_pairs, size(), allocation()),
        scalars_(level, 1, Allocation::scratch),
        measured_scale_(level, 1, Allocation::scratch),
        fallback_(level, size() + 1, allocation()) {
    for (Buffer<double>* part : {&point_, &gradient_, &anchor_gradient_, &steps_.storage(),
                                 &gradient_changes_.storage(), &measured_scale_, &fallback_}) {
      if (part->size() > 0) level.backend().zero(part->data(), part->bytes());
    }
    level.backend().zero(scalars_.data(), scalars_.bytes());
    const auto values = trial_.storage().to_vector();
    anchor_.assign(std::vector<double>(values.begin(), values.end()));
  }

  Index size() const { return trial_.storage().size(); }
  const Weights& trial() const { return trial_; }

  /// The weights with the least objective so far, row after row, and the gradient there as last measured.
  std::vector<double> best() const { return anchor_.to_vector(); }
  std::vector<double> best_gradient() const { return anchor_gradient_.to_vector(); }

  /// Makes these weights the next to be tried. Before the first round, they are the start.
  void try_next(std::span<const double> values) {
    if (std::ssize(values) != size()) detail::fail(values.size(), " values are not ", size(), " weights");
    trial_.storage().assign(decltype(trial_.storage().to_vector())(values.begin(), values.end()));
    std::vector<detail::LbfgsScalars> scalars = scalars_.to_vector();
    if (scalars[0].has_anchor == 0) anchor_.assign(values);
    scalars[0].rejections = scalars[0].small_steps = 0;
    scalars_.assign(scalars);
  }

  auto view() const { return trial_.view(); }

  detail::LbfgsView view() {
    return {detail::TrialPoint{trial_.storage().view()},
            point_.view(),
            gradient_.view(),
            anchor_.view(),
            anchor_gradient_.view(),
            steps_.view(),
            gradient_changes_.view(),
            scalars_.data(),
            measured_scale_.data(),
            fallback_.view().slice({0, size()}),
            fallback_.data() + size()};
  }

  auto parts() {
    return std::tie(trial_, point_, gradient_, anchor_, anchor_gradient_, steps_, gradient_changes_, scalars_);
  }

 private:
  /// A GPU takes as long to allocate and free a small state as to run some rounds. A large one would crowd the pool.
  Allocation allocation() const { return size() <= Index{1} << 16 ? Allocation::scratch : Allocation::uninitialised; }

  Weights trial_;
  Buffer<double> point_;
  Buffer<double> gradient_;
  Buffer<double> anchor_;
  Buffer<double> anchor_gradient_;
  MatrixBuffer<double> steps_;
  MatrixBuffer<double> gradient_changes_;
  Buffer<detail::LbfgsScalars> scalars_;
  Buffer<double> measured_scale_;
  Buffer<double> fallback_;  ///< and then its ceiling
};

/// Collective and blocking. `iterate` for L-BFGS, whose rounds are not replayed as a graph.
template <Space S, class Map, Reduction Reduce, LoopData Data, class Weights, class Objective, class Preconditioner,
          std::convertible_to<Checkpoint&>... OptionalCheckpoint>
Report iterate(const LevelIn<S>& level, const MapReduceJob<Map, Reduce>& job, const Data& data,
               LbfgsState<Weights>& state, const Lbfgs<Objective, Preconditioner>& update,
               const LoopOptions& options = {}, OptionalCheckpoint&&... checkpoint) {
  static_assert(RecordSource<Data>,
                "Lbfgs compares objectives, so each round needs the same records: no mini-batches.");
  using Tables = detail::Layout<Reduce>;
  static_assert(
      !std::is_same_v<Objective, MeanLoss> || Tables::count == 1 || Operation<typename Tables::template PartType<0>>,
      "MeanLoss takes the loss first, as a single sum, and then the gradient.");
  [[maybe_unused]] const auto keep = [&](Checkpoint& in) {
    const detail::LbfgsView view = state.view();
    if (!(update.scale > 0)) in.keep("lbfgs_scale", View{view.measured_scale, 1});
    in.keep_if_saved("lbfgs_fallback", View{view.fallback.data(), state.size() + 1});
  };
  level.guard([&] { (keep(checkpoint), ...); });
  return detail::run_lbfgs(level, job, data, state, update, options, checkpoint...);
}

}  // namespace metamr
