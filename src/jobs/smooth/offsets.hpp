#pragma once

#include <vector>

#include "jobs/upload.hpp"
#include "metamr/core/sparse.hpp"

namespace metamr::smooth {

/// A row whose first elements are given and whose others are 0, so that a short one costs no reads.
template <class T>
struct ZeroPadded {
  using value_type = T;
  static constexpr bool is_row_expression = true;
  static constexpr bool spans_record = false;

  View<const T> first;
  Index length;

  METAMR_INLINE Index size() const { return length; }
  METAMR_INLINE bool has_length(Index wanted) const { return wanted == length; }
  METAMR_INLINE ZeroPadded copy() const { return {first.copy(), length}; }
  METAMR_INLINE T operator[](Index i) const { return i < first.size() ? first[i] : T{}; }
};

struct Minus {
  METAMR_INLINE auto operator()(auto a, auto b) const { return a - b; }
};

/// Features less a centre. For sparse ones it must be 0 in each column that some row lacks, and may end early.
template <class Features, class Centre>
METAMR_INLINE auto offsets(const Features& x, const Centre& centre) {
  if constexpr (SparseExpression<Features>) {
    return each_stored(Minus{}, x, ZeroPadded<typename Centre::value_type>{centre, x.size()});
  } else {
    return x - centre;
  }
}

/// How much of a centre sparse rows need.
template <class T>
Index length_without_zeros(const std::vector<T>& centre) {
  Index length = std::ssize(centre);
  while (length > 0 && centre[length - 1] == 0) --length;
  return length;
}

/// The centre as `offsets` takes it, in the level's memory.
template <class T>
Buffer<T> centre_for_map(const Level& level, const std::vector<double>& centre, bool is_sparse) {
  const Index length = is_sparse ? length_without_zeros(centre) : std::ssize(centre);
  return upload(level, std::vector<T>(centre.begin(), centre.begin() + length));
}

}  // namespace metamr::smooth
