#pragma once
#ifdef __CUDACC__  // never a system header: see config.hpp
# 4 __FILE__
#endif

#include <concepts>
#include <cstddef>
#include <type_traits>

#include "metamr/core/map.hpp"
#include "metamr/core/team.hpp"
#include "metamr/job/score_row.hpp"
#include "metamr/job/weighted_totals.hpp"

namespace metamr {
namespace detail {

/// What a record emitted, if not one weight under a key from 0 on.
inline constexpr int all_weights = -1;
inline constexpr int no_weights = -2;

/// The index of each element that equals `wanted` or is NaN, and the last index in place of the others.
template <class Row>
struct IndexIfEqual {
  using value_type = int;

  Row row;
  typename Row::value_type wanted;

  METAMR_INLINE Index size() const { return row.size(); }
  METAMR_INLINE int operator[](Index i) const { return choose(row[i], static_cast<int>(i)); }

  METAMR_INLINE int choose(typename Row::value_type value, int i) const {
    return static_cast<int>(value == wanted) + static_cast<int>(is_nan(value)) != 0 ? i : static_cast<int>(size()) - 1;
  }
};

struct MatrixTeamAccess;

}  // namespace detail

/// The team of a matrix map. All of Team's calls apply to its scores, and to any other row.
/// S is the type of the scores and weights.
template <class Lanes, class S, class Reduce>
class MatrixTeam : public MapTeam<Lanes, Reduce> {
  using Side = MapTeam<Lanes, Reduce>;
  static constexpr bool weighs = detail::takes_weights<Reduce>;

 public:
  /// `layout` and `table` are those of the side totals.
  METAMR_INLINE MatrixTeam(const Lanes& lanes, const detail::Layout<Reduce>& layout, std::byte* table,
                           Index state_bytes)
      : Side(lanes, layout, table), state_bytes_(state_bytes) {}

  /// Adds a row of k to this record's weights. If the reduce has no weighted totals, it is as in a team map.
  template <class Value>
  METAMR_INLINE void emit(const Value& value) {
    static_assert(!weighs || RowExpression<Value>,
                  "emit a row of k weights, a key and a weight, or a side total: team.emit(metamr::part<I>, value)");
    if constexpr (!weighs) {
      Side::emit(value);
    } else if constexpr (RowExpression<Value>) {
      const bool needs_class = detail::any_operand<OneHot>(value, [](const OneHot& hot) { return hot.is_target; });
      if (!this->check(!needs_class || has_one_target_, detail::Fault::no_class_number)) return;
      if (!this->check(value.has_length(weights_.size()), detail::Fault::wrong_weights)) return;
      if (key_ == detail::no_weights) {
        key_ = detail::all_weights;
        this->lanes().assign(weights_, value);
      } else {
        assign(weights(), weights_ + value);
      }
    }
  }

  template <detail::UnwrappedArray<S> Value>
  METAMR_INLINE void emit(const Value& /*value*/) requires weighs {
    detail::refuse_array<Value>();
  }

  /// Adds to one of this record's weights. Totals skip the zeros of records that emit no more than that.
  template <std::integral Key, class Value>
  METAMR_INLINE void emit(Key key, const Value& value) {
    static_assert(!weighs || std::is_arithmetic_v<Value>, "a key takes one weight, by which the library multiplies x");
    if constexpr (!weighs) {
      Side::emit(key, value);
    } else if constexpr (std::is_arithmetic_v<Value>) {
      const auto j = static_cast<Index>(key);
      if (!this->check(j >= 0 && j < weights_.size(), detail::Fault::key_out_of_range)) return;
      if (key_ == detail::no_weights) {
        key_ = static_cast<int>(j);
        weight_ = static_cast<S>(value);
      } else {
        const View<S> cells = weights();
        this->once([&] { cells[j] += static_cast<S>(value); });
      }
    }
  }

  /// Joins a value, or a key and a value, into a side total, as in a team map.
  template <std::size_t I, class... Arguments>
  METAMR_INLINE void emit(Part<I> i, const Arguments&... arguments) {
    constexpr auto weighted = detail::weighted_in<typename detail::Layout<Reduce>::template PartType<I>>;
    static_assert(weighted == detail::Weighted::nothing, "the library fills this part from team.emit(weights)");
    Side::emit(i, arguments...);
  }

  /// This record's weights so far, which start as zeros. The functor may read them, assign them, and change single
  /// ones inside `once`. What they hold when it returns is emitted.
  METAMR_INLINE View<S> weights() {
    spell_out_weights();
    key_ = detail::all_weights;
    this->lanes().sync();
    return weights_;
  }

  /// The record's values in a PerRecord that has k of the rows' type for each. `assign` writes them.
  template <class T, class Features>
  METAMR_INLINE View<T> state(const Row<T, Features>& row) const {
    T* const values = row.template state<T>();
    if (state_bytes_ == weights_.size() * Index{sizeof(T)} || state_bytes_ == 0) return {values, weights_.size()};
    return {reinterpret_cast<T*>(row.guard_.refuse(detail::Fault::state_of_another_width)), weights_.size()};
  }

  /// The index of a row's least element: of equal ones the first. A NaN wins.
  template <RowExpression Values>
  METAMR_INLINE Index argmin(const Values& row) {
    return index_of(row, this->min(row));
  }

  template <RowExpression Values>
  METAMR_INLINE Index argmax(const Values& row) {
    return index_of(row, this->max(row));
  }

  template <class T, class Values>
  METAMR_INLINE void assign(View<T> to, const Values& row) {
    const auto reads_it = [&](const auto& product) {
      return static_cast<const void*>(product.row.data()) == to.data();
    };
    const bool is_overwritten = detail::any_operand<detail::ReadsAcross>(row, reads_it);
    if (this->check(!is_overwritten, detail::Fault::overwritten_operand)) Side::assign(to, row);
  }

 private:
  friend detail::MatrixTeamAccess;

  template <class Values>
  METAMR_INLINE Index index_of(const Values& row, typename Values::value_type wanted) {
    if (row.size() == 0 || !row.has_length(row.size())) return 0;
    return this->lanes().fold(Min<int>{}, detail::IndexIfEqual<Values>{row.copy(), wanted});
  }

  METAMR_INLINE void spell_out_weights() {
    if (key_ != detail::all_weights) this->lanes().assign(weights_, each(Place{weight_}, OneHot{key_}));
  }

  /// Unlike a product, it keeps the zeros whatever the weight.
  struct Place {
    S weight;

    METAMR_INLINE S operator()(float hot) const { return hot != 0 ? weight : S{}; }
  };

  View<S> weights_;
  int key_ = detail::no_weights;
  S weight_ = 0;
  bool has_one_target_ = false;
  Index state_bytes_;
};

namespace detail {

/// How an executor works a MatrixTeam.
struct MatrixTeamAccess {
  /// Runs the functor on one record, and returns the key of its only weight, `all_weights` or `no_weights`.
  /// Unless `SpellsOut`, it writes no zeros around an only weight, or in place of none.
  template <bool SpellsOut, class AnyTeam, class Map, class State, class Record, class S>
  static METAMR_INLINE int weigh(AnyTeam& team, const Map& map, [[maybe_unused]] const State& state,
                                 const Record& record, const ScoreRow<S>& scores, View<S> weights) {
    team.weights_ = weights;
    team.key_ = no_weights;
    team.has_one_target_ = record.targets.size() == 1;
    if constexpr (takes<Map, NoState, AnyTeam&, const Record&, const ScoreRow<S>&>) {
      map(team, record, scores);
    } else {
      map(team, record, scores, state);
    }
    if constexpr (AnyTeam::weighs && SpellsOut) {
      team.spell_out_weights();
    } else if constexpr (AnyTeam::weighs) {
      if (team.key_ >= 0) weights[team.key_] = team.weight_;
    }
    return team.key_;
  }
};

}  // namespace detail
}  // namespace metamr
