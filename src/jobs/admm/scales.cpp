#include "jobs/admm/scales.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "metamr/core/allreduce.hpp"

namespace metamr::admm {

Scales agree_on_scales(const Level& level, const ColumnMoments& own, double share, Index features,
                       const ScaleOptions& options) {
  const Index size = features + 1;  // the first target stands in the intercept's place at first
  Allreduce<double> allreduce{level, size};
  const auto own_parts = [&](const auto& value_of) {
    std::vector<double> parts(size);
    for (Index j = 0; j < size && share > 0; ++j) parts[j] = share * value_of(j);
    return parts;
  };
  const auto summed = [&](std::vector<double> parts) {
    allreduce.sum({parts.data(), size});
    return parts;
  };

  // A column can be common only if it is so on some rank, and the others' sums need not travel.
  const auto stays_uncentred = [&](Index j, double mean, double mean_square) {
    return options.is_sparse && j < features && is_rare(mean, mean_square);
  };
  const std::vector<double> votes =
      summed(own_parts([&](Index j) { return stays_uncentred(j, own.mean[j], own.mean_square(j, false)) ? 0 : 1; }));
  Scales scales;
  std::vector<double>& centre = scales.centre =
      summed(own_parts([&](Index j) { return votes[j] > 0 ? own.mean[j] : 0; }));
  const std::vector<double> squares =
      summed(own_parts([&](Index j) { return votes[j] > 0 ? own.mean_square(j, false) : 0; }));
  for (Index j = 0; j < size; ++j) {
    if (!options.centres || stays_uncentred(j, centre[j], squares[j])) centre[j] = 0;
  }
  scales.metric =
      own_parts([&](Index j) { return own.variance[j] + (own.mean[j] - centre[j]) * (own.mean[j] - centre[j]); });
  scales.unscale = summed(scales.metric);
  constexpr double rounding = rounding_of<double> + 8 * std::numeric_limits<double>::epsilon();
  for (Index j = 0; j < size; ++j) {
    const bool is_flat = scales.unscale[j] <= rounding * rounding * squares[j] || !std::isnormal(scales.unscale[j]);
    scales.unscale[j] = is_flat ? 0 : 1 / std::sqrt(scales.unscale[j]);
    if (is_flat || !std::isnormal(scales.metric[j])) scales.metric[j] = 0;
  }

  if (!options.classifies) {
    scales.target_centre = centre.back();
    scales.target_scale = scales.unscale.back() > 0 ? 1 / scales.unscale.back() : std::sqrt(squares.back());
  }
  centre.back() = options.intercept ? -1 : 0;
  scales.metric.back() = options.intercept ? share : 0;
  scales.unscale.back() = options.intercept ? 1 : 0;
  return scales;
}

void rescale(const Level& level, Scales& scales, std::vector<ColumnScale>& changes, const std::vector<Index>& columns,
             double share) {
  if (changes.empty()) return;
  const auto has = [&](const ColumnScale& change) {
    return std::ranges::binary_search(columns, static_cast<Index>(change.column));
  };
  std::vector<double> shares;  // of the shards that have each column, and of those that lack it
  for (const ColumnScale& change : changes)
    shares.insert(shares.end(), {has(change) ? share : 0, has(change) ? 0 : share});
  Allreduce<double>{level, std::ssize(shares)}.sum({shares.data(), std::ssize(shares)});
  for (std::size_t i = 0; i < changes.size(); ++i) {
    ColumnScale& change = changes[i];
    if (shares[2 * i + 1] > 0) change = {change.column, 0, change.mean_square + change.centre * change.centre};
    const auto j = static_cast<std::size_t>(change.column);
    scales.centre.at(j) = change.centre;
    scales.metric[j] = has(change) && share > 0 ? change.mean_square * share / shares[2 * i] : 0;
    scales.unscale[j] = 1 / std::sqrt(change.mean_square);
  }
}

}  // namespace metamr::admm
