#pragma once
#ifdef __CUDACC__  // never a system header: see config.hpp
# 4 __FILE__
#endif

#include <utility>
#include <vector>

#include "metamr/core/executor.hpp"
#include "metamr/core/key_table.hpp"

// Joins the values of equal keys, in the order that they are given. A GPU sorts them, and a CPU has cpu/combine.hpp.

namespace metamr::detail {

template <class Value>
struct PickValues {
  Value* to;
  const Value* from;
  const Index* positions;

  METAMR_INLINE void operator()(Index i) const { to[i] = from[positions[i]]; }
};

/// Before it, each block of `stride` sorted pairs has every key's values joined into the first of them; after it, each
/// tile of `blocks` such blocks has. So a hot key is joined as a tree, by many threads.
template <class Op>
struct JoinRuns {
  static constexpr Index blocks = 8;

  Op op;
  const Key* keys;
  typename Op::value_type* values;
  Index count;
  Index stride;

  METAMR_HD void operator()(Index tile) const {
    const Index first = tile * blocks * stride;
    for (Index next = first + stride; next < lesser(first + blocks * stride, count); next += stride) {
      if (keys[next] != keys[next - 1]) continue;
      const Index head = first + Entries<Key>{keys + first, nullptr, next - first}.count_below(keys[next]);
      values[head] = op(values[head], values[next]);
    }
  }
};

struct MarkHeads {
  const Key* keys;
  int* marks;

  METAMR_INLINE void operator()(Index i) const { marks[i] = i == 0 || keys[i] != keys[i - 1] ? 1 : 0; }
};

template <class Value, Space S>
Buffer<Value> picked(const LevelIn<S>& level, const Value* from, const Index* positions, Index count,
                     Allocation allocation) {
  Buffer<Value> values{level, count, allocation};
  const PickValues<Value> pick{values.data(), from, positions};
  for_each(level, count, pick);
  return values;
}

template <Space S, class Op, class Value>
KeyTable<Value> combine_by_sorting(const LevelIn<S>& level, const Op& op, View<Key> keys, const Value* values) {
  const Index count = keys.size();
  Buffer<Index> positions{level, count, Allocation::scratch};
  runtime_of(level).sort_keys(keys, positions.data());
  Buffer<Value> sorted = picked(level, values, positions.data(), count, Allocation::scratch);
  for (Index stride = 1; stride < count; stride *= JoinRuns<Op>::blocks) {
    const JoinRuns<Op> join{op, keys.data(), sorted.data(), count, stride};
    for_each(level, divide_up(count, stride * JoinRuns<Op>::blocks), join);
  }
  Buffer<int> marks{level, count, Allocation::scratch};
  const MarkHeads mark{keys.data(), marks.data()};
  for_each(level, count, mark);
  const Index heads = runtime_of(level).find_nonzero({reinterpret_cast<std::byte*>(marks.data()), count, sizeof(int)},
                                                     positions.data());
  KeyTable<Value> table{picked<Key>(level, keys.data(), positions.data(), heads, Allocation::uninitialised),
                        picked<Value>(level, sorted.data(), positions.data(), heads, Allocation::uninitialised)};
  level.fence();
  return table;
}

/// Local and blocking. It may overwrite the pairs.
template <Space S, class Op, class Value = typename Op::value_type>
KeyTable<Value> combine(const LevelIn<S>& level, const Op& op, View<Key> keys, Value* values) {
  if (keys.empty()) return {};
  if constexpr (S == Space::host) {
    return Executor<S>::combine(level, op, keys, values);
  } else {
    return combine_by_sorting(level, op, keys, values);
  }
}

/// The same for tables, one after another.
template <Space S, class Op, class Value = typename Op::value_type>
KeyTable<Value> combine(const LevelIn<S>& level, const Op& op, std::vector<KeyTable<Value>> tables) {
  if (tables.size() == 1) return std::move(tables.front());
  Index count = 0;
  for (const KeyTable<Value>& table : tables) count += table.size();
  Buffer<Key> keys{level, count, Allocation::scratch};
  Buffer<Value> values{level, count, Allocation::scratch};
  Index done = 0;
  for (const KeyTable<Value>& table : tables) {
    level.backend().copy(keys.data() + done, table.view().keys, table.size() * Index{sizeof(Key)});
    level.backend().copy(values.data() + done, table.view().values, table.size() * Index{sizeof(Value)});
    done += table.size();
  }
  level.fence();
  tables.clear();
  return combine(level, op, keys.view(), values.data());
}

}  // namespace metamr::detail
