#pragma once

#include <type_traits>

#include "metamr/core/expression.hpp"

namespace metamr::detail {

/// A team of one thread that works on `VectorBytes` at a time. Its loops have fixed lengths, which compilers turn
/// into single vector instructions; a row's tail takes ever smaller ones.
template <int VectorBytes>
struct CpuLanes {
  static constexpr bool holds_rows = false;

  template <class T>
  static constexpr int width = std::is_arithmetic_v<T> ? VectorBytes / static_cast<int>(sizeof(T)) : 1;

  METAMR_INLINE bool leads() const { return true; }
  METAMR_INLINE void sync() const {}

  template <class Op, class Row>
  METAMR_INLINE typename Op::value_type fold(const Op& op, const Row& row) const {
    using T = typename Op::value_type;
    constexpr int n = width<T>;
    const Index size = row.size();
    Index column = 0;
    Pack<T, n> partial;
    for (int i = 0; i < n; ++i) partial[i] = op.identity();
    if (size >= 4 * n) {  // a second chain hides the operation's latency
      Pack<T, n> other = partial;
      for (; column + 2 * n <= size; column += 2 * n) {
        join(op, partial, row, column);
        join(op, other, row, column + n);
      }
      join(op, partial, other, 0);
    }
    for (; column + n <= size; column += n) join(op, partial, row, column);
    return fold_tail(op, partial, row, column);
  }

  template <class Op, class T, class Row>
  METAMR_INLINE void combine(const Op& op, View<T> cells, const Row& row) const {
    write<width<T>>(cells, 0, [&](Index c) { return op(cells[c], static_cast<T>(row[c])); });
  }

  template <class T, class Row>
  METAMR_INLINE void assign(View<T> cells, const Row& row) const {
    write<width<T>>(cells, 0, [&](Index c) { return static_cast<T>(row[c]); });
  }

 private:
  template <class Op, class T, int N, class Row>
  static METAMR_INLINE void join(const Op& op, Pack<T, N>& partial, const Row& row, Index first) {
    METAMR_VECTOR_LOOP
    for (int i = 0; i < N; ++i) partial[i] = op(partial[i], static_cast<T>(row[first + i]));
  }

  template <class Op, class T, int N, class Row>
  static METAMR_INLINE T fold_tail(const Op& op, const Pack<T, N>& partial, const Row& row, Index column) {
    if constexpr (N == 1) {
      return partial[0];
    } else {
      Pack<T, N / 2> half;
      METAMR_VECTOR_LOOP
      for (int i = 0; i < N / 2; ++i) half[i] = op(partial[i], partial[i + N / 2]);
      if (column + N / 2 <= row.size()) {
        join(op, half, row, column);
        column += N / 2;
      }
      return fold_tail(op, half, row, column);
    }
  }

  template <int N, class T, class Value>
  static METAMR_INLINE void write(View<T> cells, Index column, const Value& value) {
    for (; column + N <= cells.size(); column += N) {
      METAMR_VECTOR_LOOP
      for (int i = 0; i < N; ++i) cells[column + i] = value(column + i);
    }
    if constexpr (N > 1) write<N / 2>(cells, column, value);
  }
};

}  // namespace metamr::detail
