#pragma once

#include <cstdint>
#include <type_traits>

#include "metamr/core/expression.hpp"

// Rows that store only some of their columns, the rest being 0, and the arithmetic that keeps those zeros.

namespace metamr {

using ColumnIndex = std::int32_t;

/// A sparse row, or an expression of one. `values` is a row expression with an element for each of `indices`.
template <class Values>
struct Sparse {
  using value_type = typename Values::value_type;
  static constexpr bool is_sparse_expression = true;

  const ColumnIndex* indices;  ///< ascending
  Values values;
  Index width;

  METAMR_INLINE Index size() const { return width; }
  METAMR_INLINE Index stored() const { return values.size(); }
};

template <class E>
concept SparseExpression = std::remove_cvref_t<E>::is_sparse_expression;

template <class T>
using SparseRow = Sparse<View<const T>>;

/// A matrix in compressed sparse row form that someone else owns.
template <class T>
class SparseMatrixView {
 public:
  using value_type = T;

  /// Row i has the entries from `offsets[i]` to `offsets[i + 1]`.
  struct Parts {
    const Index* offsets = nullptr;
    const ColumnIndex* indices = nullptr;
    const T* values = nullptr;
    Index first_entry = 0;                ///< the offset that `indices[0]` and `values[0]` have
    const Index* host_offsets = nullptr;  ///< the same offsets in host memory; a data set fills this in
  };

  SparseMatrixView() = default;
  METAMR_HD SparseMatrixView(const Parts& parts, Index rows, Index columns)
      : parts_(parts), rows_(rows), columns_(columns) {}

  METAMR_INLINE const Parts& parts() const { return parts_; }
  METAMR_INLINE Index rows() const { return rows_; }
  METAMR_INLINE Index columns() const { return columns_; }

  /// On the host: how many entries the rows store.
  Index stored() const { return rows_ > 0 ? parts_.host_offsets[rows_] - parts_.host_offsets[0] : 0; }

  METAMR_INLINE SparseRow<T> operator[](Index row) const {
    const Index start = parts_.offsets[row] - parts_.first_entry;
    return {parts_.indices + start, {parts_.values + start, parts_.offsets[row + 1] - parts_.offsets[row]}, columns_};
  }

  METAMR_INLINE SparseMatrixView slice(Extent rows) const {
    Parts parts = parts_;
    parts.offsets += rows.first;
    if (parts.host_offsets != nullptr) parts.host_offsets += rows.first;
    return {parts, rows.count, columns_};
  }

 private:
  Parts parts_;
  Index rows_ = 0;
  Index columns_ = 0;
};

namespace detail {

/// The elements of a dense row at a sparse one's columns.
template <class Dense>
struct Picked {
  using value_type = typename Dense::value_type;
  static constexpr bool is_row_expression = true;
  static constexpr bool spans_record = false;

  Dense dense;
  const ColumnIndex* indices;
  Index count;
  Index width;

  METAMR_INLINE Index size() const { return count; }
  METAMR_INLINE bool has_length(Index length) const { return length == count && dense.has_length(width); }
  METAMR_INLINE Picked copy() const { return {dense.copy(), indices, count, width}; }
  METAMR_INLINE value_type operator[](Index i) const { return dense[indices[i]]; }
};

/// A row that lanes stride over in memory, never holding it in registers. `fits` is false after a misuse.
template <class Values>
struct Unheld {
  using value_type = typename Values::value_type;
  static constexpr bool is_row_expression = true;
  static constexpr bool spans_record = false;

  Values values;
  bool fits = true;

  METAMR_INLINE Index size() const { return values.size(); }
  METAMR_INLINE bool has_length(Index length) const { return fits && values.has_length(length); }
  METAMR_INLINE Unheld copy() const { return {values.copy(), fits}; }
  METAMR_INLINE value_type operator[](Index i) const { return values[i]; }
};

/// An operand's values beside those that `pattern` stores.
template <class Values, class Operand>
METAMR_INLINE auto beside(const Sparse<Values>& pattern, const Operand& other) {
  if constexpr (SparseExpression<Operand>) {
    return Unheld<decltype(other.values.copy())>{other.values.copy(), other.indices == pattern.indices};
  } else if constexpr (RowExpression<Operand>) {
    return Picked<decltype(other.copy())>{other.copy(), pattern.indices, pattern.stored(), pattern.width};
  } else {
    return other;
  }
}

template <class Pattern, class Values>
METAMR_INLINE Sparse<Values> with_values(const Pattern& pattern, const Values& values) {
  return {pattern.indices, values.copy(), pattern.width};
}

template <class E>
concept DenseOperand = RowExpression<E> || std::is_arithmetic_v<E>;

}  // namespace detail

/// Any function of each stored element. The other columns stay 0, whatever the function gives for 0.
template <class Function, SparseExpression A>
METAMR_INLINE auto each_stored(Function function, const A& a) {
  return detail::with_values(a, each(function, a.values));
}

/// The same, with a scalar, that column of a dense row, or that of another expression of the same sparse row.
template <class Function, SparseExpression A, class B>
METAMR_INLINE auto each_stored(Function function, const A& a, const B& b) {
  return detail::with_values(a, each(function, a.values, detail::beside(a, b)));
}

METAMR_INLINE auto operator-(const SparseExpression auto& a) { return each_stored(detail::Negate{}, a); }
METAMR_INLINE auto square(const SparseExpression auto& a) { return each_stored(detail::Square{}, a); }
METAMR_INLINE auto abs(const SparseExpression auto& a) { return each_stored(detail::Absolute{}, a); }
METAMR_INLINE auto sqrt(const SparseExpression auto& a) { return each_stored(detail::SquareRoot{}, a); }

template <class To, SparseExpression A>
METAMR_INLINE auto cast(const A& a) {
  return each_stored(detail::Convert<To>{}, a);
}

template <SparseExpression A, class B>
requires detail::DenseOperand<B> || SparseExpression<B> METAMR_INLINE auto operator*(const A& a, const B& b) {
  return each_stored(detail::Multiply{}, a, b);
}

template <detail::DenseOperand A, SparseExpression B>
METAMR_INLINE auto operator*(const A& a, const B& b) {
  return b * a;
}

template <SparseExpression A, detail::DenseOperand B>
METAMR_INLINE auto operator/(const A& a, const B& b) {
  return each_stored(detail::Divide{}, a, b);
}

#define METAMR_SPARSE_SUM(name, Functor)                                                                           \
  template <class A, class B>                                                                                      \
  requires SparseExpression<A> || SparseExpression<B> METAMR_INLINE auto name(const A& a, const B& b) {            \
    static_assert(SparseExpression<A> && SparseExpression<B>,                                                      \
                  "A sparse row plus or minus a dense one is dense. Multiply the terms out, or use each_stored."); \
    if constexpr (SparseExpression<A> && SparseExpression<B>) return each_stored(detail::Functor{}, a, b);         \
  }

METAMR_SPARSE_SUM(operator+, Add)
METAMR_SPARSE_SUM(operator-, Subtract)

#undef METAMR_SPARSE_SUM

}  // namespace metamr
