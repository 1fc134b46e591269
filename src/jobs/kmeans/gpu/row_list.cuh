#pragma once

#include "jobs/kmeans/assigner.hpp"
#include "jobs/kmeans/gpu/bounds.cuh"
#include "metamr/core/buffer.hpp"

namespace metamr::kmeans::gpu {

/// A row's place in its shard.
using RowId = unsigned;

/// Marks a row that the screen could not settle.
inline constexpr Label open_label = -1;

/// Some of a shard's rows, in order.
struct RowList {
  const RowId* rows = nullptr;  ///< null for the first `count`
  RowId count = 0;

  METAMR_INLINE RowId operator[](RowId i) const { return rows != nullptr ? rows[i] : i; }
};

struct Drift {
  float* margins;
  const Label* labels;
  const float* drifts;
  const Extremes* extremes;
};

/// Room for a list, which each call replaces. All calls block.
class RowPicker {
 public:
  RowPicker(const DeviceLevel& leaf, Index rows);

  /// Takes the drift off the margins as it goes.
  RowList with_spent_margin(RowList among, const Drift& drift);
  RowList with_open_label(RowList among, const Label* labels);
  RowList relabelled(RowList among, const Label* labels, const Label* before);

 private:
  template <class Test>
  RowList pick(RowList among, const Test& test);

  DeviceLevel leaf_;
  Buffer<RowId> rows_;
  Buffer<RowId> count_;
  Buffer<std::byte> scratch_;
};

}  // namespace metamr::kmeans::gpu
