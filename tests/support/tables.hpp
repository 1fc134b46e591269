#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "metamr/core/collectives.hpp"
#include "metamr/core/random.hpp"
#include "metamr/data/dataset.hpp"
#include "support/cluster.hpp"

namespace test {

using metamr::Index;

/// Shares that grow with the rank. With three ranks or more, rank 0 gets nothing.
inline metamr::Extent uneven_share(Index total, int rank = cluster().rank(), int ranks = cluster().ranks()) {
  const Index bias = ranks > 2 ? -1 : 1;
  const auto start = [&](Index at) { return total * at * (at + bias) / (ranks * (ranks + bias)); };
  return {start(rank), start(rank + 1) - start(rank)};
}

/// Uniform on [-1, 1), and the same on every rank.
template <class T>
std::vector<T> random_values(Index count, std::uint64_t seed) {
  std::vector<T> values;
  values.reserve(static_cast<std::size_t>(count));
  for (Index i = 0; i < count; ++i) values.push_back(static_cast<T>(2 * metamr::random_uniform(seed, i) - 1));
  return values;
}

/// A whole table, which every rank has.
template <class T>
struct Table {
  Index rows = 0;
  Index columns = 0;
  std::vector<T> x{};
  std::vector<T> y{};
  std::vector<T> weights{};

  static Table random(Index rows, Index columns, Index targets = 1) {
    return {rows, columns, random_values<T>(rows * columns, 1), random_values<T>(rows * targets, 2)};
  }

  Index targets() const { return rows > 0 ? static_cast<Index>(y.size()) / rows : 1; }
  T& at(Index row, Index column) { return x[row * columns + column]; }
  double at(Index row, Index column) const { return x[row * columns + column]; }
  double weight(Index row) const { return weights.empty() ? 1 : weights[row]; }

  metamr::Arrays<T> arrays(metamr::Extent part) const {
    return {
        .x = metamr::MatrixView<const T>{x.data(), rows, columns}.slice(part),
        .y = metamr::MatrixView<const T>{y.data(), rows, targets()}.slice(part),
        .weights = weights.empty() ? metamr::View<const T>{} : metamr::View<const T>{weights.data(), rows}.slice(part)};
  }

  metamr::Dataset<T> spread() const { return metamr::copy_of(cluster(), arrays(uneven_share(rows))); }
};

/// The largest difference, over the largest expected magnitude. NaN if the sizes differ or a value is NaN.
template <class Actual, class Expected>
double relative_error(const Actual& actual, const Expected& expected) {
  if (static_cast<Index>(actual.size()) != static_cast<Index>(expected.size())) return NAN;
  double error = 0;
  double scale = 0;
  for (Index i = 0; i < static_cast<Index>(expected.size()); ++i) {
    if (std::isnan(static_cast<double>(actual[i]))) return NAN;
    error = std::max(error, std::abs(static_cast<double>(actual[i]) - static_cast<double>(expected[i])));
    scale = std::max(scale, std::abs(static_cast<double>(expected[i])));
  }
  return scale > 0 ? error / scale : error;
}

template <class T>
bool same_on_all_ranks(const T& value, const metamr::Level& level = cluster()) {
  const std::vector<T> all = metamr::all_gather(level, value);
  return std::all_of(all.begin(), all.end(), [&](const T& other) { return other == value; });
}

}  // namespace test
