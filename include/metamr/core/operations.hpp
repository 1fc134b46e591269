#pragma once
#ifdef __CUDACC__  // never a system header: see config.hpp
# 4 __FILE__
#endif

#include <concepts>
#include <limits>
#include <type_traits>

#include "metamr/core/config.hpp"

namespace metamr {

/// What a reduce promises beyond being associative.
struct Traits {
  bool commutes = false;  ///< otherwise records are joined in the order of their indices
  bool additive = false;  ///< it is a plain sum, so parts can be subtracted and scaled
};

/// An associative operation on plain values, with an identity. Alone, it is a reduce to one value.
template <class Op>
concept Operation = requires(const Op& op, const typename Op::value_type& value) {
  requires std::is_trivially_copyable_v<typename Op::value_type>;
  { Op::traits } -> std::convertible_to<Traits>;
  { op.identity() } -> std::convertible_to<typename Op::value_type>;
  { op(value, value) } -> std::convertible_to<typename Op::value_type>;
};

namespace detail {

template <class T>
inline constexpr T highest = std::numeric_limits<T>::has_infinity ? std::numeric_limits<T>::infinity()
                                                                  : std::numeric_limits<T>::max();

template <class T>
inline constexpr T lowest = std::numeric_limits<T>::has_infinity ? -std::numeric_limits<T>::infinity()
                                                                 : std::numeric_limits<T>::lowest();

template <class T>
METAMR_INLINE bool is_nan(T value) {
  return value != value;  // NOLINT(misc-redundant-expression): serves integers and device code too
}

template <class T>
METAMR_INLINE bool is_finite(T value) {
  return lowest<T> < value && value < highest<T>;
}

}  // namespace detail

template <class T>
struct Sum {
  using value_type = T;
  static constexpr Traits traits{.commutes = true, .additive = true};

  METAMR_INLINE T identity() const { return T{}; }
  METAMR_INLINE T operator()(T a, T b) const { return a + b; }
};

/// A NaN among the values makes the result NaN.
template <class T>
struct Min {
  using value_type = T;
  static constexpr Traits traits{.commutes = true};

  METAMR_INLINE T identity() const { return detail::highest<T>; }
  METAMR_INLINE T operator()(T a, T b) const { return b < a || detail::is_nan(b) ? b : a; }
};

/// A NaN among the values makes the result NaN.
template <class T>
struct Max {
  using value_type = T;
  static constexpr Traits traits{.commutes = true};

  METAMR_INLINE T identity() const { return detail::lowest<T>; }
  METAMR_INLINE T operator()(T a, T b) const { return a < b || detail::is_nan(b) ? b : a; }
};

/// A value and where it came from. The index is -1 if there were no values.
template <class T>
struct Indexed {
  T value;
  Index index;
};

template <class T>
Indexed(T, Index) -> Indexed<T>;

namespace detail {

template <class Extreme>
struct ArgExtreme {
  using value_type = Indexed<typename Extreme::value_type>;
  static constexpr Traits traits{.commutes = true};

  METAMR_INLINE value_type identity() const { return {Extreme{}.identity(), -1}; }

  METAMR_INLINE value_type operator()(const value_type& a, const value_type& b) const {
    if (a.index < 0 || b.index < 0) return a.index < 0 ? b : a;
    const auto best = Extreme{}(a.value, b.value);
    const bool a_is_best = a.value == best || is_nan(a.value);
    const bool b_is_best = b.value == best || is_nan(b.value);
    return a_is_best && (!b_is_best || a.index < b.index) ? a : b;
  }
};

}  // namespace detail

/// The least value with its index, which must not be negative. Ties go to the lowest index; a NaN wins.
template <class T>
struct ArgMin : detail::ArgExtreme<Min<T>> {};

/// The greatest value with its index, by the rules of ArgMin.
template <class T>
struct ArgMax : detail::ArgExtreme<Max<T>> {};

}  // namespace metamr
