#pragma once

#include <concepts>
#include <cstddef>

#include "metamr/core/map.hpp"
#include "metamr/core/sparse.hpp"
#include "metamr/core/team.hpp"
#include "metamr/detail/job/layout.hpp"
#include "metamr/detail/job/mistake.hpp"

namespace metamr::detail {

/// The team of a map on sparse rows: a level's MapTeam, with the emits that the level's `Scatter` takes over.
/// That gives `layout`, `stored(team, part, key, row)` and `dense(team, part, key, row or scalar)`.
template <class Inner, class Scatter>
class SparseTeam {
  using Tables = decltype(Scatter::layout);

 public:
  METAMR_INLINE SparseTeam(Inner& team, const Scatter& scatter, const ColumnIndex* pattern)
      : team_(team), scatter_(scatter), pattern_(pattern) {}

  METAMR_INLINE auto reduce(const auto& op, const auto& row) { return team_.reduce(op, row); }
  METAMR_INLINE auto sum(const auto& row) { return team_.sum(row); }
  METAMR_INLINE auto min(const auto& row) { return team_.min(row); }
  METAMR_INLINE auto max(const auto& row) { return team_.max(row); }
  METAMR_INLINE void once(const auto& effect) { team_.once(effect); }

  template <class T, class Row>
  METAMR_INLINE void assign(View<T> to, const Row& row) {
    team_.assign(to, row);
  }

  template <class Value>
  METAMR_INLINE void emit(const Value& value) {
    static_assert(Tables::count == 1, "choose one of several reduces: team.emit(metamr::part<I>, value)");
    emit(Part<0>{}, value);
  }

  template <std::integral Key, class Value>
  METAMR_INLINE void emit(Key key, const Value& value) {
    static_assert(Tables::count == 1, "choose one of several reduces: team.emit(metamr::part<I>, key, value)");
    emit(Part<0>{}, key, value);
  }

  template <std::size_t I, class Value>
  METAMR_INLINE void emit(Part<I> i, const Value& value) {
    using Kind = typename Tables::template PartType<I>;
    static_assert(!is_keyed<Kind>, "a Keyed reduce needs a key: team.emit(key, value)");
    static_assert(Operation<Kind> != (RowExpression<Value> || SparseExpression<Value>),
                  "emit a row into a Vector reduce, and a scalar into an operation such as Sum");
    if constexpr (Operation<Kind>) {
      team_.emit(i, value);
    } else {
      put(i, 0, value);
    }
  }

  template <std::size_t I, std::integral Key, class Value>
  METAMR_INLINE void emit(Part<I> i, Key key, const Value& value) {
    static_assert(is_keyed<typename Tables::template PartType<I>>, "only a Keyed reduce takes a key");
    const auto row = static_cast<Index>(key);
    if (TeamAccess::check(team_, row >= 0 && row < scatter_.layout.parts[i].keys, Fault::key_out_of_range))
      put(i, row, value);
  }

  template <std::size_t I, UnwrappedArray<typename Tables::template Cell<I>> Value>
  METAMR_INLINE void emit(Part<I> /*part*/, const Value& /*value*/) {
    refuse_array<Value>();
  }

  template <std::size_t I, std::integral Key, UnwrappedArray<typename Tables::template Cell<I>> Value>
  METAMR_INLINE void emit(Part<I> /*part*/, Key /*key*/, const Value& /*value*/) {
    refuse_array<Value>();
  }

 private:
  template <std::size_t I, class Value>
  METAMR_INLINE void put(Part<I> i, Index key, const Value& value) {
    check_fractions<Value, typename Tables::template Cell<I>>();
    const Index width = scatter_.layout.parts[i].width;
    if constexpr (SparseExpression<Value>) {
      static_assert(Tables::template PartType<I>::traits.additive,
                    "a sparse row can be emitted only into a sum, to which its zeros add nothing");
      if (TeamAccess::check(team_, value.width == width, Fault::wrong_width) &&
          TeamAccess::check(team_, value.values.has_length(value.stored()), Fault::unequal_lengths) &&
          TeamAccess::check(team_, value.indices == pattern_, Fault::foreign_pattern)) {
        scatter_.stored(team_, i, key, value);
      }
    } else if constexpr (RowExpression<Value>) {
      if (TeamAccess::check(team_, value.has_length(width), Fault::wrong_width) &&
          TeamAccess::check(team_, width <= widest_dense_emit, Fault::dense_emit)) {
        scatter_.dense(team_, i, key, value);
      }
    } else if (TeamAccess::check(team_, width == 1, Fault::wrong_width)) {
      scatter_.dense(team_, i, key, value);
    }
  }

  Inner& team_;
  const Scatter& scatter_;
  const ColumnIndex* pattern_;
};

/// Runs a user's team map with a SparseTeam.
template <class Map, class Scatter>
struct OnSparseRows {
  Map map;
  Scatter scatter;

  template <class Team, class Record, class State = NoState>
  METAMR_INLINE void operator()(Team& team, const Record& record, const State& state = {}) const {
    SparseTeam<Team, Scatter> sparse{team, scatter, record.x.indices};
    call_map(map, state, sparse, record);
  }
};

}  // namespace metamr::detail
