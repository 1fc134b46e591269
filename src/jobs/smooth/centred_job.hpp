#pragma once

#include <algorithm>
#include <type_traits>

#include "jobs/add_tables.hpp"
#include "jobs/expanded_rows.hpp"
#include "metamr/core/job.hpp"

// Matrix maps on features less a centre. A dense row loses it before the products. From a sparse row's products the
// engine would take it afterwards, at the cost of the very digits that centring is to save. So the stored values lose
// it first, in a copy of a few rows at a time.

namespace metamr::smooth {

template <class To, class T>
struct CentreEntries {
  const ColumnIndex* columns;
  const T* values;
  View<const To> centre;
  To* to;

  METAMR_INLINE void operator()(Index i) const {
    to[i] = values[i] - (columns[i] < centre.size() ? centre[columns[i]] : To{});
  }
};

template <class To, class T>
struct ConvertCells {
  MatrixView<const T> from;
  To* to;

  METAMR_INLINE void operator()(Index i) const { to[i] = from[i / from.columns()][i % from.columns()]; }
};

/// Queues what makes these cells readable as To. `room` keeps any copy.
template <class To, Space S, class T>
MatrixView<const To> converted(const LevelIn<S>& level, MatrixView<const T> cells, [[maybe_unused]] Buffer<To>& room) {
  if constexpr (std::is_same_v<To, T>) {
    return cells;
  } else {
    room = {level, cells.data() != nullptr ? cells.rows() * cells.columns() : 0, Allocation::scratch};
    for_each(level, room.size(), ConvertCells<To, T>{cells, room.data()});
    return {room.data(), cells.rows(), cells.columns()};
  }
}

/// How many cells a pass may copy or keep at a time: enough to outweigh joining its table once more.
inline Index cells_at_a_time(Index table_cells) { return std::max(Index{1} << 22, table_cells); }

/// Local. Calls `work` on runs of the rows, less a centre as `offsets` takes it, and with all their values as To.
/// Without a centre, it gets the rows as they are.
template <Space S, class T, class To, class Work>
void for_each_centred(const LevelIn<S>& level, const SparseRows<T>& rows, View<const To> centre, Index most_cells,
                      const Work& work) {
  if (centre.empty()) return work(rows);
  const Index* const offsets = rows.x.parts().host_offsets;
  for (Index first = 0, end = 0; first < rows.size(); first = end) {
    const Index last = std::min(rows.size(), first + most_cells / (rows.y.columns() + 1) + 1);
    end = std::lower_bound(offsets + first + 1, offsets + last, offsets[first] + most_cells) - offsets;
    const SparseRows<T> run = rows.slice({first, end - first});
    const auto& stored = run.x.parts();
    const Index skipped = offsets[first] - stored.first_entry;
    Buffer<To> values{level, run.x.stored(), Allocation::scratch};
    for_each(level, values.size(),
             CentreEntries<To, T>{stored.indices + skipped, stored.values + skipped, centre, values.data()});
    const SparseMatrixView<To> x{
        {stored.offsets, stored.indices + skipped, values.data(), offsets[first], stored.host_offsets},
        run.size(),
        run.x.columns()};
    Buffer<To> targets;
    Buffer<To> weights;
    work(SparseRows<To>{x, converted(level, run.y, targets),
                        converted(level, MatrixView<const T>{run.weights, run.size(), 1}, weights).data(),
                        run.shard_index, run.first_position, run.positions, run.index_step});
  }
}

/// A tile map for sparse rows, from two jobs with the same tables.
template <class SparseJob, class DenseJob>
struct SparseOrExpanded {
  SparseJob sparse;
  DenseJob dense;
  bool expands;

  template <class AnyTile, class State>
  void operator()(const AnyTile& tile, const State& state) const {
    if (!expands) return add_tables(tile, sparse.accumulate(tile.level(), tile.records(), state));
    for_each_expanded(tile.level(), tile.records(),
                      [&](const auto& rows) { add_tables(tile, dense.accumulate(tile.level(), rows, state)); });
  }
};

/// The job for these rows. Sparse ones take the dense job if that `suits_expanding`, with a centre for every column.
template <Space S, class T, class Matrix, class SparseJob, class DenseJob>
auto job_for(const LevelIn<S>& level, const Rows<T, Matrix>& rows, const SparseJob& sparse, const DenseJob& dense) {
  if constexpr (!detail::is_sparse_rows<Rows<T, Matrix>>) {
    return dense;
  } else if constexpr (S == Space::host) {
    return sparse;
  } else {
    return MapReduceJob{Tiled{SparseOrExpanded<SparseJob, DenseJob>{sparse, dense, suits_expanding(level, rows)}},
                        dense.reduce()};
  }
}

template <class Pick>
struct WithoutOrigin {
  auto operator()(const auto& state) const {
    auto model = Pick{}(state);
    model.origin = {};
    return model;
  }
};

template <class Pick, class Map, class Reduce>
struct OnCentredRows {
  Map map;
  Reduce reduce;

  template <class AnyTile, class State>
  void operator()(const AnyTile& tile, const State& state) const {
    const auto model = Pick{}(state);
    const MapReduceJob job{Scored{Dots{WithoutOrigin<Pick>{}}, map}, reduce};
    for_each_centred(tile.level(), tile.records(), model.origin,
                     cells_at_a_time(model.matrix.rows() * model.matrix.columns()),
                     [&](const auto& rows) { add_tables(tile, job.accumulate(tile.level(), rows, state)); });
  }
};

/// The job `Scored{Dots{Pick{}}, map}` for these rows. The origin is a centre as `offsets` takes it.
template <class Pick, Space S, class AnyRows, class Map, class Reduce>
auto centred_job(const LevelIn<S>& level, const AnyRows& rows, const Map& map, const Reduce& reduce) {
  return job_for(level, rows, MapReduceJob{Tiled{OnCentredRows<Pick, Map, Reduce>{map, reduce}}, reduce},
                 MapReduceJob{Scored{Dots{Pick{}}, map}, reduce});
}

}  // namespace metamr::smooth
