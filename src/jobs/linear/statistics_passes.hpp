#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "jobs/bad_values.hpp"
#include "jobs/linear/statistics.hpp"
#include "metamr/core/job.hpp"
#include "metamr/data/mini_batches.hpp"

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

/// Sums the stored values only, and how much weight and how many rows of any weight they have.
struct StoredPowerSums {
  enum Key : std::uint8_t { offsets, squares, weights, counts, keys };

  METAMR_HD void operator()(auto& team, const auto& row, const Origin& origin) const {
    const double weight = row.weight >= 0 ? row.weight : PowerSums::poison;
    const double count = weight > 0 ? 1 : 0;
    const auto x = each_stored([](double value, double mean) { return value - mean; }, row.x, origin.x);
    const auto ones = each_stored([](double /*value*/) { return 1.0; }, row.x);
    team.emit(part<0>, Index{offsets}, weight * x);
    team.emit(part<0>, Index{squares}, weight * square(x));
    team.emit(part<0>, Index{weights}, weight * ones);
    team.emit(part<0>, Index{counts}, count * ones);
    for (Index t = 0; t < row.targets.size(); ++t) {
      const double y = row.targets[t] - origin.y[t];
      team.emit(part<1>, 2 * t, weight * y);
      team.emit(part<1>, 2 * t + 1, weight * y * y);
    }
    team.emit(part<1>, 2 * row.targets.size(), weight);
    team.emit(part<1>, 2 * row.targets.size() + 1, count);
  }
};

/// From a column's weighted sums of the offsets from its entry in `mean`, and of their squares.
inline void move_to_mean(Moments& moments, Index column, double offsets, double squares) {
  const double offset = offsets / moments.weight;
  moments.mean[static_cast<std::size_t>(column)] += offset;
  moments.variance[static_cast<std::size_t>(column)] = std::max(squares / moments.weight - offset * offset, 0.0);
}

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
  for (Index j = 0; j < d; ++j) move_to_mean(moments, j, sums[part<0>][j], sums[part<1>][j]);
  for (Index j = 0; j < t; ++j) move_to_mean(moments, d + j, sums[part<2>][0][j], sums[part<2>][1][j]);
  return moments;
}

template <Space S, class T>
Moments moments_about(const LevelIn<S>& level, const SparseRows<T>& rows, const std::vector<double>& origin) {
  using Map = StoredPowerSums;
  const Index d = rows.x.columns();
  const Index t = rows.y.columns();
  const Buffer<double> on_level{level, origin};
  const MapReduceJob job{Map{}, Several{KeyedSum<double>{Map::keys, d}, KeyedSum<double>{2 * t + 2}}};
  const auto sums = job.run(level, rows, Origin{on_level.view().slice({0, d}), on_level.view().slice({d, t})});
  const MatrixView<const double> stored = sums[part<0>];
  const double* const others = sums[part<1>].data();
  Moments moments{others[2 * t], origin, origin};
  for (Index j = 0; j < d; ++j) {
    // The difference of two equal weights would be rounding, which a constant column must not show.
    moments.has_gaps.push_back(stored[Map::counts][j] != others[2 * t + 1]);
    const double zeros = moments.has_gaps.back() ? std::max(moments.weight - stored[Map::weights][j], 0.0) : 0;
    const double mean = origin[static_cast<std::size_t>(j)];
    move_to_mean(moments, j, stored[Map::offsets][j] - zeros * mean, stored[Map::squares][j] + zeros * mean * mean);
  }
  for (Index j = 0; j < t; ++j) move_to_mean(moments, d + j, others[2 * j], others[2 * j + 1]);
  return moments;
}

/// Into each class's weight, and the least index of a row whose number is no class.
struct WeighClasses {
  static constexpr Index none = std::numeric_limits<Index>::max();

  double classes;

  METAMR_HD void operator()(auto& team, const auto& row) const {
    if (row.y >= 0 && row.y < classes && std::floor(row.y) == row.y) {
      team.emit(part<0>, static_cast<Index>(row.y), double{row.weight});
    } else {
      team.emit(part<1>, row.index);
    }
  }
};

/// Replaces the moments of the class numbers by those of their one-hot form.
template <Space S, class T, class Matrix>
void expand_classes(const LevelIn<S>& level, const Rows<T, Matrix>& rows, Index classes, Moments& moments) {
  if (rows.y.columns() != 1) detail::fail("class numbers take one target column, not ", rows.y.columns());
  const MapReduceJob job{WeighClasses{static_cast<double>(classes)}, Several{KeyedSum<double>{classes}, Min<Index>{}}};
  const auto sums = job.run(level, rows);
  if (sums[part<1>] != WeighClasses::none)
    detail::fail("row ", sums[part<1>], " (counting from 0): the target is no class from 0 to ", classes - 1);
  const double* const weights = sums[part<0>].data();
  const double total = std::accumulate(weights, weights + classes, 0.0);
  moments.mean.pop_back();
  moments.variance.pop_back();
  for (Index j = 0; j < classes; ++j) {
    moments.mean.push_back(weights[j] / total);
    moments.variance.push_back(moments.mean.back() * (1 - moments.mean.back()));
  }
}

template <Space S, class T, class Matrix>
Moments measure_moments(const LevelIn<S>& level, const Rows<T, Matrix>& rows, Index classes) {
  const auto size = static_cast<std::size_t>(rows.x.columns() + rows.y.columns());
  const Moments rough = moments_about(level, rows, std::vector<double>(size));
  if (rough.weight == 0) throw Error{"there are no rows with a weight above 0"};
  Moments moments = moments_about(level, rows, rough.mean);
  for (std::size_t j = 0; j < size; ++j) {
    if (!std::isfinite(moments.mean_square(static_cast<Index>(j), false))) detail::explain_bad_sum(level, rows);
  }
  if (classes > 0) expand_classes(level, rows, classes, moments);
  return moments;
}

template <Space S, class T>
std::vector<double> estimate_means(const LevelIn<S>& level, const Rows<T>& rows) {
  constexpr Index wanted = 1024;
  const Index step = rows.size() / wanted + 1;
  const auto thin = [&](MatrixView<const T> all) {
    return MatrixView<const T>{all.data(), (all.rows() + step - 1) / step, all.columns(), all.stride() * step};
  };
  const std::vector<double> zeros(static_cast<std::size_t>(rows.x.columns() + rows.y.columns()));
  if (!rows.streams()) return moments_about(level, Rows<T>{.x = thin(rows.x), .y = thin(rows.y)}, zeros).mean;
  const MiniBatches<T> samples{level, rows, {.steps = step}};
  Rows<T> sample = samples.records_of_round(level, 1);
  sample.weights = nullptr;
  return moments_about(level, sample, zeros).mean;
}

struct Predictor {
  MatrixView<const double> coefficients;
  View<const double> intercept;
  double* out;
  bool takes_class_numbers;
};

struct Evaluate {
  METAMR_HD void operator()(auto& team, const auto& row, const Predictor& model) const {
    const Index targets = model.intercept.size();
    const bool labelled = model.takes_class_numbers || row.targets.size() == targets;
    const ArgMax<double> largest;
    Indexed<double> predicted = largest.identity();
    Indexed<double> actual = largest.identity();
    for (Index t = 0; t < targets; ++t) {
      const double value = team.sum(cast<double>(row.x) * model.coefficients[t]) + model.intercept[t];
      if (model.out != nullptr) team.once([&] { model.out[row.position * targets + t] = value; });
      if (!labelled) continue;
      const double target = model.takes_class_numbers ? row.y == static_cast<double>(t) : row.targets[t];
      const double error = value - target;
      team.emit(part<0>, t, row.weight * error * error);
      predicted = largest(predicted, {value, t});
      actual = largest(actual, {target, t});
    }
    if (labelled) predicted.index == actual.index ? team.emit(part<1>, row.weight) : team.emit(part<2>, row.weight);
  }
};

template <Space S, class T, class Matrix>
Errors measure_errors(const LevelIn<S>& level, const Rows<T, Matrix>& rows, const LinearModel& model, double* out,
                      Index classes) {
  const Buffer<double> coefficients{level, model.coefficients};
  const Buffer<double> intercept{level, model.intercept};
  const MapReduceJob job{Evaluate{}, Several{KeyedSum<double>{model.targets()}, Sum<double>{}, Sum<double>{}}};
  const auto sums =
      job.run(level, rows,
              Predictor{{coefficients.data(), model.targets(), model.columns}, intercept.view(), out, classes > 0});
  const double* const squared = sums[part<0>].data();
  return {{squared, squared + model.targets()}, sums[part<1>], sums[part<2>]};
}

#define METAMR_LINEAR_STATISTICS(S, T)                                                                   \
  template Moments measure_moments(const LevelIn<S>&, const Rows<T>&, Index);                            \
  template Moments measure_moments(const LevelIn<S>&, const SparseRows<T>&, Index);                      \
  template std::vector<double> estimate_means(const LevelIn<S>&, const Rows<T>&);                        \
  template Errors measure_errors(const LevelIn<S>&, const Rows<T>&, const LinearModel&, double*, Index); \
  template Errors measure_errors(const LevelIn<S>&, const SparseRows<T>&, const LinearModel&, double*, Index)

}  // namespace metamr::linear
