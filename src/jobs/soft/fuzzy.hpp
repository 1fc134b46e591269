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

struct MoveFuzzyCenters {
  MatrixView<const double> origins;

  METAMR_HD Progress operator()(auto& team, const auto& totals, View<double> numbers, const Round& round) const {
    const MatrixView<double> centers{numbers.data(), origins.rows(), origins.columns()};
    const View<const double> masses{totals[Part<1>{}].data(), centers.rows()};
    const double least = least_share * team.sum(masses);
    for (Index j = 0; j < centers.rows(); ++j) {
      if (masses[j] > least) team.assign(centers[j], origins[j] + totals[Part<2>{}][j] / masses[j]);
    }
    return progress_to(totals[Part<0>{}], round, 1e-290);
  }
};

}  // namespace metamr::soft
