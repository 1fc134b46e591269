#pragma once

#include <utility>

#include "metamr/core/expression.hpp"

namespace metamr::detail {

/// Whether an expression reads values of 4 bytes or fewer.
template <class Row>
inline constexpr bool reads_narrow = requires {
  requires sizeof(typename Row::value_type) <= 4;
};

template <class T>
inline constexpr bool reads_narrow<Repeated<T>> = false;

template <class Function, class A>
inline constexpr bool reads_narrow<Unary<Function, A>> = reads_narrow<A>;

template <class Function, class A, class B>
inline constexpr bool reads_narrow<Binary<Function, A, B>> = reads_narrow<A> || reads_narrow<B>;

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

  /// Compilers size a loop's vectors by its narrowest values, so they compute N of such a row's in two halves.
  template <class Row>
  static constexpr bool widens = sizeof(T) == 8 && reads_narrow<Row>;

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
      fill<Row>(partial, std::make_index_sequence<N>{}, [&](int i) { return static_cast<T>(row[i]); });
      // Two chains hide the operation's latency, and short ones keep a long row's rounding small. The hint and the
      // `do` spare a short row the setting up of loops, which would take longer than its arithmetic.
      for (column = N; column + 3 * N <= size;) {
        const Index last = lesser(size, column + longest_piece) - 2 * N;
        Vector even = identities;
        Vector odd = identities;
        do {
          join_pair(op, even, odd, row, column);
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

  /// Halves are loaded as such, since one load would stall on their stores. nvcc takes no pack in a shuffle.
  template <class Row, class Value, std::size_t... I>
  static METAMR_HOST_INLINE void fill(Vector& vector, std::index_sequence<I...> /*lanes*/, const Value& value) {
    if constexpr (widens<Row> && N == 2) {
      vector = Vector{value(I)...};
    } else {
      alignas(sizeof(Vector)) Pack<T, N> values;
      METAMR_VECTOR_LOOP
      for (int i = 0; i < N; ++i) values[i] = value(i);
      if constexpr (widens<Row>) {
        const auto* const halves = reinterpret_cast<const typename Half::InArray*>(values.values);
        if constexpr (N == 4) vector = __builtin_shufflevector(halves[0], halves[1], 0, 1, 2, 3);
        if constexpr (N == 8) vector = __builtin_shufflevector(halves[0], halves[1], 0, 1, 2, 3, 4, 5, 6, 7);
      } else {
        vector = *reinterpret_cast<const InArray*>(values.values);
      }
    }
  }

  /// A row that widens fills whole vectors only in one loop over both.
  template <class Op, class Row>
  static METAMR_HOST_INLINE void join_pair(const Op& op, Vector& even, Vector& odd, const Row& row, Index first) {
    if constexpr (widens<Row>) {
      alignas(sizeof(Vector)) Pack<T, 2 * N> values;
      auto* const both = reinterpret_cast<InArray*>(values.values);
      both[0] = even;
      both[1] = odd;
      METAMR_VECTOR_LOOP
      for (int i = 0; i < 2 * N; ++i) values[i] = op(values[i], static_cast<T>(row[first + i]));
      even = both[0];
      odd = both[1];
    } else {
      join(op, even, row, first);
      join(op, odd, row, first + N);
    }
  }

  template <class Op, class Row>
  static METAMR_HOST_INLINE void join(const Op& op, Vector& partial, const Row& row, Index first) {
    const Pack<T, N> before = as_array(partial);
    fill<Row>(partial, std::make_index_sequence<N>{},
              [&](int i) { return op(before[i], static_cast<T>(row[first + i])); });
  }
};

}  // namespace metamr::detail
