#pragma once
#ifdef __CUDACC__  // never a system header: see config.hpp
# 4 __FILE__
#endif

#include <cmath>
#include <type_traits>

#include "metamr/core/config.hpp"
#include "metamr/core/view.hpp"

// Whole-row arithmetic. An expression computes nothing until a team sums, emits or assigns it,
// and then each lane computes only its own columns.

namespace metamr {

template <class E>
concept RowExpression = std::remove_cvref_t<E>::is_row_expression;

/// A few values that stay in registers.
template <class T, int N>
struct Pack {
  T values[N];  // NOLINT(modernize-avoid-c-arrays): device code cannot use std::array

  METAMR_INLINE T& operator[](Index i) { return values[i]; }
  METAMR_INLINE const T& operator[](Index i) const { return values[i]; }
};

namespace detail {

template <class T>
struct Repeated {
  using value_type = T;
  static constexpr bool spans_record = false;

  T value;

  METAMR_INLINE bool has_length(Index /*length*/) const { return true; }
  METAMR_INLINE Repeated copy() const { return {value}; }
  METAMR_INLINE T operator[](Index /*column*/) const { return value; }

  template <class Lane>
  METAMR_INLINE Repeated share(const Lane& /*lane*/) const {
    return *this;
  }
};

/// `copy()` goes member by member. GCC sends a whole-struct copy through the stack, at a stall for each record.
template <class T>
METAMR_INLINE auto operand(const T& value) {
  if constexpr (RowExpression<T>) {
    return value.copy();
  } else {
    return Repeated<T>{value};
  }
}

template <class Function, class A>
struct Unary {
  using value_type = std::remove_cvref_t<std::invoke_result_t<const Function&, typename A::value_type>>;
  static constexpr bool is_row_expression = true;
  static constexpr bool spans_record = A::spans_record;

  Function function;
  A a;

  METAMR_INLINE Index size() const { return a.size(); }
  METAMR_INLINE bool has_length(Index length) const { return a.has_length(length); }
  METAMR_INLINE Unary copy() const { return {function, a.copy()}; }
  METAMR_INLINE value_type operator[](Index column) const { return function(a[column]); }

  template <class Lane>
  METAMR_INLINE auto share(const Lane& lane) const {
    const auto operand = a.share(lane);
    Pack<value_type, Lane::columns> result;
    METAMR_UNROLL
    for (int i = 0; i < Lane::columns; ++i) result[i] = function(operand[i]);
    return result;
  }
};

/// True of an operand that has no length of its own, such as a scalar.
template <class Operand>
inline constexpr bool takes_any_length = !RowExpression<Operand>;

template <class Function, class A>
inline constexpr bool takes_any_length<Unary<Function, A>> = takes_any_length<A>;

template <class Function, class A, class B>
struct Binary {
  using value_type =
      std::remove_cvref_t<std::invoke_result_t<const Function&, typename A::value_type, typename B::value_type>>;
  static constexpr bool is_row_expression = true;
  static constexpr bool spans_record = A::spans_record || B::spans_record;

  Function function;
  A a;
  B b;

  METAMR_INLINE Index size() const {
    if constexpr (!takes_any_length<A> && (A::spans_record || !B::spans_record)) {
      return a.size();
    } else {
      return b.size();
    }
  }

  /// Whether every operand has this length.
  METAMR_INLINE bool has_length(Index length) const { return a.has_length(length) && b.has_length(length); }
  METAMR_INLINE Binary copy() const { return {function, a.copy(), b.copy()}; }
  METAMR_INLINE value_type operator[](Index column) const { return function(a[column], b[column]); }

  template <class Lane>
  METAMR_INLINE auto share(const Lane& lane) const {
    const auto left = a.share(lane);
    const auto right = b.share(lane);
    Pack<value_type, Lane::columns> result;
    METAMR_UNROLL
    for (int i = 0; i < Lane::columns; ++i) result[i] = function(left[i], right[i]);
    return result;
  }
};

template <class Function, class A, class B>
inline constexpr bool takes_any_length<Binary<Function, A, B>> = (takes_any_length<A> && takes_any_length<B>);

/// Where a function without METAMR_HD is passed by name, nvcc says nothing, passes null, and would drop the kernel's
/// work.
template <class Function>
METAMR_INLINE void trap_if_unmarked([[maybe_unused]] const Function& function) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_pointer_v<Function>) {
    if (function == nullptr) __trap();
  }
#endif
}

template <class A, class B>
concept RowOperands = (RowExpression<A> && (RowExpression<B> || std::is_arithmetic_v<B>)) ||
                      (std::is_arithmetic_v<A> && RowExpression<B>);

}  // namespace detail

/// Any function of each element. It must be free of side effects: a GPU also calls it on zeros beyond the row's end.
template <class Function, RowExpression A>
METAMR_INLINE auto each(Function function, const A& a) {
  detail::trap_if_unmarked(function);
  return detail::Unary<Function, A>{function, a.copy()};
}

/// Any function of each pair of elements. One operand may be a scalar.
template <class Function, class A, class B>
requires detail::RowOperands<A, B> METAMR_INLINE auto each(Function function, const A& a, const B& b) {
  detail::trap_if_unmarked(function);
  using Expression = detail::Binary<Function, decltype(detail::operand(a)), decltype(detail::operand(b))>;
  return Expression{function, detail::operand(a), detail::operand(b)};
}

#define METAMR_ROW_FUNCTION(name, Functor, result) \
  namespace detail {                               \
  struct Functor {                                 \
    template <class T>                             \
    METAMR_INLINE auto operator()(T a) const {     \
      return result;                               \
    }                                              \
  };                                               \
  }                                                \
  template <RowExpression A>                       \
  METAMR_INLINE auto name(const A& a) {            \
    return each(detail::Functor{}, a);             \
  }

#define METAMR_ROW_OPERATION(name, Functor, result)                                    \
  namespace detail {                                                                   \
  struct Functor {                                                                     \
    template <class T, class U>                                                        \
    METAMR_INLINE auto operator()(T a, U b) const {                                    \
      return result;                                                                   \
    }                                                                                  \
  };                                                                                   \
  }                                                                                    \
  template <class A, class B>                                                          \
  requires detail::RowOperands<A, B> METAMR_INLINE auto name(const A& a, const B& b) { \
    return each(detail::Functor{}, a, b);                                              \
  }

METAMR_ROW_FUNCTION(operator-, Negate, -a)
METAMR_ROW_FUNCTION(square, Square, (a * a))
METAMR_ROW_FUNCTION(abs, Absolute, a < T{} ? -a : a)
METAMR_ROW_FUNCTION(sqrt, SquareRoot, std::sqrt(a))
METAMR_ROW_FUNCTION(exp, Exponential, std::exp(a))
METAMR_ROW_FUNCTION(log, Logarithm, std::log(a))
METAMR_ROW_OPERATION(operator+, Add, a + b)
METAMR_ROW_OPERATION(operator-, Subtract, a - b)
METAMR_ROW_OPERATION(operator*, Multiply, (a * b))
METAMR_ROW_OPERATION(operator/, Divide, a / b)
METAMR_ROW_OPERATION(min, Lesser, b < a ? b : a)
METAMR_ROW_OPERATION(max, Greater, a < b ? b : a)

#undef METAMR_ROW_FUNCTION
#undef METAMR_ROW_OPERATION

namespace detail {

template <class To>
struct Convert {
  template <class T>
  METAMR_INLINE To operator()(T a) const {
    return static_cast<To>(a);
  }
};

}  // namespace detail

template <class To, RowExpression A>
METAMR_INLINE auto cast(const A& a) {
  return each(detail::Convert<To>{}, a);
}

}  // namespace metamr
