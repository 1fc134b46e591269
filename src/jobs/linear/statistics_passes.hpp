#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "jobs/bad_values.hpp"
#include "jobs/linear/statistics.hpp"
#include "metamr/core/job.hpp"

namespace metamr::linear {

struct PowerSums {
  static constexpr double poison = std::numeric_limits<double>::quiet_NaN();  // fails like any other bad value

  METAMR_HD void operator()(auto& team, const auto& row, const auto& origin) const {
    const double weight = row.weight >= 0 ? row.weight : poison;
    const auto x = cast<double>(row.x) - origin.x;
    const auto y = cast<double>(row.targets) - origin.y;
    team.emit(part<0>, weight * x);
    team.emit(part<1>, weight * square(x));
    team.emit(part<2>, 0, weight * y);
    team.emit(part<2>, 1, weight * square(y));
    team.emit(part<3>, weight);
  }
};

struct Origin {
  View<const double> x;
  View<const double> y;
};

/// Accurate if `origin` is near the means.
template <Space S, class T>
Moments moments_about(const LevelIn<S>& level, const Rows<T>& rows, const std::vector<double>& origin) {
  const Index d = rows.x.columns();
  const Index t = rows.y.columns();
  Buffer<double> on_level{level, d + t, Allocation::scratch};
  on_level.assign(origin);
  const MapReduceJob job{PowerSums{},
                         Several{VectorSum<double>{d}, VectorSum<double>{d}, KeyedSum<double>{2, t}, Sum<double>{}}};
  const auto sums = job.run(level, rows, Origin{on_level.view().slice({0, d}), on_level.view().slice({d, t})});
  Moments moments{sums[part<3>], origin, origin};
  for (Index j = 0; j < d + t; ++j) {
    const double offset = (j < d ? sums[part<0>][j] : sums[part<2>][0][j - d]) / moments.weight;
    const double square = (j < d ? sums[part<1>][j] : sums[part<2>][1][j - d]) / moments.weight;
    moments.mean[static_cast<std::size_t>(j)] += offset;
    moments.variance[static_cast<std::size_t>(j)] = std::max(square - offset * offset, 0.0);
  }
  return moments;
}

template <Space S, class T>
Moments measure_moments(const LevelIn<S>& level, const Rows<T>& rows) {
  const auto size = static_cast<std::size_t>(rows.x.columns() + rows.y.columns());
  const Moments rough = moments_about(level, rows, std::vector<double>(size));
  if (rough.weight == 0) throw Error{"there are no rows with a weight above 0"};
  Moments moments = moments_about(level, rows, rough.mean);
  for (std::size_t j = 0; j < size; ++j) {
    if (!std::isfinite(moments.mean_square(static_cast<Index>(j), false))) detail::explain_bad_sum(level, rows);
  }
  return moments;
}

template <Space S, class T>
std::vector<double> estimate_means(const LevelIn<S>& level, const Rows<T>& rows) {
  constexpr Index wanted = 1024;
  const Index step = rows.size() / wanted + 1;
  const auto thin = [&](MatrixView<const T> all) {
    return MatrixView<const T>{all.data(), (all.rows() + step - 1) / step, all.columns(), all.stride() * step};
  };
  const auto size = static_cast<std::size_t>(rows.x.columns() + rows.y.columns());
  return moments_about(level, Rows<T>{.x = thin(rows.x), .y = thin(rows.y)}, std::vector<double>(size)).mean;
}

struct Predictor {
  MatrixView<const double> coefficients;
  View<const double> intercept;
  double* out;
};

struct Evaluate {
  METAMR_HD void operator()(auto& team, const auto& row, const Predictor& model) const {
    const Index targets = model.intercept.size();
    const bool labelled = row.targets.size() == targets;
    const ArgMax<double> largest;
    Indexed<double> predicted = largest.identity();
    Indexed<double> actual = largest.identity();
    for (Index t = 0; t < targets; ++t) {
      const double value = team.sum(cast<double>(row.x) * model.coefficients[t]) + model.intercept[t];
      if (model.out != nullptr) team.once([&] { model.out[row.position * targets + t] = value; });
      if (!labelled) continue;
      const double error = value - row.targets[t];
      team.emit(part<0>, t, row.weight * error * error);
      predicted = largest(predicted, {value, t});
      actual = largest(actual, {row.targets[t], t});
    }
    if (labelled && predicted.index == actual.index) team.emit(part<1>, row.weight);
  }
};

template <Space S, class T>
Errors measure_errors(const LevelIn<S>& level, const Rows<T>& rows, const LinearModel& model, double* out) {
  const Buffer<double> coefficients{level, model.coefficients};
  const Buffer<double> intercept{level, model.intercept};
  const MapReduceJob job{Evaluate{}, Several{KeyedSum<double>{model.targets()}, Sum<double>{}}};
  const auto sums =
      job.run(level, rows, Predictor{{coefficients.data(), model.targets(), model.columns}, intercept.view(), out});
  const double* const squared = sums[part<0>].data();
  return {{squared, squared + model.targets()}, sums[part<1>]};
}

#define METAMR_LINEAR_STATISTICS(S, T)                                            \
  template Moments measure_moments(const LevelIn<S>&, const Rows<T>&);            \
  template std::vector<double> estimate_means(const LevelIn<S>&, const Rows<T>&); \
  template Errors measure_errors(const LevelIn<S>&, const Rows<T>&, const LinearModel&, double*)

}  // namespace metamr::linear
