#pragma once
#ifdef __CUDACC__  // never a system header: see config.hpp
# 4 __FILE__
#endif

#include <concepts>
#include <cstddef>
#include <type_traits>

#include "metamr/core/expression.hpp"
#include "metamr/core/sparse.hpp"
#include "metamr/detail/job/layout.hpp"
#include "metamr/detail/job/mistake.hpp"

namespace metamr {
namespace detail {

/// What a lane keeps of one reduce in registers: a single value, its columns of a Vector, or nothing.
template <class Lanes, class Kind>
METAMR_INLINE auto held_identity(const Kind& reduce) {
  if constexpr (Operation<Kind>) {
    return static_cast<typename Kind::value_type>(reduce.identity());
  } else if constexpr (is_vector<Kind> && Lanes::holds_rows) {
    Pack<typename Kind::value_type, Lanes::columns> cells;
    METAMR_UNROLL
    for (int c = 0; c < Lanes::columns; ++c) cells[c] = reduce.op.identity();
    return cells;
  } else {
    return Part<0>{};
  }
}

template <class Lanes, class Parts>
METAMR_INLINE auto held_identities(const Parts& parts) {
  return tuple_of<Parts::size>([&](auto i) { return held_identity<Lanes>(parts[i]); });
}

struct NoLog {};

/// How an executor works a team.
struct TeamAccess {
  template <class AnyTeam>
  static METAMR_INLINE auto& lanes(AnyTeam& given) {
    return given.lanes();
  }

  /// The worst misuse so far.
  template <class AnyTeam>
  static METAMR_INLINE Fault fault(const AnyTeam& given) {
    return given.fault_;
  }

  template <class AnyTeam>
  static METAMR_INLINE bool check(AnyTeam& given, bool holds, Fault otherwise) {
    return given.check(holds, otherwise);
  }

  /// Writes what a map's team holds in registers to its table.
  template <class AnyTeam>
  static METAMR_INLINE void flush(AnyTeam& given) {
    given.flush();
  }
};

}  // namespace detail

/// The lanes that work on one record, or on one update: a CPU thread's vector unit, or a few GPU threads.
/// Every lane runs the functor with the same scalars, so all make the same calls.
///
/// `Lanes` gives `fold(op, row)`, `combine(op, cells, row)`, `assign(cells, row)`, `leads()` and `sync()`.
template <class Lanes>
class Team {
 public:
  METAMR_INLINE explicit Team(const Lanes& lanes) : lanes_(lanes) {}

  /// Joins a row's elements with a commutative operation. Every lane gets the result.
  template <Operation Op, RowExpression Row>
  METAMR_INLINE typename Op::value_type reduce(const Op& op, const Row& row) {
    static_assert(Op::traits.commutes, "a team joins a row's elements in no set order, so the operation must commute");
    detail::check_fractions<Row, typename Op::value_type>();
    if (!check(row.has_length(row.size()), detail::Fault::unequal_lengths)) return op.identity();
    return lanes_.fold(op, row);
  }

  template <RowExpression Row>
  METAMR_INLINE auto sum(const Row& row) {
    return reduce(Sum<decltype(row[0] + row[0])>{}, row);
  }

  template <class Values>
  METAMR_INLINE auto sum(const Sparse<Values>& row) {
    return sum(detail::Unheld<Values>{row.values.copy()});
  }

  template <RowExpression Row>
  METAMR_INLINE auto min(const Row& row) {
    return reduce(Min<typename Row::value_type>{}, row);
  }

  template <RowExpression Row>
  METAMR_INLINE auto max(const Row& row) {
    return reduce(Max<typename Row::value_type>{}, row);
  }

  /// Writes a row, or one scalar to every element. The row may read `to`, and all lanes see the new values after.
  template <class T, class Row>
  METAMR_INLINE void assign(View<T> to, const Row& row) {
    const auto values = detail::operand(row);
    if (!check(values.has_length(to.size()), detail::Fault::unequal_lengths)) return;
    lanes_.sync();
    lanes_.assign(to, values);
    lanes_.sync();
  }

  /// Runs a side effect on one lane, where a plain statement would run on each. All lanes see its writes after.
  template <class Effect>
  METAMR_INLINE void once(const Effect& effect) {
    lanes_.sync();
    if (lanes_.leads()) effect();
    lanes_.sync();
  }

 protected:
  friend detail::TeamAccess;

  METAMR_INLINE Lanes& lanes() { return lanes_; }

  METAMR_INLINE bool check(bool holds, detail::Fault otherwise) {
    if (__builtin_expect(static_cast<long>(!holds), 0) != 0) fault_ = detail::greater(fault_, otherwise);
    return holds;
  }

 private:
  Lanes lanes_;
  detail::Fault fault_ = detail::Fault::none;
};

/// The team of a map, which also emits into the job's reduce.
template <class Lanes, class Reduce, class Log = detail::NoLog>
class MapTeam : public Team<Lanes> {
  using Tables = detail::Layout<Reduce>;
  static constexpr bool logs = !std::is_same_v<Log, detail::NoLog>;
  static_assert(!logs || !Lanes::holds_rows, "a log takes rows from lanes that leave them in memory");

 public:
  /// `table` is the team's own and holds the identity, unless an EmitLog stands before it.
  METAMR_INLINE MapTeam(const Lanes& lanes, const Tables& layout, std::byte* table, Log* log = nullptr)
      : Team<Lanes>(lanes),
        layout_(layout),
        table_(table),
        log_(log),
        held_(detail::held_identities<Lanes>(layout.parts)) {}

  /// Joins a scalar into an operation, or a row into a Vector.
  template <class Value>
  METAMR_INLINE void emit(const Value& value) {
    static_assert(!detail::is_several<Reduce>, "choose one of several reduces: team.emit(metamr::part<I>, value)");
    emit(Part<0>{}, value);
  }

  /// Joins a row into one key of a Keyed reduce, or a scalar if its width is 1. A key out of range is an error.
  template <std::integral Key, class Value>
  METAMR_INLINE void emit(Key key, const Value& value) {
    static_assert(!detail::is_several<Reduce>, "choose one of several reduces: team.emit(metamr::part<I>, key, value)");
    emit(Part<0>{}, key, value);
  }

  template <std::size_t I, class Value>
  METAMR_INLINE void emit(Part<I> i, const Value& value) {
    using Kind = typename Tables::template PartType<I>;
    static_assert(!detail::is_keyed<Kind>, "a Keyed reduce needs a key: team.emit(key, value)");
    static_assert(Operation<Kind> != RowExpression<Value>,
                  "emit a row into a Vector reduce, and a scalar into an operation such as Sum");
    detail::check_fractions<Value, typename Kind::value_type>();
    const auto& op = detail::operation_of(layout_.parts[i]);
    if constexpr (Operation<Kind> == RowExpression<Value>) {
      return;
    } else if constexpr (Operation<Kind>) {
      held_[i] = op(held_[i], static_cast<typename Kind::value_type>(value));
    } else if (fits(value, layout_.parts[i].width)) {
      if constexpr (Lanes::holds_rows) {
        this->lanes().combine_held(op, held_[i], value);
      } else {
        put(i, 0, value);
      }
    }
  }

  template <std::size_t I, std::integral Key, class Value>
  METAMR_INLINE void emit(Part<I> i, Key key, const Value& value) {
    using Kind = typename Tables::template PartType<I>;
    static_assert(detail::is_keyed<Kind>, "only a Keyed reduce takes a key");
    detail::check_fractions<Value, typename Kind::value_type>();
    const Kind& reduce = layout_.parts[i];
    const auto row = static_cast<Index>(key);
    if (!this->check(row >= 0 && row < reduce.keys, detail::Fault::key_out_of_range)) return;
    if constexpr (RowExpression<Value>) {
      if (fits(value, reduce.width)) put(i, row, value);
    } else if (this->check(reduce.width == 1, detail::Fault::wrong_width)) {
      put(i, row, value);
    }
  }

  template <std::size_t I, detail::UnwrappedArray<typename Tables::template Cell<I>> Value>
  METAMR_INLINE void emit(Part<I> /*part*/, const Value& /*value*/) {
    detail::refuse_array<Value>();
  }

  template <std::size_t I, std::integral Key, detail::UnwrappedArray<typename Tables::template Cell<I>> Value>
  METAMR_INLINE void emit(Part<I> /*part*/, Key /*key*/, const Value& /*value*/) {
    detail::refuse_array<Value>();
  }

 private:
  friend detail::TeamAccess;

  METAMR_INLINE void flush() {
    detail::for_each_part<Tables::count>([&](auto i) { flush(i); });
  }

  template <std::size_t I, class Value>
  METAMR_INLINE void put(Part<I> i, Index key, const Value& value) {
    if constexpr (logs) {
      log_->put(this->lanes(), layout_, table_, i, key, value);
    } else {
      const auto& op = detail::operation_of(layout_.parts[i]);
      const auto cells = layout_.matrix(table_, i)[key];
      if constexpr (RowExpression<Value>) {
        this->lanes().combine(op, cells, value);
      } else if (this->lanes().leads()) {
        cells[0] = op(cells[0], static_cast<typename Tables::template Cell<I>>(value));
      }
    }
  }

  template <std::size_t I>
  METAMR_INLINE void flush(Part<I> i) {
    using Kind = typename Tables::template PartType<I>;
    if constexpr (Operation<Kind> && logs) {
      put(i, 0, held_[i]);
    } else if constexpr (Operation<Kind>) {
      if (this->lanes().leads()) *layout_.cells(table_, i) = held_[i];
    } else if constexpr (detail::is_vector<Kind> && Lanes::holds_rows) {
      this->lanes().store(layout_.matrix(table_, i)[0], held_[i]);
    }
  }

  template <class Row>
  METAMR_INLINE bool fits(const Row& row, Index width) {
    return this->check(row.has_length(width), detail::Fault::wrong_width);
  }

  const Tables& layout_;
  std::byte* table_;
  Log* log_;
  decltype(detail::held_identities<Lanes>(std::declval<typename Tables::Parts>())) held_;
};

}  // namespace metamr
