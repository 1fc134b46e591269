#pragma once
#ifdef __CUDACC__  // never a system header: see config.hpp
# 4 __FILE__
#endif

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <vector>

#include "metamr/core/buffer.hpp"
#include "metamr/core/courier.hpp"
#include "metamr/core/executor.hpp"
#include "metamr/core/totals.hpp"
#include "metamr/core/vector_width.hpp"
#include "metamr/detail/job/early_runs.hpp"

namespace metamr {
namespace detail {

template <class Op, class Cell>
struct JoinCells {
  Op op;
  Cell* out;
  const Cell* left;
  const Cell* right;

  METAMR_INLINE void operator()(Index i) const { out[i] = op(left[i], right[i]); }
};

template <class Reduce>
struct ResetCells {
  Layout<Reduce> layout;
  std::byte* table;
  Index workers;

  METAMR_HD void operator()(Index i) const { layout.reset(table, i, workers); }
};

/// Queues setting every cell to the identity.
template <Space S, class Reduce>
void reset_table(const LevelIn<S>& level, const Layout<Reduce>& layout, std::byte* table) {
  if constexpr (S == Space::host) {
    layout.reset(table);
  } else {
    const Index workers = layout.bytes / table_alignment;
    for_each(level, workers, ResetCells<Reduce>{layout, table, workers});
  }
}

/// Shows a reduce to an exchange.
template <Space S, class Reduce>
class TableJoiner final : public Joiner {
  using Tables = detail::Layout<Reduce>;

 public:
  TableJoiner(const LevelIn<S>& level, const Tables& tables) : level_(level), tables_(tables) {}

  Layout layout() const override {
    return {tables_.bytes, shape_of(tables_.parts[Part<0>{}]), tables_.signature, Tables::elementwise,
            Tables::elementwise && Reduce::traits.additive};
  }

  std::vector<FloatRun> float_runs() const override {
    std::vector<FloatRun> runs;
    for_each_part<Tables::count>([&]<std::size_t I>(Part<I> i) {
      using Cell = typename Tables::template Cell<I>;
      if constexpr (std::is_same_v<Cell, float> || std::is_same_v<Cell, double>) {
        const Index cells = shape_of(tables_.parts[i]).cells();
        if (cells > 1) runs.push_back({{tables_.offsets[I], cells * Index{sizeof(Cell)}}, sizeof(Cell)});
      }
    });
    return runs;
  }

  Index cut(Index offset) const override {
    Index boundary = 0;
    for_each_part<Tables::count>([&]<std::size_t I>(Part<I>) {
      const Index into_part = offset - tables_.offsets[I];
      if (into_part >= 0) boundary = offset - into_part % Index{sizeof(typename Tables::template Cell<I>)};
    });
    return boundary;
  }

  void join(Space space, std::byte* mine, std::byte* theirs, bool theirs_first, Extent range) const override {
    if constexpr (Tables::elementwise) {
      for_each_part<Tables::count>([&](auto i) { join_part(i, space, mine, theirs, theirs_first, range); });
    } else if (theirs_first) {
      tables_.join(theirs, mine);
      std::memcpy(mine, theirs, static_cast<std::size_t>(tables_.bytes));
    } else {
      tables_.join(mine, theirs);
    }
  }

 private:
  template <std::size_t I>
  void join_part(Part<I> i, Space space, std::byte* mine, std::byte* theirs, bool theirs_first, Extent range) const {
    using Cell = typename Tables::template Cell<I>;
    constexpr Index cell_bytes = sizeof(Cell);
    const Index begin = std::max(range.first, tables_.offsets[I]);
    const Index end = std::min(range.end(), tables_.offsets[I] + shape_of(tables_.parts[i]).cells() * cell_bytes);
    if (end <= begin) return;
    const Index count = (end - begin) / cell_bytes;
    auto* own = reinterpret_cast<Cell*>(mine + (begin - range.first));
    const auto* other = reinterpret_cast<const Cell*>(theirs + (begin - range.first));
    const auto op = operation_of(tables_.parts[i]);
    if constexpr (S == Space::device) {
      if (space == Space::device) {
        using Join = JoinCells<std::remove_const_t<decltype(op)>, Cell>;
        return for_each(level_, count, theirs_first ? Join{op, own, other, own} : Join{op, own, own, other});
      }
    }
    if constexpr (std::is_arithmetic_v<Cell> && std::is_same_v<decltype(op), const Sum<Cell>>) {
      // Only a plain sum is sure to give the same bits with any processor's instructions.
      with_widest_vectors([=](auto /*bytes*/) {
        METAMR_VECTOR_LOOP
        for (Index c = 0; c < count; ++c) own[c] += other[c];
      });
    } else if (theirs_first) {
      for (Index c = 0; c < count; ++c) own[c] = op(other[c], own[c]);
    } else {
      for (Index c = 0; c < count; ++c) own[c] = op(own[c], other[c]);
    }
  }

  const LevelIn<S>& level_;
  const Tables& tables_;
};

/// What an Accumulator holds.
template <class Reduce>
struct Accumulated {
  Layout<Reduce> layout;
  Buffer<std::byte> bytes;
  EarlyRuns early_runs{};
  Index records = 0;
};

/// An accumulator's members.
template <class AnyAccumulator>
auto& inside(AnyAccumulator& accumulator) {
  return accumulator.table_;
}

}  // namespace detail

/// A reduce's tables in a level's memory, for results that should stay there. It starts as the identity.
template <Space S, Reduction Reduce>
class Accumulator {
 public:
  /// Local.
  Accumulator(const LevelIn<S>& level, const Reduce& reduce) : Accumulator(level, reduce, Unset{}) { reset(); }

  /// For a caller that overwrites every cell, as running a job does.
  struct Unset {};
  [[gnu::noinline]] Accumulator(const LevelIn<S>& level, Reduce reduce, Unset /*unset*/)
      : level_(level), table_{detail::Layout<Reduce>{reduce}, {}} {
    table_.bytes = {level, table_.layout.bytes, Allocation::scratch};
    if (table_.layout.bytes > 0)
      level.backend().zero(table_.bytes.data(), table_.layout.bytes);  // the padding travels too
  }

  Totals<Reduce, std::byte> totals() { return {table_.layout, table_.bytes.data()}; }
  Totals<Reduce> totals() const { return {table_.layout, table_.bytes.data()}; }

  /// Over all ranks, as of the last `all_reduce`.
  Index records() const { return table_.records; }

  /// Local. Queues setting every cell to the identity.
  void reset() {
    auto& layout = table_.layout;
    if constexpr (detail::Layout<Reduce>::elementwise) {
      detail::reset_table(level_, layout, table_.bytes.data());
    } else if constexpr (S == Space::host) {
      layout.parts[Part<0>{}].identity(layout.matrix(table_.bytes.data(), Part<0>{}));
    } else {
      std::vector<std::byte> on_host(static_cast<std::size_t>(layout.bytes));
      layout.parts[Part<0>{}].identity(layout.matrix(on_host.data(), Part<0>{}));
      table_.bytes.assign(on_host);
    }
  }

  /// Collective. Joins the ranks' tables in rank order, and leaves the same bits on each.
  Header all_reduce(Header header = {}) {
    return exchange([&](const detail::Joiner& joiner) {
      if (!detail::exchange_of(level_)) return header;
      return table_.early_runs.empty() ? detail::exchange_of(level_)->all_reduce(header, table_.bytes.data(), S, joiner)
                                       : table_.early_runs.all_reduce(level_, header, table_.bytes.data(), joiner);
    });
  }

  /// The same as the courier's options say.
  Header all_reduce(Header header, Courier& courier) {
    if (detail::is_plain(courier)) return all_reduce(header);
    return exchange([&](const detail::Joiner& joiner) {
      return detail::carry(courier, level_, header, table_.bytes.data(), table_.bytes.data(), S, joiner);
    });
  }

  /// Local. A host copy, after all queued work.
  Result<Reduce> result() const {
    level_.fence();
    return {table_.layout, table_.bytes.to_vector(), table_.records};
  }

 private:
  template <class AnyAccumulator>
  friend auto& detail::inside(AnyAccumulator& accumulator);

  template <class Carry>
  Header exchange(const Carry& carry) {
    const Header all = level_.guard([&] { return carry(detail::TableJoiner<S, Reduce>{level_, table_.layout}); });
    table_.records = all.records;
    return all;
  }

  LevelIn<S> level_;
  detail::Accumulated<Reduce> table_;
};

}  // namespace metamr
