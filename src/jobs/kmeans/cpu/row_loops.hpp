#pragma once

// Vector loops, for use inside `with_widest_vectors`.

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "metamr/core/operations.hpp"
#include "metamr/core/vector_width.hpp"
#include "metamr/detail/cpu/lanes.hpp"

namespace metamr::kmeans::cpu {

inline constexpr float infinity = std::numeric_limits<float>::infinity();

template <class Term>
struct Terms {
  Index count;
  Term term;

  METAMR_INLINE Index size() const { return count; }
  METAMR_INLINE auto operator[](Index i) const { return term(i); }
};

/// The sum of `term(0)` to `term(count - 1)`, in four or more partial sums.
template <int Bytes, class Term>
METAMR_HOST_INLINE auto sum_of(Index count, const Term& term) {
  return detail::CpuLanes<Bytes>{}.fold(Sum<decltype(term(0))>{}, Terms<Term>{count, term});
}

template <int Bytes, class T, class Term>
METAMR_HOST_INLINE void fill(View<T> cells, const Term& term) {
  detail::CpuLanes<Bytes>{}.assign(cells, Terms<Term>{cells.size(), term});
}

/// Goes along rows of at least N columns, a vector at a time. The last step overlaps the one before, as a tail of
/// narrower steps would take most of a short row's time. Vectors pass by reference, which no instruction set changes.
template <class T, int N>
class Steps {
 public:
  using Vector = typename detail::VectorFold<T, N>::Vector;
  using Mask = decltype(Vector{} < Vector{});

  METAMR_HOST_INLINE explicit Steps(Index columns) : last_(columns - N) {
    for (int lane = 0; lane < N; ++lane) fresh_[lane] = lane < (-columns & (N - 1)) ? 0 : -1;
  }

  /// Calls `step(column, fresh)`. The mask has the lanes that no earlier step has met.
  template <class Step>
  METAMR_HOST_INLINE void for_each(const Step& step) const {
    for (Index column = 0; column < last_; column += N) step(column, ~Mask{});
    step(last_, fresh_);
  }

  template <class From>
  static METAMR_HOST_INLINE void load(Vector& vector, const From* from) {
    if constexpr (std::is_same_v<From, T>) {
      vector = *reinterpret_cast<const InArray*>(from);
    } else {
      convert(vector, from, std::make_index_sequence<N>{});
    }
  }

  static METAMR_HOST_INLINE void store(T* to, const Vector& vector) { *reinterpret_cast<InArray*>(to) = vector; }

  static METAMR_HOST_INLINE void keep(Vector& vector, const Mask& mask) {
    vector = reinterpret_cast<Vector>(reinterpret_cast<Mask>(vector) & mask);
  }

  static METAMR_HOST_INLINE T sum(const Vector& vector) {
    if constexpr (N == 1) {
      return vector[0];
    } else {
      return sum_of_halves(vector, std::make_index_sequence<N / 2>{});
    }
  }

 private:
  using InArray = typename detail::VectorFold<T, N>::InArray;

  template <class From, std::size_t... I>
  static METAMR_HOST_INLINE void convert(Vector& vector, const From* from, std::index_sequence<I...> /*lanes*/) {
    vector = Vector{static_cast<T>(from[I])...};
  }

  template <std::size_t... I>
  static METAMR_HOST_INLINE T sum_of_halves(const Vector& vector, std::index_sequence<I...> /*lanes*/) {
    if constexpr (N == 2) {
      return vector[0] + vector[1];
    } else {
      using Half = typename Steps<T, N / 2>::Vector;
      return Steps<T, N / 2>::sum(Half{vector[I]...} + Half{vector[N / 2 + I]...});
    }
  }

  Index last_;
  Mask fresh_{};
};

/// Calls `work` with the widest Steps of up to N that such rows fill.
template <class T, int N, class Work>
METAMR_HOST_INLINE void with_steps(Index columns, const Work& work) {
  if constexpr (N > 1) {
    if (columns < N) return with_steps<T, N / 2>(columns, work);
  }
  work(Steps<T, N>{columns});
}

template <class Floats, class T>
METAMR_HOST_INLINE void scale_values(Floats& scaled, const T* x, const T* origin, T scale) {
  using Own = Steps<T, sizeof(Floats) / sizeof(float)>;
  typename Own::Vector values;
  typename Own::Vector shifts;
  Own::load(values, x);
  Own::load(shifts, origin);
  scaled = __builtin_convertvector((values - shifts) * scale, Floats);
}

/// Lists the numbers below `count` that pass the test, and returns how many do. The tests run in vectors, and no store
/// waits for one.
template <class Test>
METAMR_HOST_INLINE Index list_where(Index count, int* listed, const Test& test) {
  constexpr int run = 32;
  Index found = 0;
  for (int first = 0; first < count; first += run) {
    const auto passing = [&](int length) {
      std::uint32_t bits = 0;
#pragma omp simd reduction(| : bits)
      for (int i = 0; i < length; ++i) bits |= static_cast<std::uint32_t>(test(first + i)) << i;
      return bits;
    };
    std::uint32_t bits = first + run <= count ? passing(run) : passing(static_cast<int>(count) - first);
    for (; bits != 0; bits &= bits - 1) listed[found++] = first + std::countr_zero(bits);
  }
  return found;
}

/// The figure that defines a label.
template <int Bytes, class T>
METAMR_HOST_INLINE double exact_square(View<const T> row, const double* center) {
  return sum_of<Bytes>(row.size(), [=](Index c) { return (row[c] - center[c]) * (row[c] - center[c]); });
}

/// Starts to fetch a row that lies out of sequence. The processor follows a long one by itself.
template <class T>
METAMR_HOST_INLINE void prefetch_row(View<const T> row) {
  constexpr Index per_line = 64 / sizeof(T);
  const Index count = detail::lesser(row.size(), 8 * per_line);
  for (Index c = 0; c < count + per_line - 1; c += per_line) {
    detail::prefetch(reinterpret_cast<std::uintptr_t>(row.data()) + static_cast<std::uintptr_t>(c) * sizeof(T));
  }
}

}  // namespace metamr::kmeans::cpu
