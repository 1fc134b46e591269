#pragma once

#include <tuple>

#include "jobs/soft/convergence.hpp"
#include "jobs/soft/shares.hpp"
#include "metamr/core/job.hpp"

namespace metamr::soft {

struct FuzzyState {
  MatrixBuffer<double> centers;
  Buffer<double> last_step;  ///< one value, which the map does not see

  /// Checkpoints depend on this order.
  auto parts() { return std::tie(centers, last_step); }
  MatrixView<const double> view() const { return centers.view(); }
  Tuple<MatrixView<double>, View<double>> view() { return {centers.view(), last_step.view()}; }
};

/// A matrix map into the objective, and each centre's weight and sum of offsets. If it `measures`, also into the weight
/// and squared distances of the rows that are nearest to each centre, which cost a GPU a table for each team.
template <class S>
struct FuzzyShares {
  static constexpr Gives gives = Gives::totals;

  S fuzziness;
  bool measures = false;
  Outputs out{};

  METAMR_HD void operator()(auto& team, const auto& row, const auto& distances) const {
    const auto on_centre = static_cast<S>(sizeof(S) == sizeof(float) ? 1e-30 : 1e-300);
    const S least = team.min(distances) + on_centre;
    const auto ratios = each(QuickDivide{}, least, distances + on_centre);
    if (fuzziness == 2) {
      team.emit(ratios);
    } else {
      const S log_least = QuickLog{}(least);
      const auto log_ratios = log_least - each(QuickLog{}, distances + on_centre);
      team.emit(shares_from(log_ratios * QuickDivide{}(S{1}, fuzziness - 1)));
    }
    const View<S> nearness = team.weights();  // the ratios to the power of 1 / (fuzziness - 1)
    const S sum = team.sum(nearness);
    out.put(team, row.position, -distances, nearness / sum);
    S scale = row.weight;
    if (fuzziness == 2) {
      scale = QuickDivide{}(scale, sum * sum);
      team.assign(nearness, square(nearness) * scale);
    } else {
      scale *= std::exp(-fuzziness * QuickLog{}(sum));
      team.assign(nearness, nearness * ratios * scale);
    }
    team.emit(Part<0>{}, least * (sum * scale));
    if constexpr (sizeof(S) == sizeof(double)) {
      if (!measures) return;
      const Index nearest = team.argmin(distances);
      team.emit(Part<3>{}, nearest, static_cast<double>(row.weight));
      team.emit(Part<4>{}, nearest, row.weight * distances[nearest]);
    }
  }

  auto job(const ScoreModel<S>& model) const {
    const Index k = model.matrix.rows();
    const KeyedSum<double> measured{measures ? k : 0};
    return MapReduceJob{Scored{SquaredDistances{model}, *this},
                        Several{Sum<double>{}, WeightSums<double>{k}, WeightedRows<double>{k, model.matrix.columns()},
                                measured, measured}};
  }

  /// The same without the sums of offsets, whose product is half of a pass.
  auto job_without_offsets(const ScoreModel<S>& model) const {
    const Index k = model.matrix.rows();
    const KeyedSum<double> measured{measures ? k : 0};
    return MapReduceJob{Scored{SquaredDistances{model}, *this},
                        Several{Sum<double>{}, WeightSums<double>{k}, VectorSum<double>{0}, measured, measured}};
  }
};

/// The mean squared distance of the rows that are nearest to a centre, or 0 if there are none.
struct SpreadOf {
  METAMR_INLINE double operator()(double weight, double squares) const {
    return weight > 0 && squares > 0 ? squares / weight : 0;
  }
};

METAMR_INLINE auto spreads_in(const auto& totals) {
  const Index count = totals[Part<3>{}].rows();
  return each(SpreadOf{}, View<const double>{totals[Part<3>{}].data(), count},
              View<const double>{totals[Part<4>{}].data(), count});
}

/// Its sum is the least spread that floats resolve to three digits, after their rounding of a centre and its offsets.
METAMR_INLINE auto float_reach(View<const double> center, View<const double> origin) {
  return square(center) * 0x1p-28 + square(center - origin) * 0x1p-22;
}

struct MoveFuzzyCenter {
  MatrixView<const double> origins;
  MatrixView<float> floats;  ///< the centres that rounds in floats read; otherwise empty
  Moves moves;

  METAMR_HD void operator()(auto& team, Index j, const auto& totals, const auto& state, const Round& round) const {
    const View<double> center = state[Part<0>{}][j];
    const View<const double> masses = totals[Part<1>{}];
    const auto spreads = spreads_in(totals);
    const bool is_measured = spreads.size() > 0;
    // The widest stands in for the spread of a centre that has none. If that is 0 too, all rows lie on centres.
    const double spread = !is_measured ? 1 : spreads[j] > 0 ? spreads[j] : team.max(spreads);
    double step = 0;
    if (masses[j] > (round.share < 1 ? least_share * team.sum(masses) : 0) && spread > 0) {
      const auto next = origins[j] + totals[Part<2>{}][j] / masses[j];
      const auto rounding = double{center_rounding} * (abs(next) + abs(origins[j]));
      if (is_measured) step = std::sqrt(team.sum(square(max(abs(next - center) - rounding, 0.0))) / spread);
      team.assign(center, next);
    }
    if (floats.rows() > 0) team.assign(floats[j], center);
    const double reach = floats.rows() > 0 ? team.sum(float_reach(center, origins[j])) : 0;
    team.once([&] {
      moves.steps[j] = step;
      moves.strains[j] = reach;
    });
  }
};

/// Only rounds that measure the spreads can converge.
struct JudgeFuzzy {
  StepCheck check;
  double finest_change;  ///< that other rounds can tell
  Moves moves;

  METAMR_HD Progress operator()(auto& team, const auto& totals, const auto& state, const Round& round) const {
    const double objective = totals[Part<0>{}];
    const Progress progress = progress_to(objective, round, 1e-290);
    if (totals[Part<3>{}].rows() > 0) return check.judge(team, progress, moves.steps, state[Part<1>{}][0], round);
    const bool is_strained = team.max(moves.strains) * team.sum(totals[Part<1>{}]) > objective;
    return check.hand_over(progress, finest_change, is_strained, round);
  }
};

}  // namespace metamr::soft
