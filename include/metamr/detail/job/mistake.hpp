#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "metamr/core/config.hpp"
#include "metamr/core/expression.hpp"

// Mistakes in a user's functors. Each is reported by calling a deleted function, as that error names the types where a
// static_assert cannot. Compilers quote the line of the call, so its comment is part of the message.

namespace metamr::detail {

template <class Functor>
void call_operator_must_be_const() = delete;
template <class Functor, class State>
void state_has_the_wrong_type() = delete;
template <class Map>
void map_needs_a_state() = delete;
template <class Map, class State>
void map_takes_no_state() = delete;
template <class Map, class State>
void state_must_be_plain_bytes() = delete;
template <class Map, class Given, class State>
void map_fits_no_form() = delete;
template <class Map, class Given>
void matrix_map_needs_rows() = delete;
template <class Map, class State>
void state_must_start_with_a_matrix() = delete;
template <class Map, class State>
void model_must_be_double_or_as_the_rows() = delete;
template <class Map, class Reduce>
void reduce_must_commute() = delete;
template <class Reduce>
void reduce_has_a_weighted_total_twice() = delete;
template <class Map>
void gpu_cannot_call_a_function_pointer() = delete;
template <class Map>
void value_map_must_return_a_value() = delete;
template <class Map>
void map_must_emit_and_return_nothing() = delete;
template <class Map, class Value>
void map_gives_fractions_to_an_integer_reduce() = delete;
template <class Value, class Cell>
void integer_reduce_would_drop_fractions() = delete;
template <class Array>
void array_must_be_wrapped_in_a_view() = delete;
template <class Map>
void value_map_cannot_return_an_array() = delete;
template <class Update, class State>
void update_fits_no_form() = delete;
template <class State>
void loop_state_must_be_a_buffer() = delete;

enum class Mistake : std::uint8_t {
  none,
  not_const,
  state_type,
  state_missing,
  state_unwanted,
  state_owns_memory,
  no_form,
  needs_rows,
  needs_matrix,
  model_type,
  needs_commuting,
  total_twice,
  function_pointer,
  returns_nothing,
  returns_something,
  fractions,
  returns_array
};

/// Converts to whatever a functor takes as its state.
struct AnyState {
  template <class T>
  METAMR_HD operator T&() const;
};

/// The type of a row's elements, or of a scalar.
template <class Value>
struct ElementOf : std::type_identity<Value> {};

template <class Value>
requires Value::is_row_expression ||
    Value::is_sparse_expression struct ElementOf<Value> : std::type_identity<typename Value::value_type> {
};

/// Whether converting a scalar, or a row's elements, to `Cell` would cut off a fraction.
template <class Value, class Cell>
concept DropsFractions = std::is_integral_v<Cell> && requires(const typename ElementOf<Value>::type& element) {
  { +element } -> std::floating_point;
};

template <class Value, class Cell>
METAMR_INLINE void check_element() {
  if constexpr (DropsFractions<Value, Cell>) {
    integer_reduce_would_drop_fractions<Value, Cell>();  // Reduce into float or double, or cast the value yourself.
  }
}

/// For what is joined into cells. It reports once for all teams and expressions with the same elements.
template <class Value, class Cell>
METAMR_INLINE void check_fractions() {
  check_element<std::remove_cv_t<typename ElementOf<Value>::type>, Cell>();
}

template <class Value>
concept IsArray = std::is_array_v<Value> || requires(const Value& value) {
  value.data();
  value.size();
};

/// A C array or a standard container, which is no row expression, for cells that are not such arrays themselves.
template <class Value, class Cell>
concept UnwrappedArray = IsArray<Value> && !RowExpression<Value> && !std::is_constructible_v<Cell, const Value&>;

template <class Array>
METAMR_INLINE void refuse_array() {
  array_must_be_wrapped_in_a_view<Array>();  // Emit metamr::View<const T>{pointer, size}.
}

}  // namespace metamr::detail
