#pragma once

#include <cstdint>
#include <vector>

#include "jobs/kmeans/gpu/row_set.cuh"

namespace metamr::kmeans::gpu {

/// A list in which each group's rows lie together.
struct GroupedList {
  RowList list;
  std::vector<Extent> groups;
};

/// The group of each row of a shard. At first all are in one.
class RowGroups {
 public:
  static constexpr Index most = 64;

  explicit RowGroups(const DeviceLevel& leaf) : leaf_(leaf) {}

  /// Queues taking each row's group, which is below `count`.
  void assign(View<const Label> groups, Index count);

  const std::uint8_t* of_rows() const { return of_rows_.data(); }

  /// Blocks if there are several groups. The order within each is arbitrary. The result lasts until the next call.
  GroupedList split(RowList list);

 private:
  DeviceLevel leaf_;
  Index count_ = 1;
  Buffer<std::uint8_t> of_rows_;
  Buffer<RowId> room_;
  Buffer<RowId> counters_;
};

}  // namespace metamr::kmeans::gpu
