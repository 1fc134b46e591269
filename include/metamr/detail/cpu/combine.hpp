#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "metamr/core/key_table.hpp"
#include "metamr/core/threads.hpp"
#include "metamr/detail/cpu/chains.hpp"

// How the CPU joins the values of equal keys. Keys that lie close together index a table. Others are first split into
// buckets by their leading bits, until they do or are few.
//
// On each path a key's values join in order, in runs whose results join likewise. So its bits depend neither on the
// other keys nor on the threads.

namespace metamr::detail {

template <class Value>
struct PairsView {
  Key* keys;
  Value* values;
  Index count;

  PairsView slice(Extent part) const { return {keys + part.first, values + part.first, part.count}; }

  void set(Index i, Key key, const Value& value) const {
    keys[i] = key;
    values[i] = value;
  }

  void copy_to(PairsView to) const {
    for (Index i = 0; i < count; ++i) to.set(i, keys[i], values[i]);
  }
};

struct KeyRange {
  Key least = ~Key{0};
  Key most = 0;

  void include(KeyRange other) { *this = {std::min(least, other.least), std::max(most, other.most)}; }

  static KeyRange of(const Key* keys, Index count) {
    KeyRange range;
    for (Index i = 0; i < count; ++i) range.include({keys[i], keys[i]});
    return range;
  }
};

/// Cuts a range of keys into buckets of equal width.
class KeyBuckets {
 public:
  static constexpr int most_bits = 10;  ///< more would overflow the cache with the places that are being written
  using Places = std::array<Index, 1 << most_bits>;

  KeyBuckets(KeyRange range, Index pairs) : least_(range.least) {
    const auto bits_of = [](Key number) { return static_cast<int>(std::bit_width(number)); };
    shift_ = std::max(bits_of(range.most - range.least) - std::min(bits_of(pairs) - 2, most_bits), 0);
    size_ = static_cast<Index>(of(range.most)) + 1;
  }

  Index size() const { return size_; }

  void count(const Key* keys, Index pairs, Places& counts) const {
    const KeyBuckets self = *this;  // so that the compiler knows that the stores leave it alone
    std::fill_n(counts.begin(), size_, 0);
    for (Index i = 0; i < pairs; ++i) ++counts[self.of(keys[i])];
  }

  /// Moves each pair to its bucket's place in `to`, and that place on.
  template <class Value>
  void scatter(PairsView<Value> from, PairsView<Value> to, Places& places) const {
    const KeyBuckets self = *this;
    for (Index i = 0; i < from.count; ++i) to.set(places[self.of(from.keys[i])]++, from.keys[i], from.values[i]);
  }

 private:
  Key of(Key key) const { return (key - least_) >> shift_; }

  Key least_;
  int shift_;
  Index size_;
};

/// Each call leaves the distinct keys at the front of `pairs`, in ascending order and with their totals, and returns
/// how many they are. It overwrites `spare`, which is as long.
template <class Op>
class PairsCombiner {
  using Value = typename Op::value_type;
  using Pairs = PairsView<Value>;

 public:
  explicit PairsCombiner(const Op& op) : op_(op) {}

  Index on_one_thread(Pairs pairs, Pairs spare) const {
    if (pairs.count <= run_length) return by_insertion(pairs);
    const KeyRange range = KeyRange::of(pairs.keys, pairs.count);
    if (range.most - range.least < static_cast<Key>(pairs.count)) return by_index(pairs, spare, range);
    const KeyBuckets buckets{range, pairs.count};
    KeyBuckets::Places places;
    buckets.count(pairs.keys, pairs.count, places);
    std::exclusive_scan(places.begin(), places.begin() + buckets.size(), places.begin(), Index{0});
    buckets.scatter(pairs, spare, places);
    return by_buckets(pairs, spare, 0, {places.data(), buckets.size()});
  }

  /// Each thread scatters a share of the pairs, and then combines the buckets that end in that share.
  Index on_tasks(int tasks, Pairs pairs, Pairs spare) const {
    if (tasks == 1) return on_one_thread(pairs, spare);
    const auto share = [&](int task) { return pairs.slice(even_share(pairs.count, task, tasks)); };
    std::vector<KeyRange> ranges(tasks);
    on_threads(tasks, [&](int task) { ranges[task] = KeyRange::of(share(task).keys, share(task).count); });
    for (const KeyRange range : ranges) ranges.front().include(range);

    const KeyBuckets buckets{ranges.front(), pairs.count};
    std::vector<KeyBuckets::Places> places(tasks);
    on_threads(tasks, [&](int task) { buckets.count(share(task).keys, share(task).count, places[task]); });
    for (Index bucket = 0, place = 0; bucket < buckets.size(); ++bucket) {
      for (KeyBuckets::Places& own : places) place += std::exchange(own[bucket], place);
    }
    on_threads(tasks, [&](int task) { buckets.scatter(share(task), spare, places[task]); });

    const Index* const ends = places.back().data();
    std::vector<Extent> results(tasks);
    on_threads(tasks, [&](int task) {
      const Extent mine = even_share(pairs.count, task, tasks);
      const Index* const first = std::upper_bound(ends, ends + buckets.size(), mine.first);
      const Index* const last = std::upper_bound(ends, ends + buckets.size(), mine.end());
      const Index start = first == ends ? 0 : first[-1];
      results[task] = {start, by_buckets(pairs, spare, start, {first, last - first})};
    });
    Index distinct = 0;
    for (const Extent result : results) {
      pairs.slice(result).copy_to(pairs.slice({distinct, result.count}));
      distinct += result.count;
    }
    return distinct;
  }

 private:
  static constexpr Index run_length = 32;

  Index by_insertion(Pairs pairs) const {
    Index distinct = 0;
    for (Index i = 0; i < pairs.count; ++i) {
      const Key key = pairs.keys[i];
      const Value value = pairs.values[i];
      Index below = 0;
      for (Index j = 0; j < distinct; ++j) below += pairs.keys[j] < key ? 1 : 0;
      if (below == distinct || pairs.keys[below] != key) {
        for (Index j = distinct++; j > below; --j) pairs.set(j, pairs.keys[j - 1], pairs.values[j - 1]);
        pairs.set(below, key, op_.identity());
      }
      pairs.values[below] = op_(pairs.values[below], value);
    }
    return distinct;
  }

  /// `spare` holds each key's open run and its length. A full run becomes a pair, in place of one that has been read.
  Index by_index(Pairs pairs, Pairs spare, KeyRange range) const {
    const Op op = op_;
    const auto slots = static_cast<Index>(range.most - range.least) + 1;
    Value* const runs = spare.values;
    auto* const lengths = reinterpret_cast<unsigned char*>(spare.keys);
    std::fill_n(runs, slots, op.identity());
    std::fill_n(lengths, slots, 0);
    Index full = 0;
    for (Index i = 0; i < pairs.count; ++i) {
      const Key slot = pairs.keys[i] - range.least;
      if (lengths[slot] == run_length) [[unlikely]] {
        pairs.set(full++, slot, std::exchange(runs[slot], op.identity()));
        lengths[slot] = 0;
      }
      runs[slot] = op(runs[slot], pairs.values[i]);
      ++lengths[slot];
    }
    const Index long_keys = on_one_thread(pairs.slice({0, full}), pairs.slice({full, full}));
    for (Index i = 0; i < long_keys; ++i) runs[pairs.keys[i]] = op(pairs.values[i], runs[pairs.keys[i]]);

    Index distinct = 0;
    for (Index slot = 0; slot < slots; ++slot) {
      pairs.set(distinct, range.least + slot, runs[slot]);
      distinct += lengths[slot] != 0 ? 1 : 0;
    }
    return distinct;
  }

  /// For the buckets that lie in `scattered` from `start` on. Their results go to `pairs` from there on.
  Index by_buckets(Pairs pairs, Pairs scattered, Index start, View<const Index> ends) const {
    Index distinct = 0;
    Index first = start;
    for (const Index end : ends) {
      const Extent bucket{first, end - first};
      const Index found = on_one_thread(scattered.slice(bucket), pairs.slice(bucket));
      scattered.slice({first, found}).copy_to(pairs.slice({start + distinct, found}));
      distinct += found;
      first = end;
    }
    return distinct;
  }

  Op op_;
};

/// Local and blocking. It overwrites the pairs.
template <class Op, class Value>
KeyTable<Value> combine_on_host(const HostLevel& level, const Op& op, View<Key> keys, Value* values) {
  const Index count = keys.size();
  Buffer<Key> spare_keys{level, count, Allocation::scratch};
  Buffer<Value> spare_values{level, count, Allocation::scratch};
  const PairsView<Value> pairs{keys.data(), values, count};
  const Index distinct = PairsCombiner<Op>{op}.on_tasks(task_count(level, count, 1), pairs,
                                                        {spare_keys.data(), spare_values.data(), count});
  Buffer<Key> own_keys{level, distinct, Allocation::scratch};
  Buffer<Value> totals{level, distinct, Allocation::scratch};
  pairs.slice({0, distinct}).copy_to({own_keys.data(), totals.data(), distinct});
  return {std::move(own_keys), std::move(totals)};
}

}  // namespace metamr::detail
