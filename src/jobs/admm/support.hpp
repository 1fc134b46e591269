#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "jobs/admm/scales.hpp"
#include "jobs/rows_variant.hpp"
#include "metamr/core/buffer.hpp"

namespace metamr::admm {

/// A shard's rows on only the columns that it has a part in, so that its work does not grow with the others.
/// Sparse rows get indices of their own for that, unless they stream.
struct Support {
  /// Local.
  template <class T, class Matrix>
  Support(const Level& leaf, const Rows<T, Matrix>& shard, const Scales& scales) : rows(shard) {
    const Index features = shard.x.columns();
    if constexpr (std::is_same_v<Matrix, SparseMatrixView<T>>) {
      const bool has_all = std::all_of(scales.metric.begin(), scales.metric.end() - 1, [](double m) { return m > 0; });
      if (!shard.streams() && shard.size() > 0 && !has_all) rows = renumbered(leaf, shard, scales);
    }
    if (columns.empty()) {
      columns.resize(shard.size() > 0 ? features : 0);
      std::iota(columns.begin(), columns.end(), 0);
    }
    columns.push_back(features);
  }

  detail::RowsVariant rows;
  std::vector<Index> columns;  ///< of the whole model, with the intercept's last

 private:
  template <class T>
  SparseRows<T> renumbered(const Level& leaf, SparseRows<T> shard, const Scales& scales) {
    auto parts = shard.x.parts();
    std::vector<ColumnIndex> indices(shard.x.stored());
    const Index skipped = parts.host_offsets[0] - parts.first_entry;
    if (!indices.empty())
      leaf.backend().copy(indices.data(), parts.indices + skipped, std::ssize(indices) * Index{sizeof(ColumnIndex)});
    leaf.fence();
    std::vector<ColumnIndex> places(shard.x.columns());
    for (const ColumnIndex index : indices) places[index] = 1;
    for (Index j = 0; j < shard.x.columns(); ++j) {
      if (j > 0 && places[j] == 0 && scales.centre[j] == 0) continue;
      places[j] = static_cast<ColumnIndex>(columns.size());
      columns.push_back(j);
    }
    for (ColumnIndex& index : indices) index = places[index];
    indices_ = Buffer<ColumnIndex>{leaf, indices};
    parts = {parts.offsets, indices_.data(), parts.values + skipped, parts.host_offsets[0], parts.host_offsets};
    shard.x = {parts, shard.size(), std::ssize(columns)};
    return shard;
  }

  Buffer<ColumnIndex> indices_;
};

}  // namespace metamr::admm
