#pragma once

#include <utility>

#include "metamr/core/expression.hpp"

namespace metamr::detail {

/// Folds a row in N partial results. They are a vector type, as an array would not stay in a register.
/// Each `row[...]` here inlines a user's whole expression or map, so there are few.
template <class T, int N>
struct VectorFold {
  // NOLINTBEGIN(modernize-use-using): GCC needs a typedef
  typedef T Vector __attribute__((vector_size(N * sizeof(T))));
  /// Moves a vector to or from an array in one instruction. A memcpy takes two with AVX2, and the next load stalls.
  typedef T InArray __attribute__((vector_size(N * sizeof(T)), may_alias, aligned(alignof(T))));
  // NOLINTEND(modernize-use-using)

  using Half = VectorFold<T, N / 2>;
  static constexpr Index longest_piece = Index{256} * N;

  template <class Op, class Row>
  static METAMR_HOST_INLINE T fold(const Op& op, const Row& row) {
    constexpr int narrowest = 16 / sizeof(T);
    const Index size = row.size();
    T total = size < narrowest ? static_cast<T>(op.identity()) : fold_vectors(op, row, size);
    const Index tail = size & -Index{narrowest};
    for (int i = 0; i < narrowest - 1 && tail + i < size; ++i) total = op(total, static_cast<T>(row[tail + i]));
    return total;
  }

  /// Folds the columns that fill vectors of 16 bytes or more.
  template <class Op, class Row>
  static METAMR_HOST_INLINE T fold_vectors(const Op& op, const Row& row, Index size) {
    const Vector identities = static_cast<T>(op.identity()) - Vector{};
    Vector partial = identities;
    Index column = 0;
    if (size >= N) {
      fill(partial, [&](int i) { return static_cast<T>(row[i]); });
      // Two chains hide the operation's latency, and short ones keep a long row's rounding small. The hint and the
      // `do` spare a short row the setting up of loops, which would take longer than its arithmetic.
      for (column = N; column + 3 * N <= size;) {
        const Index last = lesser(size, column + longest_piece) - 2 * N;
        Vector even = identities;
        Vector odd = identities;
        do {
          join(op, even, row, column);
          join(op, odd, row, column + N);
          column += 2 * N;
        } while (column <= last);
        join(op, even, as_array(odd), 0);
        join(op, partial, as_array(even), 0);
        if (__builtin_expect(static_cast<long>(size <= longest_piece), 1) != 0) break;
      }
      for (; column + N <= size; column += N) join(op, partial, row, column);
    }
    return finish(op, partial, row, column, size);
  }

  /// Takes the last columns, fewer than N, in ever narrower vectors. `partial` covers those before `column`.
  template <class Op, class Row>
  static METAMR_HOST_INLINE T finish(const Op& op, const Vector& partial, const Row& row, Index column, Index size) {
    if constexpr (N * sizeof(T) > 16) {
      typename Half::Vector half = static_cast<T>(op.identity()) - typename Half::Vector{};
      if (column > 0) join_halves(op, partial, half, std::make_index_sequence<N / 2>{});
      if (column + N / 2 <= size) {
        Half::join(op, half, row, column);
        column += N / 2;
      }
      return Half::finish(op, half, row, column, size);
    } else {
      T total = op(partial[0], partial[1]);
      if constexpr (N == 4) total = op(total, op(partial[2], partial[3]));
      return total;
    }
  }

  template <class Op, class HalfVector, std::size_t... I>
  static METAMR_HOST_INLINE void join_halves(const Op& op, const Vector& whole, HalfVector& half,
                                             std::index_sequence<I...> /*lanes*/) {
    half = HalfVector{whole[I]...};
    Half::join(op, half, Half::as_array(HalfVector{whole[N / 2 + I]...}), 0);
  }

  static METAMR_HOST_INLINE Pack<T, N> as_array(const Vector& vector) {
    Pack<T, N> values;
    *reinterpret_cast<InArray*>(values.values) = vector;
    return values;
  }

  template <class Value>
  static METAMR_HOST_INLINE void fill(Vector& vector, const Value& value) {
    alignas(sizeof(Vector)) Pack<T, N> values;
    METAMR_VECTOR_LOOP
    for (int i = 0; i < N; ++i) values[i] = value(i);
    vector = *reinterpret_cast<const InArray*>(values.values);
  }

  template <class Op, class Row>
  static METAMR_HOST_INLINE void join(const Op& op, Vector& partial, const Row& row, Index first) {
    const Pack<T, N> before = as_array(partial);
    fill(partial, [&](int i) { return op(before[i], static_cast<T>(row[first + i])); });
  }
};

}  // namespace metamr::detail
