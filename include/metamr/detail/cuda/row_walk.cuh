#pragma once

#include <cstddef>

#include "metamr/detail/cuda/lanes.cuh"

// How a team's lanes read its share of dense rows into registers, at the speed of memory.

namespace metamr::detail {

/// The `count` records `first`, `first + step` and so on.
struct Walk {
  Index first;
  Index step;
  Index count;
};

/// How far apart a team's consecutive rows lie, in bytes. The host works it out: a kernel would redo the 64-bit
/// products for each row, and at memory speed there is no time for them.
struct RowSteps {
  Index x = 0;
  Index y = 0;
  Index index = 0;
  unsigned address_bits = 0;  ///< the low ones that any row's start or length has
};

/// A team's place among rows.
template <class T>
struct RowCursor {
  const T* x;
  const T* y;
  Index index;

  __device__ __forceinline__ void advance(const RowSteps& steps) {
    x = reinterpret_cast<const T*>(reinterpret_cast<const std::byte*>(x) + steps.x);
    y = reinterpret_cast<const T*>(reinterpret_cast<const std::byte*>(y) + steps.y);
    index += steps.index;
  }
};

/// What a lane loads of `Count` rows.
template <class T, int Columns, int Count>
struct RowBatch {
  Pack<Pack<T, Columns>, Count> features;
  Pack<T, Count> targets;
  Pack<T, Count> weights;
};

/// Loads the next rows, of which `left` remain. The last one stands in for any beyond it.
template <int Count, class Lanes, class T>
__device__ __forceinline__ auto load_batch(const Lanes& lanes, const Rows<T>& rows, const RowSteps& steps,
                                           RowCursor<T>& cursor, int left) {
  const auto width = static_cast<int>(rows.x.columns());
  RowBatch<T, Lanes::columns, Count> batch;
  Pack<const T*, Count> x;
#pragma unroll
  for (int k = 0; k < Count; ++k) {
    x[k] = cursor.x;
    batch.targets[k] = rows.y.columns() > 0 ? *cursor.y : T{};
    batch.weights[k] = rows.weights != nullptr ? rows.weights[cursor.index] : T{1};
    if (k + 1 == Count || k + 1 < left) cursor.advance(steps);
  }
  Lanes::template with_alignment<T>(steps.address_bits, [&](auto run) {
#pragma unroll
    for (int k = 0; k < Count; ++k) batch.features[k] = lanes.template load_runs<decltype(run)::value>(x[k], width);
  });
  return batch;
}

/// Loads a batch of rows before mapping any, so that enough bytes are in flight to fill the memory bus. With
/// `LoadsAhead`, the next batch is loaded while one is mapped. The map is inlined once for each row of a batch.
template <bool LoadsAhead, class Lanes, class T, class MapOne>
__device__ __forceinline__ void walk_rows(const Lanes& lanes, const Rows<T>& rows, const Walk& walk,
                                          const RowSteps& steps, const MapOne& map_one) {
  constexpr int count = greater<int>(cuda_tuning::batch_bytes / (Lanes::columns * sizeof(T)), 1);
  using Held = HeldRow<T, Lanes::columns, true>;
  auto left = static_cast<int>(walk.count);
  if (left == 0) return;
  RowCursor<T> at{rows.x[walk.first].data(), rows.y[walk.first].data(), walk.first};
  RowCursor<T> ahead = at;
  RowBatch<T, Lanes::columns, count> next;
  if (LoadsAhead) next = load_batch<count>(lanes, rows, steps, ahead, left);
#pragma unroll 1
  for (; left > 0; left -= count) {
    if (!LoadsAhead) next = load_batch<count>(lanes, rows, steps, ahead, left);
    const auto batch = next;
    if (LoadsAhead && left > count) next = load_batch<count>(lanes, rows, steps, ahead, left - count);
#pragma unroll
    for (int k = 0; k < count; ++k) {
      if (k > 0 && k >= left) break;
      const Index position = rows.position_of(at.index);
      map_one(Row<T, Held>{rows.index_at(position),
                           position,
                           {{at.x, rows.x.columns()}, batch.features[k]},
                           batch.targets[k],
                           {at.y, rows.y.columns()},
                           batch.weights[k],
                           rows.state});
      at.advance(steps);
    }
  }
}

}  // namespace metamr::detail
