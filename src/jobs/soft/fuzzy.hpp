#pragma once

#include "jobs/soft/stages.hpp"
#include "metamr/core/softmax.hpp"

namespace metamr::soft {

/// A team map into the objective, and each centre's weight and sum of offsets.
struct FuzzyShares {
  double fuzziness;
  MatrixView<const double> origins;
  Outputs out{};

  auto reduce() const {
    return Several{Sum<double>{}, KeyedSum<double>{origins.rows()},
                   KeyedSum<double>{origins.rows(), origins.columns()}};
  }

  METAMR_HD void operator()(auto& team, const auto& row, View<const double> numbers) const {
    constexpr double on_centre = 1e-300;
    const MatrixView<const double> centers{numbers.data(), origins.rows(), origins.columns()};
    const auto x = cast<double>(row.x);
    const auto nearness = [&](Index j) {
      return std::log(team.sum(square(x - centers[j])) + on_centre) / (1 - fuzziness);
    };
    const auto all = softmax(centers.rows(), nearness, [&](Index j, double share) {
      out.put_share(team, row.position * centers.rows() + j, share);
      if (share == 0) return;
      const double weight = row.weight * (fuzziness == 2 ? share * share : std::pow(share, fuzziness));
      team.emit(Part<1>{}, j, weight);
      team.emit(Part<2>{}, j, weight * (x - origins[j]));
    });
    out.put_label(team, row.position, all.best);
    team.emit(Part<0>{}, row.weight * std::exp((1 - fuzziness) * all.log_sum));
  }
};

/// A centre that starts on a row leaves it in steps that grow from almost nothing, which the objective does not show.
/// So the last of the numbers is the squared length of the latest step, until one has failed to double.
struct MoveFuzzyCenters {
  MatrixView<const double> origins;

  METAMR_HD Progress operator()(auto& team, const auto& totals, View<double> numbers, const Round& round) const {
    const MatrixView<double> centers{numbers.data(), origins.rows(), origins.columns()};
    const View<const double> masses{totals[Part<1>{}].data(), centers.rows()};
    const double least = round.share < 1 ? least_share * team.sum(masses) : 0;
    double step = 0;
    for (Index j = 0; j < centers.rows(); ++j) {
      if (!(masses[j] > least)) continue;
      const auto next = origins[j] + totals[Part<2>{}][j] / masses[j];
      step += team.sum(square(next - centers[j]));
      team.assign(centers[j], next);
    }
    const bool speeds_up = step > 4 * numbers[numbers.size() - 1];
    team.once([&] { numbers[numbers.size() - 1] = speeds_up ? step : HUGE_VAL; });
    const Progress progress = progress_to(totals[Part<0>{}], round, 1e-290);
    return speeds_up ? Progress{.objective = progress.objective, .needs_whole_pass = true} : progress;
  }
};

}  // namespace metamr::soft
