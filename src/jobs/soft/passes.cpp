#include "jobs/soft/passes.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "jobs/soft/diagonal_mixture.hpp"
#include "jobs/soft/full_mixture.hpp"
#include "jobs/soft/full_update.hpp"
#include "jobs/upload.hpp"
#include "metamr/job/team_rows.hpp"

namespace metamr::soft {

/// The update of both jobs: it moves each cluster by itself, and then judges the round.
template <class Move, class Judge>
struct EachCluster {
  static constexpr bool takes_whole_tables = true;

  EachCluster(Shape clusters, const Move& move_one, const Judge& judge_all)
      : shape(clusters), move(move_one), judge(judge_all) {}

  METAMR_HD Progress operator()(auto& team, const auto& totals, const auto& state, const Round& round) const {
    for_each_row(team, shape, [&](auto& part, Index j) { move(part, j, totals, state, round); });
    return judge(team, totals, state, round);
  }

  Shape shape;
  Move move;
  Judge judge;
};

namespace {

using kmeans::dispatch_points;

/// A job in floats takes only rows of floats.
template <class S, class State>
Report iterate_on(const Level& level, const Points& points, const auto& job, State& state, const auto& update,
                  const LoopOptions& loop, Checkpoint& checkpoint) {
  const auto run = [&](const auto& on, const auto& rows) {
    return iterate(on, job, rows, state, update, loop, checkpoint);
  };
  if constexpr (std::is_same_v<S, float>) {
    return dispatch(level, [&](const auto& on) { return run(on, std::get<Rows<float>>(points.typed)); });
  } else {
    return dispatch_points(level, points, run);
  }
}

struct RoundToFloat {
  const double* from;
  float* to;

  METAMR_HD void operator()(Index i) const { to[i] = static_cast<float>(from[i]); }
};

/// Queues rounding the first of the doubles.
void round_into(const Level& level, Buffer<float>& floats, const Buffer<double>& doubles) {
  dispatch(level, [&](const auto& on) { for_each(on, floats.size(), RoundToFloat{doubles.data(), floats.data()}); });
}

template <class Sums>
FuzzyTotals fuzzy_totals_in(const Sums& sums) {
  const auto spreads = spreads_in(sums.totals());
  FuzzyTotals totals{sums[Part<0>{}], std::vector<double>(spreads.size())};
  for (Index j = 0; j < spreads.size(); ++j) {
    totals.spreads[j] = spreads[j];
    totals.has_empty_cell = totals.has_empty_cell || sums[Part<3>{}][j][0] == 0;
  }
  return totals;
}

Moves moves_in(MatrixBuffer<double>& two_rows) { return {two_rows.view()[0], two_rows.view()[1]}; }

bool suits_floats(const Mixture& state, const MixtureSettings& settings) {
  const std::vector<double> shares = state.weights.to_vector();
  const std::vector<double> centers = state.centers.to_vector();
  const std::vector<double> variances = state.covariances.to_vector();
  const Index d = state.shape.columns;
  for (Index j = 0; j < state.shape.k; ++j) {
    const View<const double> center{&centers[j * d], d};
    const View<const double> origin{settings.float_origin.data(), d};
    const auto strain =
        float_strain(center, shares[j] * settings.weight < few_rows ? center : origin, {&variances[j * d], d});
    for (Index c = 0; c < d; ++c) {
      if (!(strain[c] <= 1)) return false;
    }
  }
  return true;
}

/// The loops of a diagonal mixture.
class DiagonalLoops {
 public:
  DiagonalLoops(const Level& level, const Points& points, const MixtureSettings& settings, Mixture& state,
                Checkpoint& checkpoint)
      : level_(level), points_(points), settings_(settings), state_(state), checkpoint_(checkpoint) {}

  /// All components get the same origin.
  Report in_floats(const LoopOptions& loop) {
    const auto [k, d, covariance] = state_.shape;
    std::vector<double> origins(k * d);
    for (Index j = 0; j < k; ++j) std::ranges::copy(settings_.float_origin, origins.begin() + j * d);
    state_.origins.storage().assign(origins);
    Buffer<float> origin{level_, d, Allocation::scratch};
    Buffer<float> log_peaks{level_, k, Allocation::scratch};
    MatrixBuffer<float> centers{level_, k, d, Allocation::scratch};
    MatrixBuffer<float> factors{level_, k, d, Allocation::scratch};
    const auto round_state = [&] {
      round_into(level_, origin, state_.origins.storage());
      round_into(level_, log_peaks, state_.log_peaks);
      round_into(level_, centers.storage(), state_.centers.storage());
      round_into(level_, factors.storage(), state_.factors.storage());
    };
    round_state();
    checkpoint_.hook({.after_restore = round_state});
    const ScoreModel<float> model{.matrix = centers.view(), .scales = factors.view(), .origin = origin.view()};
    return run<float>(log_peaks.view(), model, {log_peaks.view(), centers.view(), factors.view()}, nullptr, loop);
  }

  Report in_doubles(const LoopOptions& loop) {
    Buffer<double> last_step = upload(level_, std::vector{0.0});
    checkpoint_.keep_if_saved("last_step", last_step);
    const Components<const double> own = std::as_const(state_).view();
    return run<double>(own.log_peaks, {.matrix = own.centers, .scales = own.factors, .origins = own.origins}, {},
                       last_step.data(), loop);
  }

 private:
  template <class S>
  Report run(View<const S> log_peaks, const ScoreModel<S>& model, FloatComponents floats, double* last_step,
             const LoopOptions& loop) {
    const MixtureShape& shape = state_.shape;
    const Buffer<double> floors = upload(level_, settings_.floors);
    MatrixBuffer<double> moves{level_, 2, shape.k, Allocation::scratch};
    const EachCluster update{
        Shape{shape.k, shape.columns},
        MoveComponent{shape, floors.view(), settings_.shrinkage, settings_.weight, floats, moves_in(moves)},
        JudgeMixture{settings_.weight, {loop.limits().tolerance}, last_step, moves_in(moves)}};
    return iterate_on<S>(level_, points_, DiagonalExpectation<S>{log_peaks}.job(model), state_, update, loop,
                         checkpoint_);
  }

  const Level& level_;
  const Points& points_;
  const MixtureSettings& settings_;
  Mixture& state_;
  Checkpoint& checkpoint_;
};

}  // namespace

Report iterate_mixture(const Level& level, const Points& points, const MixtureSettings& settings, Mixture& state,
                       Stages stages) {
  Checkpoint& checkpoint = stages.checkpoint();
  if (state.shape.covariance == Covariance::full) {
    stages.run(level, [&](const LoopOptions& loop) {
      return dispatch_points(level, points, [&](const auto& on, const auto& rows) {
        FullMaximisation maximise{on, state.shape, settings, loop.limits().tolerance};
        checkpoint.keep_if_saved("last_step", maximise.last_step());
        const auto job = FullExpectation{state.shape.k}.job(level, state.shape);
        return iterate(on, job, rows, state, OnHost{std::ref(maximise)}, loop, checkpoint);
      });
    });
    return stages.report();
  }
  DiagonalLoops loops{level, points, settings, state, checkpoint};
  if (!settings.float_origin.empty() && stages.is_next("in_floats", [&] { return suits_floats(state, settings); })) {
    if (!stages.run(level, [&](const LoopOptions& loop) { return loops.in_floats(loop); })) return stages.report();
  }
  stages.run(level, [&](const LoopOptions& loop) { return loops.in_doubles(loop); });
  return stages.report();
}

double apply_mixture(const Level& level, const Points& points, const Mixture& state, Outputs out) {
  const auto run = [&](const auto& job) {
    return dispatch_points(level, points,
                           [&](const auto& on, const auto& rows) { return job.run(on, rows, state)[Part<0>{}]; });
  };
  if (state.shape.covariance == Covariance::full) return run(FullExpectation{0, out}.job(level, state.shape));
  const Components<const double> own = state.view();
  return run(DiagonalExpectation<double>{own.log_peaks, true, out}.job(
      {.matrix = own.centers, .scales = own.factors, .origin = own.centers[0]}));
}

Report iterate_fuzzy(const Level& level, const Points& points, double fuzziness, FuzzyRounds rounds,
                     const MatrixBuffer<double>& origins, FuzzyState& state, const LoopOptions& loop,
                     Checkpoint& checkpoint) {
  const Index k = state.centers.rows();
  const Index d = state.centers.columns();
  const bool in_floats = rounds == FuzzyRounds::in_floats;
  const bool is_shared = origins.rows() == 1;
  MatrixBuffer<float> floats{level, in_floats ? k : 0, d, Allocation::scratch};
  MatrixBuffer<double> moves{level, 2, k, Allocation::scratch};
  const EachCluster update{
      Shape{k, d}, MoveFuzzyCenter{{origins.view().data(), k, d, is_shared ? 0 : d}, floats.view(), moves_in(moves)},
      JudgeFuzzy{{loop.limits().tolerance}, in_floats ? float_change : 0, moves_in(moves)}};
  if (!in_floats) {
    using Model = ScoreModel<double>;
    const MatrixView<const double> centers = std::as_const(state).view();
    const Model model = is_shared ? Model{.matrix = centers, .origin = origins.view()[0]}
                                  : Model{.matrix = centers, .origins = origins.view()};
    const FuzzyShares<double> map{fuzziness, rounds == FuzzyRounds::measured};
    return iterate_on<double>(level, points, map.job(model), state, update, loop, checkpoint);
  }
  Buffer<float> origin{level, d, Allocation::scratch};
  round_into(level, origin, origins.storage());
  const auto round_state = [&] { round_into(level, floats.storage(), state.centers.storage()); };
  round_state();
  checkpoint.hook({.after_restore = round_state});
  const auto job =
      FuzzyShares<float>{static_cast<float>(fuzziness)}.job({.matrix = floats.view(), .origin = origin.view()});
  return iterate_on<float>(level, points, job, state, update, loop, checkpoint);
}

FuzzyTotals apply_fuzzy(const Level& level, const Points& points, const FuzzyShares<double>& map,
                        const MatrixBuffer<double>& centers) {
  const ScoreModel<double> model{.matrix = centers.view(), .origin = centers.view()[0]};
  return dispatch_points(level, points, [&]<Space S>(const LevelIn<S>& on, const auto& rows) {
    if constexpr (S == Space::host) {  // all ranks' tables must be alike
      if (on.is_uniform()) return fuzzy_totals_in(map.job_without_offsets(model).run(on, rows, centers));
    }
    return fuzzy_totals_in(map.job(model).run(on, rows, centers));
  });
}

}  // namespace metamr::soft
