#pragma once

#include "metamr/core/config.hpp"

namespace metamr::nmf {

/// The row expression whose element i is `element(i)`.
template <class Value, class Function>
struct Tabulated {
  using value_type = Value;
  static constexpr bool is_row_expression = true;
  static constexpr bool spans_record = false;

  Index length;
  const Function& element;

  METAMR_INLINE Index size() const { return length; }
  METAMR_INLINE bool has_length(Index other) const { return other == length; }
  METAMR_INLINE Tabulated copy() const { return {length, element}; }
  METAMR_INLINE Value operator[](Index i) const { return element(i); }
};

/// It refers to the function, which must be free of side effects.
template <class Value, class Function>
METAMR_INLINE Tabulated<Value, Function> tabulate(Index length, const Function& element) {
  return {length, element};
}

}  // namespace metamr::nmf
