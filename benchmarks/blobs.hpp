#pragma once

#include <cmath>
#include <memory>
#include <numbers>

#include "workload.hpp"

namespace bench {

struct BlobShape {
  Index rows;
  Index columns;
  Index clusters;

  friend bool operator==(const BlobShape&, const BlobShape&) = default;
};

/// Each row is a random one of k normal centres, plus standard normal noise. peers/kmeans.py draws the same.
struct FillBlobs {
  BlobShape shape;
  Index first_row;
  float* values;
  double spread = 1;  ///< of the centres

  static METAMR_HD double normal(std::uint64_t seed, Index i) {
    const std::uint64_t bits = metamr::random_bits(seed, i);
    const double radius = std::sqrt(-2 * std::log(static_cast<double>((bits >> 32U) + 1) * 0x1p-32));
    return radius * std::cos(static_cast<double>(bits & 0xffffffffU) * 0x1p-31 * std::numbers::pi);
  }

  static METAMR_HD Index blob_of(Index row, Index blobs) {
    return static_cast<Index>(metamr::random_bits(1, row) >> 32U) % blobs;
  }

  METAMR_HD void operator()(Index i) const {
    const Index row = first_row + i / shape.columns;
    const Index column = i % shape.columns;
    const Index blob = blob_of(row, shape.clusters);
    values[i] =
        static_cast<float>(spread * normal(2, blob * shape.columns + column) + normal(3, row * shape.columns + column));
  }
};

/// Split evenly over the ranks.
inline const metamr::Dataset<float>& blobs(const BlobShape& shape, double spread = 1) {
  using namespace metamr;
  static std::weak_ptr<Dataset<float>> last;
  static BlobShape last_shape{};
  static double last_spread = 0;
  if (const auto data = last.lock(); data && shape == last_shape && spread == last_spread) return *data;
  const auto& level = cluster();
  kept_data().reset();
  const Extent mine = even_share(shape.rows, level.rank(), level.ranks());
  const auto values = std::make_shared<Buffer<float>>(level, mine.count * shape.columns, Allocation::uninitialised);
  for_each(level, values->size(), FillBlobs{shape, mine.first, values->data(), spread});
  const auto data = std::make_shared<Dataset<float>>(
      borrow<float>(level, {.x = {values->data(), mine.count, shape.columns}}, {}, values));
  kept_data() = data;
  last = data;
  last_shape = shape;
  last_spread = spread;
  return *data;
}

}  // namespace bench
