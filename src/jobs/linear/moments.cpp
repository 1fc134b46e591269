#include <algorithm>
#include <cmath>
#include <numeric>

#include "jobs/linear/predictions.hpp"
#include "jobs/linear/statistics.hpp"
#include "metamr/data/mini_batches.hpp"

namespace metamr {
namespace linear {
namespace {

/// The same rows with their targets as the features.
template <class T, class Matrix>
Rows<T> targets_of(const Rows<T, Matrix>& rows) {
  return {.x = rows.y, .y = rows.y, .weights = rows.weights};
}

/// Accurate if `origin` is near the means.
ColumnMoments features_about(const Level& level, const detail::RowsVariant& rows, const std::vector<double>& origin) {
  DeviationSums sums = sum_deviations(level, rows, origin);
  ColumnMoments moments{.weight = sums.weight, .has_gaps = std::move(sums.has_gaps)};
  for (std::size_t j = 0; j < origin.size(); ++j) {
    const double offset = sums.deviations[j] / sums.weight;
    moments.mean.push_back(origin[j] + offset);
    moments.variance.push_back(std::max(sums.squares[j] / sums.weight - offset * offset, 0.0));
  }
  return moments;
}

/// Of the features and then the targets. Unless `is_rough`, they are measured again about their means.
template <class T, class Matrix>
ColumnMoments moments_of(const Level& level, const Rows<T, Matrix>& rows, bool is_rough) {
  const auto measure = [&](const auto& columns) {
    const ColumnMoments rough = features_about(level, columns, std::vector<double>(columns.x.columns()));
    return is_rough ? rough : features_about(level, columns, rough.mean);
  };
  ColumnMoments moments = measure(rows);
  if (rows.y.columns() == 0) return moments;
  const ColumnMoments targets = measure(targets_of(rows));
  moments.mean.insert(moments.mean.end(), targets.mean.begin(), targets.mean.end());
  moments.variance.insert(moments.variance.end(), targets.variance.begin(), targets.variance.end());
  return moments;
}

ColumnMoments checked_moments(const Level& level, const detail::RowsVariant& rows, ColumnMoments moments) {
  if (moments.weight == 0) detail::fail("there are no rows with a weight above 0");
  for (Index j = 0; j < std::ssize(moments.mean); ++j) {
    if (!std::isfinite(moments.mean_square(j, false))) detail::explain_bad_sum(level, rows);
  }
  return moments;
}

}  // namespace

ColumnMoments scaling_moments(const Level& level, const detail::RowsVariant& rows) {
  constexpr double far = 1000;  // standard deviations
  const Index d = std::visit([](const auto& typed) { return typed.x.columns(); }, rows);
  ColumnMoments moments = features_about(level, rows, std::vector<double>(d));
  bool is_near = true;
  for (Index j = 0; j < d; ++j) is_near = is_near && std::abs(moments.mean[j]) <= far * std::sqrt(moments.variance[j]);
  return checked_moments(level, rows, is_near ? std::move(moments) : features_about(level, rows, moments.mean));
}

ColumnMoments one_hot_moments(const Level& level, const detail::RowsVariant& rows, Index classes) {
  const auto measure = [&](const auto& typed) {
    ColumnMoments moments = column_moments(level, typed);
    if (classes == 0) return moments;
    if (typed.y.columns() != 1) detail::fail("class numbers take one target column, not ", typed.y.columns());
    // A class's weight is the squared error of predicting 0 for it.
    const LinearModel zero{1, std::vector<double>(classes), std::vector<double>(classes)};
    const Errors errors = measure_errors(level, targets_of(typed), zero, classes);
    if (std::isnan(errors.accuracy())) detail::explain_bad_sum(level, rows, classes);
    const double total = std::accumulate(errors.squared.begin(), errors.squared.end(), 0.0);
    moments.mean.pop_back();
    moments.variance.pop_back();
    for (const double weight : errors.squared) {
      moments.mean.push_back(weight / total);
      moments.variance.push_back(moments.mean.back() * (1 - moments.mean.back()));
    }
    return moments;
  };
  return std::visit(measure, rows);
}

template <class T>
std::vector<double> estimate_means(const Level& level, const Rows<T>& rows) {
  constexpr Index wanted = 1024;
  const Index step = rows.size() / wanted + 1;
  const auto thin = [&](MatrixView<const T> all) {
    return MatrixView<const T>{all.data(), (all.rows() + step - 1) / step, all.columns(), all.stride() * step};
  };
  if (!rows.streams()) return moments_of(level, Rows<T>{.x = thin(rows.x), .y = thin(rows.y)}, true).mean;
  const MiniBatches<T> samples{level, rows, {.steps = step}};
  Rows<T> sample = samples.records_of_round(level, 1);
  sample.weights = nullptr;
  return moments_of(level, sample, true).mean;
}

template std::vector<double> estimate_means(const Level&, const Rows<float>&);
template std::vector<double> estimate_means(const Level&, const Rows<double>&);

}  // namespace linear

template <class T, class Matrix>
ColumnMoments column_moments(const Level& level, const Rows<T, Matrix>& rows) {
  return level.guard([&] { return linear::checked_moments(level, rows, linear::moments_of(level, rows, false)); });
}

template ColumnMoments column_moments(const Level&, const Rows<float>&);
template ColumnMoments column_moments(const Level&, const Rows<double>&);
template ColumnMoments column_moments(const Level&, const SparseRows<float>&);
template ColumnMoments column_moments(const Level&, const SparseRows<double>&);

}  // namespace metamr
