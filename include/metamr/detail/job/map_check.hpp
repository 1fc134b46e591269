#pragma once

#include <algorithm>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "metamr/core/map.hpp"
#include "metamr/core/team.hpp"
#include "metamr/detail/job/matrix_problem.hpp"
#include "metamr/detail/job/mistake.hpp"
#include "metamr/detail/job/sparse_team.hpp"
#include "metamr/job/matrix_team.hpp"

// Finds a map's mistakes before any executor is instantiated for it, so that each draws one short error.

namespace metamr::detail {

/// The lanes of a team that is only named, to ask whether a functor would take one.
struct TrialLanes {
  static constexpr bool holds_rows = false;

  METAMR_INLINE bool leads() const { return true; }
  METAMR_INLINE void sync() const {}
  METAMR_INLINE auto fold(const auto& op, const auto& /*row*/) const { return op.identity(); }
  METAMR_INLINE void combine(const auto&... /*arguments*/) const {}
  METAMR_INLINE void assign(const auto&... /*arguments*/) const {}
};

template <class Reduce>
struct TrialScatter {
  Layout<Reduce> layout;

  METAMR_INLINE void stored(const auto&... /*arguments*/) const {}
  METAMR_INLINE void dense(const auto&... /*arguments*/) const {}
};

template <class Records, class Reduce>
using TrialTeam =
    std::conditional_t<is_sparse_rows<Records>, SparseTeam<MapTeam<TrialLanes, Reduce>, TrialScatter<Reduce>>,
                       MapTeam<TrialLanes, Reduce>>;

/// A way to call a map: with these arguments, and then the state if there is one.
template <class... Arguments>
struct Form {
  template <class Map, class State>
  static constexpr bool fits = takes<Map, State, Arguments...>;

  template <class Map, class State>
  using Returned =
      typename std::conditional_t<std::is_same_v<State, NoState>, std::invoke_result<const Map&, Arguments...>,
                                  std::invoke_result<const Map&, Arguments..., const State&>>::type;
};

/// Braces forbid narrowing, and only an integer takes a bool in them.
template <class Map, class State, class... Arguments>
concept TakesInBraces = requires(const Map& map, const State& state, Arguments... arguments) {
  map(arguments..., {state});
};

template <class Map, class State, class... Arguments>
constexpr bool truncates_state(Form<Arguments...> /*form*/) {
  if constexpr (std::is_floating_point_v<State>) {
    return TakesInBraces<Map, bool, Arguments...> && !TakesInBraces<Map, State, Arguments...>;
  } else {
    return false;
  }
}

/// Why a map fits none of these forms. As a reference, it can be called without being const.
template <class Map, class State, class... Forms>
constexpr Mistake why_no_form() {
  if constexpr ((Forms::template fits<Map&, State> || ...)) {
    return Mistake::not_const;
  } else if constexpr ((Forms::template fits<Map&, AnyState> || ...)) {
    return std::is_same_v<State, NoState> ? Mistake::state_missing : Mistake::state_type;
  } else {
    return (Forms::template fits<Map&, NoState> || ...) ? Mistake::state_unwanted : Mistake::no_form;
  }
}

/// For a team, pairs or tile map, whose returned value would be lost.
template <class Map, class State, class Emitting>
constexpr Mistake mistake_in_emitter() {
  if constexpr (!Emitting::template fits<Map, State>) {
    return why_no_form<Map, State, Emitting>();
  } else if constexpr (!std::is_void_v<typename Emitting::template Returned<Map, State>>) {
    return Mistake::returns_something;
  } else {
    return truncates_state<Map, State>(Emitting{}) ? Mistake::state_type : Mistake::none;
  }
}

/// For what a value map returns.
template <class Value, class Cell>
inline constexpr Mistake mistake_in_value = DropsFractions<Value, Cell>   ? Mistake::fractions
                                            : UnwrappedArray<Value, Cell> ? Mistake::returns_array
                                                                          : Mistake::none;

template <class Value, class Cell>
inline constexpr Mistake mistake_in_value<KeyValue<Value>, Cell> = mistake_in_value<Value, Cell>;

template <class... Values, class... Cells>
requires(sizeof...(Values) == sizeof...(Cells)) inline constexpr Mistake
    mistake_in_value<Tuple<Values...>, Tuple<Cells...>> = std::max({Mistake::none, mistake_in_value<Values, Cells>...});

template <class Reduce>
struct CellsOf : std::type_identity<typename Reduce::value_type> {};

template <class... Reduces>
struct CellsOf<Several<Reduces...>> : std::type_identity<Tuple<typename Reduces::value_type...>> {};

/// For a value map or a team map.
template <class Map, class Reduce, class Records, class State>
constexpr Mistake mistake_in_map() {
  using ValueForm = Form<const RecordOf<Records>&>;
  using TeamForm = Form<TrialTeam<Records, Reduce>&, const RecordOf<Records>&>;
  if constexpr (!std::is_trivially_copyable_v<State>) {
    return Mistake::state_owns_memory;
  } else if constexpr (ValueForm::template fits<Map, State>) {
    using Value = std::remove_cvref_t<typename ValueForm::template Returned<Map, State>>;
    if (std::is_void_v<Value>) return Mistake::returns_nothing;
    constexpr Mistake in_value = mistake_in_value<Value, typename CellsOf<Reduce>::type>;
    if (in_value != Mistake::none) return in_value;
    return truncates_state<Map, State>(ValueForm{}) ? Mistake::state_type : Mistake::none;
  } else if constexpr (TeamForm::template fits<Map, State>) {
    return mistake_in_emitter<Map, State, TeamForm>();
  } else {
    return why_no_form<Map, State, ValueForm, TeamForm>();
  }
}

template <class S, class T>
inline constexpr bool scores_rows_of = std::is_same_v<S, T> || std::is_same_v<S, double>;

template <class Reduce>
inline constexpr bool repeats_weighted_total =
    count_of<Reduce, Weighted::rows> > 1 || count_of<Reduce, Weighted::squares> > 1 ||
    count_of<Reduce, Weighted::ones> > 1 || count_of<Reduce, Weighted::weights> > 1;

template <class Scores, class Map, class Reduce, class Records, class State>
constexpr Mistake mistake_in_matrix_map() {
  if constexpr (!is_rows<Records> && !is_sparse_rows<Records>) {
    return Mistake::needs_rows;
  } else if constexpr (!std::is_trivially_copyable_v<State>) {
    return Mistake::state_owns_memory;
  } else if constexpr (std::is_void_v<ScoreType<Scores, Records, State>>) {
    return Mistake::needs_matrix;
  } else if constexpr (!scores_rows_of<ScoreType<Scores, Records, State>, typename Records::value_type>) {
    return Mistake::model_type;
  } else if constexpr (!Reduce::traits.commutes) {
    return Mistake::needs_commuting;
  } else if constexpr (repeats_weighted_total<Reduce>) {
    return Mistake::total_twice;
  } else {
    using S = ScoreType<Scores, Records, State>;
    using Weighing = Form<MatrixTeam<TrialLanes, S, Reduce>&, const RecordOf<Records>&, const ScoreRow<S>&>;
    constexpr bool omits_state = Weighing::template fits<Map&, NoState>;
    return mistake_in_emitter<Map, std::conditional_t<omits_state, NoState, State>, Weighing>();
  }
}

/// A compiler traces an error from the first call of `report`, so each entry point makes one to keep that short.
template <Mistake Found, class Map, class Reduce, class Record, class State>
struct MapCheck {
  static constexpr bool passes = Found == Mistake::none;

  static void report() {
    if constexpr (Found == Mistake::not_const) {
      call_operator_must_be_const<Map>();  // Write `operator()(...) const`; a lambda must not be mutable.
    } else if constexpr (Found == Mistake::state_type) {
      state_has_the_wrong_type<Map, State>();  // The map must take this type. A Buffer<T> arrives as View<const T>.
    } else if constexpr (Found == Mistake::state_missing) {
      map_needs_a_state<Map>();  // Run the job with one: job.run(level, data, state).
    } else if constexpr (Found == Mistake::state_unwanted) {
      map_takes_no_state<Map, State>();  // The job is run with a state, so the map must take it last.
    } else if constexpr (Found == Mistake::state_owns_memory) {
      state_must_be_plain_bytes<Map, State>();  // Put arrays in a metamr::Buffer, or pass views of them.
    } else if constexpr (Found == Mistake::function_pointer) {
      gpu_cannot_call_a_function_pointer<Map>();  // Make it a struct with a METAMR_HD call operator.
    } else if constexpr (Found == Mistake::returns_nothing) {
      value_map_must_return_a_value<Map>();  // A team map takes (team, record, state) if the job has a state.
    } else if constexpr (Found == Mistake::returns_something) {
      map_must_emit_and_return_nothing<Map>();  // If it is a value map (record, state), run the job with a state.
    } else if constexpr (Found == Mistake::fractions) {
      map_gives_fractions_to_an_integer_reduce<Map, Reduce>();  // Reduce into float or double, or cast the value.
    } else if constexpr (Found == Mistake::returns_array) {
      value_map_cannot_return_an_array<Map>();  // Make it a team map, and emit metamr::View<const T>{pointer, size}.
    } else if constexpr (Found == Mistake::needs_rows) {
      matrix_map_needs_rows<Map, Record>();  // Run it on a data set, dense or sparse.
    } else if constexpr (Found == Mistake::needs_matrix) {
      state_must_start_with_a_matrix<Map, State>();  // ScaledDistances need two. Or pick a ScoreModel: Dots{function}.
    } else if constexpr (Found == Mistake::model_type) {
      model_must_be_double_or_as_the_rows<Map, State>();  // Make it a MatrixBuffer<double>, or load floats.
    } else if constexpr (Found == Mistake::needs_commuting) {
      reduce_must_commute<Map, Reduce>();  // A matrix map takes its records in no set order.
    } else if constexpr (Found == Mistake::total_twice) {
      reduce_has_a_weighted_total_twice<Reduce>();  // A record has one row of weights, so both would be the same.
    } else if constexpr (Found == Mistake::no_form) {
      map_fits_no_form<Map, Record, State>();  // ([team or out,] record, [scores,] state), or Tiled (tile, state).
    }
  }
};

}  // namespace metamr::detail
