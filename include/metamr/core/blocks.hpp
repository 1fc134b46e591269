#pragma once

#include <cstddef>
#include <functional>

#include "metamr/core/record.hpp"
#include "metamr/detail/core/function_ref.hpp"

// Reading the features of rows that may stream. Jobs need none of this: their maps get rows in the level's memory.

namespace metamr {
namespace detail {

/// A shard's features as runs of rows, only some of which stay in the level's memory. All calls are local.
class BlockStore {
 public:
  using Visit = std::function<void(Extent block, const std::byte* data)>;

  virtual ~BlockStore() = default;

  /// Calls `visit` in order for each block that has any of these rows. Work that it queues can read `data`.
  virtual void visit(const Level& level, Extent rows, const Visit& visit) const = 0;

  /// For dense rows. Blocks. Positions count from `first`, and a negative one is passed over.
  virtual void gather(const Level& level, MatrixView<std::byte> to, View<const Index> positions, Index first) const = 0;
};

/// A block of sparse rows holds their offsets, then their values, then their indices.
template <class T>
struct SparseBlockLayout {
  Index rows;
  Index entries;

  Index values() const { return (rows + 1) * Index{sizeof(Index)}; }
  Index indices() const { return values() + entries * Index{sizeof(T)}; }
  Index bytes() const { return indices() + entries * Index{sizeof(ColumnIndex)}; }
};

/// The features in a block's bytes. `block` counts from the first row of `x`, and may reach beyond it on both sides.
template <class T>
MatrixView<const T> features_in(const MatrixView<const T>& x, Extent block, const std::byte* data) {
  return {reinterpret_cast<const T*>(data), block.count, x.columns()};
}

template <class T>
SparseMatrixView<T> features_in(const SparseMatrixView<T>& x, Extent block, const std::byte* data) {
  const Index* const offsets = x.parts().host_offsets + block.first;
  const SparseBlockLayout<T> layout{block.count, offsets[block.count] - offsets[0]};
  return {{reinterpret_cast<const Index*>(data), reinterpret_cast<const ColumnIndex*>(data + layout.indices()),
           reinterpret_cast<const T*>(data + layout.values()), offsets[0], offsets},
          block.count,
          x.columns()};
}

template <class Records>
bool streams(const Records& records) {
  if constexpr (requires { records.streams(); }) return records.streams() && records.size() > 0;
  return false;
}

/// Not inlined, so that this is compiled once for a type of records, and `work` once for both ways.
template <class Records>
[[gnu::noinline]] void visit_blocks(const Level& level, const Records& records,
                                    FunctionRef<void(const Records&)> work) {
  if (!streams(records)) return work(records);
  records.store->visit(level, {records.first_position, records.size()}, [&](Extent block, const std::byte* data) {
    block.first -= records.first_position;
    const auto first = greater<Index>(block.first, 0);
    const Index count = lesser(block.end(), records.size()) - first;
    Records part = records.slice({first, count});
    part.x = features_in(records.x, block, data).slice({first - block.first, count});
    part.store = nullptr;
    work(part);
  });
}

}  // namespace detail

/// Local. Calls `work(block)` in order on runs of the records that are in the level's memory for the work that it
/// queues: on all at once, unless they stream.
template <class Records, class Work>
void for_each_block(const Level& level, const Records& records, const Work& work) {
  if constexpr (requires { records.store; }) {
    detail::visit_blocks<Records>(level, records, [&](const Records& block) { work(block); });
  } else {
    work(records);
  }
}

/// Local. Queues copying the features of row `positions[i]` to row i of `to`; both are in the level's memory.
/// If the rows stream, it blocks, and passes over a negative position.
template <class T>
void gather_features(const Level& level, const Rows<T>& rows, View<const Index> positions, T* to) {
  const auto bytes = detail::as_bytes(MatrixView<T>{to, positions.size(), rows.x.columns()});
  if (rows.streams()) return rows.store->gather(level, bytes, positions, rows.first_position);
  detail::runtime_of(level).gather(bytes, detail::as_bytes(rows.x), positions);
}

}  // namespace metamr
