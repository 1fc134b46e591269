#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "jobs/linear/statistics.hpp"
#include "metamr/core/blocks.hpp"
#include "metamr/core/buffer.hpp"
#include "metamr/core/collectives.hpp"

namespace metamr::grid {

/// Collective. The features of a few hundred rows from all over the shards, on every rank.
template <class T>
std::vector<T> sample_of(const Level& level, const Rows<T>& rows, Index all_rows) {
  constexpr Index wanted = 256;
  std::vector<Index> picked;
  for (Index i = 0; i < rows.size(); i += all_rows / wanted + 1) picked.push_back(i);
  const Index d = rows.x.columns();
  const Placement place = place_in_order(level, std::ssize(picked));
  std::vector<T> sample(place.total * d);
  if (!picked.empty()) {
    const Buffer<Index> positions{level, picked};
    Buffer<T> own{level, positions.size() * d, Allocation::uninitialised};
    gather_features(level, rows, positions.view(), own.data());
    level.backend().copy(&sample[place.first * d], own.data(), own.bytes());
    level.fence();
  }
  detail::merge_bytes(level, sample.data(), std::ssize(sample) * Index{sizeof(T)});
  return sample;
}

/// Collective. Where a few huge values drag a feature's mean far from the others, which would lose their digits to it,
/// the moments become those about its median.
template <class T>
void centre_on_usual_values(const Level& level, const Rows<T>& rows, Index all_rows, linear::Moments& moments) {
  constexpr double far = 100;  // times the usual distance of the values that differ from the median
  const auto median_of = [](std::vector<double>& values) {
    std::ranges::nth_element(values, values.begin() + std::ssize(values) / 2);
    return values[values.size() / 2];
  };
  const std::vector<T> sample = sample_of(level, rows, all_rows);
  const Index d = rows.x.columns();
  for (Index j = 0; j < d; ++j) {
    std::vector<double> values;
    for (Index i = j; i < std::ssize(sample); i += d) values.push_back(sample[i]);
    const double median = median_of(values);
    for (double& value : values) value = std::abs(value - median);
    std::erase(values, 0.0);
    const double offset = moments.mean[j] - median;
    const bool is_near = offset * offset <= moments.variance[j];  // as the true median is, whatever the weights
    if (!is_near || std::abs(offset) <= (values.empty() ? 0 : far * median_of(values))) continue;
    moments.mean[j] = median;
    moments.variance[j] += offset * offset;
  }
}

}  // namespace metamr::grid
