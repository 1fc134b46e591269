#pragma once

#include "jobs/kmeans/assigner.hpp"
#include "metamr/core/buffer.hpp"

namespace metamr::kmeans::gpu {

/// A row's place in its shard.
using RowId = unsigned;

/// Some of a shard's rows.
struct RowList {
  const RowId* rows = nullptr;  ///< null for the first `count`
  RowId count = 0;

  METAMR_INLINE RowId operator[](RowId i) const { return rows != nullptr ? rows[i] : i; }

  /// Without `rows`, the part must start at 0.
  RowList slice(Extent part) const { return {rows + part.first, static_cast<RowId>(part.count)}; }
};

/// A bit for each row.
struct RowBits {
  unsigned* words;

  __device__ __forceinline__ void add(RowId row) const { atomicOr(words + row / 32, 1U << row % 32); }
};

/// Rows that kernels add in any order, and that come out in theirs. It starts empty.
class RowSet {
 public:
  RowSet(const DeviceLevel& leaf, Index rows);

  RowBits bits() { return {words_.data()}; }

  /// Blocks. Empties the set into `room`, which must hold all the shard's rows.
  RowList drain(RowId* room);

 private:
  DeviceLevel leaf_;
  Buffer<unsigned> words_;
  Buffer<RowId> block_counts_;
};

}  // namespace metamr::kmeans::gpu
