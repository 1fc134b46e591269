#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "metamr/core/buffer.hpp"
#include "metamr/core/map.hpp"
#include "metamr/core/team.hpp"
#include "metamr/core/threads.hpp"
#include "metamr/core/vector_width.hpp"
#include "metamr/detail/cpu/chains.hpp"
#include "metamr/detail/cpu/lanes.hpp"
#include "metamr/detail/job/emit_log.hpp"

namespace metamr::detail {

/// Lets a thread write to the table that all share, once the threads before it have finished.
class ThreadTurn {
 public:
  ThreadTurn() = default;
  explicit ThreadTurn(View<const std::atomic<bool>> finished_before) : awaited_(finished_before) {}

  void take() {
    if (!awaited_.empty()) wait();
  }

 private:
  void wait();

  View<const std::atomic<bool>> awaited_;
};

/// One thread's work between two joins.
struct LogBatch {
  Extent records;
  std::byte* table = nullptr;  ///< for what the log has no room for
  const PartLog* parts = nullptr;
  std::byte* log = nullptr;
  Index enough_slots = highest<Index>;  ///< it stops after the record that fills this many
  ThreadTurn turn{};
  int* used = nullptr;  ///< receives each table's filled slots
};

struct BatchEnd {
  Index records = 0;
  Index wanted_slots = 0;
};

/// A job with its types erased, so that the methods for large tables are compiled once.
class LargeTableJob {
 public:
  virtual ~LargeTableJob() = default;

  virtual Index records() const = 0;
  virtual Index table_bytes() const = 0;
  virtual View<const LogShape> shapes() const = 0;
  virtual BatchEnd map(LogBatch batch) const = 0;

  /// These two work on share number `share` of each table's cells.
  virtual void reset(std::byte* table, int share, int shares) const = 0;
  virtual void join(std::byte* table, const std::byte* other, int share, int shares) const = 0;

  /// Joins logged rows of table number `part`, in the order given.
  virtual void join_logged(std::byte* table, Index part, const PartLog& where, std::byte* log,
                           View<const LogEntry> entries) const = 0;
};

/// Overwrites `out`. Each thread has one table while those are affordable; beyond that threads log their emits, and
/// each then joins the rows of its own key ranges. The result's bits depend on `tasks`, but not on timing.
void fold_large_table(const HostLevel& level, int tasks, const LargeTableJob& job, std::byte* out);

template <class Map, class Records, class State, class Reduce>
class LargeTableJobOf final : public LargeTableJob {
  using Tables = Layout<Reduce>;
  using Log = EmitLog<Reduce, ThreadTurn>;

 public:
  LargeTableJobOf(const Map& map, const Records& records, const State& state, const Layout<Reduce>& layout)
      : map_(map), records_(records), state_(state), layout_(layout), shapes_(log_shapes(layout)) {}

  Index records() const override { return records_.size(); }
  Index table_bytes() const override { return layout_.bytes; }
  View<const LogShape> shapes() const override { return {shapes_.values, Tables::count}; }

  BatchEnd map(LogBatch batch) const override {
    BatchEnd end;
    with_widest_vectors(
        [&](auto bytes) { end = map_batch<bytes()>(map_, records_.slice(batch.records), state_, layout_, batch); });
    return end;
  }

  void reset(std::byte* table, int share, int shares) const override {
    for_each_part<Tables::count>([&](auto i) {
      const Extent mine = even_share(shape_of(layout_.parts[i]).cells(), share, shares);
      std::fill_n(layout_.cells(table, i) + mine.first, mine.count, operation_of(layout_.parts[i]).identity());
    });
  }

  void join(std::byte* table, const std::byte* other, int share, int shares) const override {
    for_each_part<Tables::count>([&](auto i) {
      const Extent mine = even_share(shape_of(layout_.parts[i]).cells(), share, shares);
      join_cells(i, layout_.cells(table, i) + mine.first, layout_.cells(other, i) + mine.first, mine.count);
    });
  }

  void join_logged(std::byte* table, Index part, const PartLog& where, std::byte* log,
                   View<const LogEntry> entries) const override {
    for_each_part<Tables::count>([&]<std::size_t I>(Part<I> i) {
      if (part != Index{I}) return;
      const auto into = layout_.matrix(table, i);
      const auto* const rows = where.rows<typename Tables::template Cell<I>>(log);
      for (const LogEntry entry : entries) {
        join_cells(i, into[key_of(entry) - where.first_key].data(), rows + slot_of(entry) * into.columns(),
                   into.columns());
      }
    });
  }

 private:
  // Arguments are copies, so that the compiler knows that stores to the log leave them alone.
  template <int Bytes>
  static BatchEnd map_batch(const Map map, const Records records, const State state, const Tables layout,
                            LogBatch batch) {
    typename Log::Parts parts;
    std::copy_n(batch.parts, Tables::count, parts.values);
    Log log{parts, batch.log, 0, 1, batch.turn};
    MapTeam<CpuLanes<Bytes>, Reduce, Log> team{{}, layout, batch.table, &log};
    Index done = 0;
    for (; done < records.size() && log.wanted() < batch.enough_slots; ++done) {
      const auto record = records[done];
      if constexpr (is_rows<Records>) TeamAccess::lanes(team).upcoming = prefetch_beyond(record.x);
      call_map(map, state, team, record);
    }
    TeamAccess::flush(team);
    throw_on(TeamAccess::fault(team));
    if (batch.used != nullptr) {
      for (Index i = 0; i < Index{Tables::count}; ++i) batch.used[i] = log.used(i);
    }
    return {done, log.wanted()};
  }

  template <std::size_t I, class Cell>
  void join_cells(Part<I> i, Cell* into, const Cell* from, Index count) const {
    const auto op = operation_of(layout_.parts[i]);
    for (Index c = 0; c < count; ++c) into[c] = op(into[c], from[c]);
  }

  const Map& map_;
  const Records& records_;
  const State& state_;
  const Tables& layout_;
  Pack<LogShape, Tables::count> shapes_;
};

/// The same reduce with its sums of floats in double. A large table is summed in sequence, where a float would stall.
template <class Reduce>
auto widened(const Reduce& reduce) {
  if constexpr (std::is_same_v<Reduce, Sum<float>>) {
    return Sum<double>{};
  } else if constexpr (std::is_same_v<Reduce, VectorSum<float>>) {
    return VectorSum<double>{reduce.width};
  } else if constexpr (std::is_same_v<Reduce, KeyedSum<float>>) {
    return KeyedSum<double>{reduce.keys, reduce.width};
  } else {
    return reduce;
  }
}

template <class Map, class Records, class State, class Reduce>
void fold_large_table(const HostLevel& level, int tasks, const Map& map, const Records& records, const State& state,
                      const Layout<Reduce>& layout, std::byte* out) {
  const auto wide = with_each_part(layout, [](const auto& reduce) { return widened(reduce); });
  const LargeTableJobOf job{map, records, state, wide};
  if (wide.signature == layout.signature) return fold_large_table(level, tasks, job, out);
  Buffer<std::byte> table{level, wide.bytes, Allocation::scratch};
  fold_large_table(level, tasks, job, table.data());
  on_tasks(tasks, [&](int share) {
    for_each_part<Layout<Reduce>::count>([&](auto i) {
      const Extent mine = even_share(shape_of(layout.parts[i]).cells(), share, tasks);
      std::copy_n(wide.cells(table.data(), i) + mine.first, mine.count, layout.cells(out, i) + mine.first);
    });
  });
}

}  // namespace metamr::detail
