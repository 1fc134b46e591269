#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "metamr/core/operations.hpp"
#include "metamr/jobs/kmeans.hpp"
#include "support/catch.hpp"
#include "support/tables.hpp"

namespace test {

using Centers = std::vector<double>;
using Labels = std::vector<std::int32_t>;
using Sizes = std::vector<Index>;

/// Rows of one column.
template <class T = double>
Table<T> points(std::vector<T> values, std::vector<T> weights = {}) {
  const Index rows = std::ssize(values);
  return {.rows = rows, .columns = 1, .x = std::move(values), .weights = std::move(weights)};
}

/// Row i is within `spread`, in each column, of centre i % blobs. The centres lie within ±1.
template <class T = double>
Table<T> blobs_of(Index rows, Index columns, Index blobs, double spread, std::uint64_t seed = 1) {
  const std::vector<double> centers = random_values<double>(blobs * columns, seed);
  const std::vector<double> noise = random_values<double>(rows * columns, ~seed);
  Table<T> table{rows, columns};
  for (Index i = 0; i < rows * columns; ++i) {
    table.x.push_back(static_cast<T>(centers[i % (blobs * columns)] + spread * noise[i]));
  }
  return table;
}

/// Runs until nothing changes, or for so many rounds.
inline metamr::KMeansOptions from_centers(Centers centers, Index columns = 1, Index rounds = 1000) {
  const Index k = std::ssize(centers) / columns;
  return {.k = k,
          .init = metamr::KMeansInit::given,
          .centers = std::move(centers),
          .loop = {.rounds = rounds, .tolerance = 0}};
}

template <class T>
metamr::KMeansFit clustered(const Table<T>& table, const metamr::KMeansOptions& options) {
  return metamr::fit_kmeans(cluster(), table.spread(), options);
}

inline Centers sorted(Centers values) {
  std::sort(values.begin(), values.end());
  return values;
}

/// Collective. Those of all ranks.
inline Labels all_labels(const Labels& mine) {
  Labels all;
  for (int rank = 0; rank < cluster().ranks(); ++rank) {
    Labels theirs = mine;
    broadcast(cluster(), theirs, rank);
    all.insert(all.end(), theirs.begin(), theirs.end());
  }
  return all;
}

inline Labels all_labels(const metamr::KMeansFit& fit) { return all_labels(fit.labels.to_vector()); }

template <class T>
double square_to(const Table<T>& table, Index row, const Centers& centers, Index label) {
  double sum = 0;
  for (Index c = 0; c < table.columns; ++c) {
    const double difference = table.at(row, c) - centers[label * table.columns + c];
    sum += difference * difference;
  }
  return sum;
}

template <class T>
std::int32_t nearest_center(const Table<T>& table, Index row, const Centers& centers) {
  const metamr::ArgMin<double> least;
  metamr::Indexed<double> best = least.identity();
  for (Index j = 0; j * table.columns < std::ssize(centers); ++j) {
    best = least(best, {square_to(table, row, centers, j), j});
  }
  return static_cast<std::int32_t>(best.index);
}

/// Collective. Checks that labels, sizes and inertia belong to the centres, and that all ranks have the same ones.
template <class T>
void check_belongs_together(const Table<T>& table, const metamr::KMeansFit& fit) {
  const Centers& centers = fit.model.centers;
  Centers of_first_rank = centers;
  broadcast(cluster(), of_first_rank);
  CHECK(centers == of_first_rank);

  const Labels labels = all_labels(fit);
  REQUIRE(std::ssize(labels) == table.rows);
  Sizes sizes(fit.model.k());
  double inertia = 0;
  for (Index i = 0; i < table.rows; ++i) {
    sizes.at(labels[i]) += table.weight(i) > 0 ? 1 : 0;
    inertia += table.weight(i) * square_to(table, i, centers, labels[i]);
  }
  CHECK(fit.sizes == sizes);
  CHECK_THAT(fit.inertia, WithinRel(inertia, 1e-12));

  // Two ways of summing a distance in double differ by up to this.
  const double rounding = static_cast<double>(table.columns + 2) * std::numeric_limits<double>::epsilon();
  const metamr::Extent mine = metamr::even_share(table.rows, cluster().rank(), cluster().ranks());
  Index mislabelled = 0;
  for (Index i = mine.first; i < mine.end(); ++i) {
    const double least = square_to(table, i, centers, nearest_center(table, i, centers));
    mislabelled += square_to(table, i, centers, labels[i]) > least * (1 + rounding) ? 1 : 0;
  }
  CHECK(mislabelled == 0);
}

}  // namespace test
