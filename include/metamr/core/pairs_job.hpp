#pragma once
#ifdef __CUDACC__  // never a system header: see config.hpp
# 4 __FILE__
#endif

#include <cstring>
#include <utility>
#include <vector>

#include "metamr/core/job.hpp"
#include "metamr/detail/job/combine.hpp"

namespace metamr {

/// What a pairs map emits into.
template <class Value>
class PairsOut {
 public:
  /// Without any room, it only counts.
  METAMR_HD PairsOut(Key* keys, Value* values, Index room) : keys_(keys), values_(values), room_(room) {}

  METAMR_INLINE void emit(Key key, const Value& value) {
    if (count_ < room_) {
      keys_[count_] = key;
      values_[count_] = value;
    }
    ++count_;
  }

  template <detail::DropsFractions<Value> Fraction>
  METAMR_INLINE void emit(Key /*key*/, const Fraction& /*value*/) {
    detail::check_fractions<Fraction, Value>();
  }

  METAMR_INLINE Index count() const { return count_; }

 private:
  Key* keys_;
  Value* values_;
  Index room_;
  Index count_ = 0;
};

namespace detail {

template <Space S, class Map, class Value, class Record, class State>
constexpr Mistake mistake_in_pairs_map() {
  if (S == Space::device && std::is_pointer_v<Map>) return Mistake::function_pointer;
  if (!std::is_trivially_copyable_v<State>) return Mistake::state_owns_memory;
  return mistake_in_emitter<Map, State, Form<PairsOut<Value>&, const Record&>>();
}

/// Without keys, it writes each record's count of pairs to `starts[i + 1]`; with them, its pairs from `starts[i]` on.
template <class Map, class Records, class State, class Value>
struct EmitPairs {
  Map map;
  Records records;
  State state;
  Index* starts;
  Index* changed;
  Key* keys = nullptr;
  Value* values = nullptr;

  METAMR_HD void operator()(Index i) const {
    const bool counts = keys == nullptr;
    const Index first = counts ? 0 : starts[i];
    const Index room = counts ? 0 : starts[i + 1] - first;
    if (!counts && room == 0) return;
    PairsOut<Value> out{keys + first, values + first, room};
    const auto record = records[i];
    call_map(map, state, out, record);
    if (counts) starts[i + 1] = out.count();
    if (!counts && out.count() != room) *changed = 1;
  }
};

/// Each table is over twice the size of the next, so a pair is combined only a few times.
template <Space S, class Op, class Value>
void push_table(const LevelIn<S>& level, const Op& op, KeyTable<Value> table, std::vector<KeyTable<Value>>& tables) {
  while (!tables.empty() && tables.back().size() <= 2 * table.size()) {
    std::vector<KeyTable<Value>> both(2);
    both[0] = std::move(tables.back());
    both[1] = std::move(table);
    tables.pop_back();
    table = combine(level, op, std::move(both));
  }
  tables.push_back(std::move(table));
}

template <Space S, class Map, class Op, class Records, class State, class Value>
void map_pairs(const LevelIn<S>& level, const Map& map, const ByKey<Op>& reduce, const Records& records,
               const State& state, std::vector<KeyTable<Value>>& tables) {
  const auto fetch = [&](const Index* from) {
    Index value = 0;
    level.backend().copy(&value, from, sizeof value);
    level.fence();
    return value;
  };
  Buffer<Index> starts{level, std::min(records.size(), reduce.batch) + 1, Allocation::scratch};
  level.backend().zero(starts.data(), sizeof(Index));
  Buffer<Index> changed{level, 1};
  for (Index first = 0, count = reduce.batch; first < records.size(); first += count, count *= 2) {
    count = std::min({count, starts.size() - 1, records.size() - first});
    EmitPairs<Map, Records, State, Value> emit{map, records.slice({first, count}), state, starts.data(),
                                               changed.data()};
    for_each(level, count, emit);
    detail::runtime_of(level).add_up({starts.data(), count + 1});
    while (count > 1 && fetch(starts.data() + count) > reduce.batch) count /= 2;
    Buffer<Key> keys{level, fetch(starts.data() + count), Allocation::scratch};
    Buffer<Value> values{level, keys.size(), Allocation::scratch};
    if (keys.size() == 0) continue;
    emit.keys = keys.data();
    emit.values = values.data();
    for_each(level, count, emit);
    if (fetch(changed.data()) != 0) fail("a pairs map must emit the same each time that it sees a record");
    push_table(level, reduce.op, combine(level, reduce.op, keys.view(), values.data()), tables);
  }
}

template <Space S, class Map, class Op, class Records, class State>
using PairsCheck = MapCheck<mistake_in_pairs_map<S, Map, typename Op::value_type, RecordOf<Records>, State>(), Map,
                            ByKey<Op>, RecordOf<Records>, State>;

/// Local and blocking. This rank's pairs, combined. `state` is what the map sees.
template <Space S, class Map, class Op, class Records, class State>
auto fold_pairs(const LevelIn<S>& level, const Map& map, const ByKey<Op>& reduce, const Records& given,
                const State& state) {
  if (reduce.batch < 1) fail("a batch must have at least one pair");
  const auto& records = guarded(level, given);
  check_order<Op>(level, records);
  if constexpr (S == Space::device) check_reach(level, state);
  std::vector<KeyTable<typename Op::value_type>> tables;
  if constexpr (PairsCheck<S, Map, Op, Records, State>::passes) {
    Executor<S>::check_readable(records);
    for_each_block(level, records, [&](const Records& block) { map_pairs(level, map, reduce, block, state, tables); });
  }
  return combine(level, reduce.op, std::move(tables));
}

/// Collective. Sends the entries to their keys' owners, which combine them.
template <Space S, class Op, class Value>
KeyTable<Value> shuffled(const LevelIn<S>& level, const Op& op, KeyTable<Value> own) {
  if (level.ranks() == 1) return own;
  std::vector<Key> keys(own.size());
  std::vector<std::byte> values(keys.size() * sizeof(Value));
  level.backend().copy(keys.data(), own.view().keys, own.size() * Index{sizeof(Key)});
  level.backend().copy(values.data(), own.view().values, std::ssize(values));
  level.fence();
  own = {};
  shuffle(level, keys, values, sizeof(Value));
  Buffer<Key> arrived{level, keys};
  Buffer<std::byte> bytes{level, values};
  return combine(level, op, arrived.view(), reinterpret_cast<Value*>(bytes.data()));
}

}  // namespace detail

/// The pairs form. The map is `(out, record, state)`, METAMR_HD, and calls `out.emit(key, value)` any number of times.
/// It is called more than once for a record, first to count, and must emit the same each time.
/// A key's values are joined in the order of their records, and so with the same bits in every run.
template <class Map, Operation Op>
class MapReduceJob<Map, ByKey<Op>> {
  using Value = typename Op::value_type;

 public:
  MapReduceJob(Map map, ByKey<Op> reduce) : map_(std::move(map)), reduce_(std::move(reduce)) {}

  const Map& map() const { return map_; }
  const ByKey<Op>& reduce() const { return reduce_; }

  /// Collective and blocking. Each rank combines its own pairs, sends them to their keys' owners, and combines again.
  template <Space S, RecordSource Data, class State = NoState>
  KeyTable<Value> run(const LevelIn<S>& level, const Data& data, const State& state = {}) const {
    detail::PairsCheck<S, Map, Op, detail::RecordsOf<Data>, detail::SeenState<State>>::report();
    return level.together([&] {
      return detail::shuffled(
          level, reduce_.op,
          detail::fold_pairs(level, map_, reduce_, data.records(level), detail::view_of(level, state)));
    });
  }

 private:
  Map map_;
  ByKey<Op> reduce_;
};

}  // namespace metamr
