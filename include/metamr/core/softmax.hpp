#pragma once

#include <cmath>

#include "metamr/core/expression.hpp"
#include "metamr/core/operations.hpp"

namespace metamr {

template <class T>
struct Softmax {
  T log_sum;   ///< of the exponentials of the scores
  Index best;  ///< of equal scores the first
};

/// For a map that splits a record between `count` classes, at least one. Calls `use(j, share)` in order, with shares
/// in proportion to `exp(score(j))` that sum to 1; one below about 1e-20 is 0. Nothing overflows, and it needs no
/// memory: beyond the first 64, it asks for each score again, after all have been asked for in order.
template <class Score, class Use>
METAMR_INLINE auto softmax(Index count, const Score& score, const Use& use) {
  using T = decltype(score(Index{}));
  constexpr Index most_kept = 64;
  const auto power = [](T gap) { return gap < T{-46} ? T{} : std::exp(gap); };
  Pack<T, most_kept> kept;
  T top = detail::lowest<T>;
  T sum = 0;
  Index best = 0;
  // Both sweeps share one loop, so that `score` is inlined once.
  for (Index step = 0; step < 2 * count; ++step) {
    const bool is_first_sweep = step < count;
    const Index j = is_first_sweep ? step : step - count;
    if (step == count) {
      for (Index i = 0; i < detail::lesser(count, most_kept); ++i) sum += kept[i] = power(kept[i] - top);
    }
    const T value = is_first_sweep || j >= most_kept ? score(j) : T{};
    if (!is_first_sweep) {
      const T part = j < most_kept ? kept[j] : power(value - top);
      use(j, part == 0 ? part : part / sum);
      continue;
    }
    if (value > top) {
      sum *= j > most_kept ? power(top - value) : T{};
      top = value;
      best = j;
    }
    j < most_kept ? kept[j] = value : sum += power(value - top);
  }
  return Softmax<T>{top + std::log(sum), best};
}

}  // namespace metamr
