#pragma once

#include "jobs/soft/convergence.hpp"
#include "jobs/soft/mixture.hpp"
#include "jobs/soft/shares.hpp"
#include "metamr/core/job.hpp"

namespace metamr::soft {

/// A matrix map into the log-likelihood, and each component's weight, sum of offsets and sum of squared offsets.
template <class S>
struct DiagonalExpectation {
  static constexpr Gives gives = Gives::totals;

  View<const S> log_peaks;
  bool applies = false;  ///< only for doubles: it gives the log-likelihood and the outputs, and spares the other totals
  Outputs out{};

  METAMR_HD void operator()(auto& team, const auto& row, const auto& distances) const {
    const auto log_densities = log_peaks - distances * S{0.5};
    const S top = team.max(log_densities);
    const auto shares = shares_from(log_densities - top);
    S sum = 0;
    if (sizeof(S) == sizeof(double) && applies) {
      sum = team.sum(shares);
      out.put(team, row.position, log_densities, shares / sum);
    } else {
      team.emit(shares);
      const View<S> stored = team.weights();
      sum = team.sum(stored);
      team.assign(stored, stored * QuickDivide{}(static_cast<S>(row.weight), sum));
    }
    team.emit(Part<0>{}, row.weight * (top + QuickLog{}(sum)));
  }

  /// The model's scales are the inverse variances.
  auto job(const ScoreModel<S>& model) const {
    const Index k = model.matrix.rows();
    const Index d = model.matrix.columns();
    return MapReduceJob{
        Scored{ScaledDistances{model}, *this},
        Several{Sum<double>{}, WeightSums<double>{k}, WeightedRows<double>{k, d}, WeightedSquares<double>{k, d}}};
  }
};

/// For rounds in floats: what the map reads of the model. Otherwise it is empty.
struct FloatComponents {
  View<float> log_peaks;
  MatrixView<float> centers;
  MatrixView<float> factors;

  METAMR_INLINE bool are_used() const { return !log_peaks.empty(); }
};

/// Above 1 in a column where floats do not suit a component: its centre is over 16 deviations from the origin, which
/// costs the variance its fourth digit, or over 2¹⁴ from 0, or its distances might leave their range.
METAMR_INLINE auto float_strain(View<const double> center, View<const double> origin, View<const double> variances) {
  const auto offset = max(square(center - origin) * 0x1p-8, square(center) * 0x1p-28);
  return max(max(offset, 1e-10) / variances, variances * 1e-10);
}

/// A component of fewer rows is often narrow by chance. It does not end the rounds in floats for that: it keeps its
/// centre and variances until they are over.
inline constexpr double few_rows = 16;

/// The maximisation step, for one component.
struct MoveComponent {
  MixtureShape shape;
  View<const double> floors;
  double shrinkage;
  double weight;
  FloatComponents floats;
  Moves moves;

  METAMR_HD void operator()(auto& team, Index j, const auto& totals, const Components<double>& model,
                            const Round& /*round*/) const {
    const double mass = totals[Part<1>{}][j];
    double step = 0;
    double strain = 0;
    const bool may_wait = floats.are_used() && mass < few_rows;
    const auto strain_about = [&](View<const double> origin) {
      return team.max(float_strain(model.centers[j], origin, model.covariances[j]));
    };
    if (mass > least_share * weight && !(may_wait && strain_about(model.origins[j]) > 1)) {
      const auto offset = totals[Part<2>{}][j] / mass;
      const auto own = max(totals[Part<3>{}][j] / mass - square(offset), 0.0) + floors;
      const auto variances = own + (shrinkage > 0 ? shrinkage * team.sum(own) / static_cast<double>(shape.columns) : 0);
      const auto center = model.origins[j] + offset;
      const auto shift = abs(center - model.centers[j]) - double{center_rounding} * abs(center);
      const auto stretch = abs(1.0 - model.covariances[j] / variances) / 2;
      step = Max<double>{}(team.max(max(shift / sqrt(variances), stretch)), 1 - model.weights[j] * weight / mass);
      team.assign(model.centers[j], center);
      const double distance = team.max(square(model.centers[j] - model.origins[j]) / variances);
      const double ruinous = floats.are_used() ? ruinous_float_offset : ruinous_offset;
      if (distance < ruinous) team.assign(model.covariances[j], variances);
      team.assign(model.factors[j], 1.0 / model.covariances[j]);
      strain = may_wait ? 0 : distance / std::fmin(ruinous, far_offset);
      if (strain > 1) team.assign(model.origins[j], model.centers[j]);
    }
    const double share = std::fmax(mass / weight, least_share * least_share);
    const double log_peak = shape.log_peak(share, team.sum(log(model.covariances[j])));
    if (floats.are_used()) {
      team.assign(floats.centers[j], model.centers[j]);
      team.assign(floats.factors[j], model.factors[j]);
      strain = Max<double>{}(strain, strain_about(may_wait ? model.centers[j] : model.origins[j]));
    }
    team.once([&] {
      model.weights[j] = share;
      model.log_peaks[j] = log_peak;
      if (floats.are_used()) floats.log_peaks[j] = static_cast<float>(log_peak);
      moves.steps[j] = step;
      moves.strains[j] = strain;
    });
  }
};

/// A strain above 1 ends the rounds in floats. In doubles it says that an origin has moved.
struct JudgeMixture {
  double weight;
  StepCheck check;
  double* last_step;  ///< null in floats
  Moves moves;

  METAMR_HD Progress operator()(auto& team, const auto& totals, const Components<double>& /*model*/,
                                const Round& round) const {
    Progress progress = progress_to(totals[Part<0>{}] / weight, round, 1);
    const bool is_strained = team.max(moves.strains) > 1;
    if (last_step == nullptr) return check.hand_over(progress, float_change, is_strained, round);
    if (is_strained) progress = {.objective = progress.objective, .needs_whole_pass = true};
    return check.judge(team, progress, moves.steps, *last_step, round);
  }
};

}  // namespace metamr::soft
