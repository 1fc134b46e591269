#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "metamr/job/matrix_map.hpp"
#include "metamr/job/score_row.hpp"

// What the maps of both jobs share.

namespace metamr::soft {

/// What a map writes for each row, in the level's memory. It leaves out what is null.
struct Outputs {
  std::int32_t* labels = nullptr;
  double* shares = nullptr;

  /// For a matrix map. The label is the place of the largest merit. Maps in floats serve only fits, and write nothing.
  template <class Merits, class Shares>
  METAMR_INLINE void put(auto& team, Index position, const Merits& merits, const Shares& own) const {
    if constexpr (sizeof(typename Shares::value_type) == sizeof(double)) {
      if (shares != nullptr) team.assign(View<double>{shares + position * own.size(), own.size()}, own);
      if (labels == nullptr) return;
      const auto label = static_cast<std::int32_t>(team.argmax(merits));
      team.once([&] { labels[position] = label; });
    }
  }
};

// Rounds in floats on a GPU are bound by their instructions. There these take the processor's own forms, which err by a
// few roundings and have no branches.

struct QuickLog {
  template <class S>
  METAMR_INLINE S operator()(S value) const {
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<S, float>) {
      return __logf(value);
    } else {
      return std::log(value);
    }
#else
    return std::log(value);
#endif
  }
};

struct QuickDivide {
  template <class S>
  METAMR_INLINE S operator()(S a, S b) const {
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<S, float>) {
      return __fdividef(a, b);
    } else {
      return a / b;
    }
#else
    return a / b;
#endif
  }
};

/// The exponential of scores that are at most 0, and 0 below 1e-20: a CPU is slow on the subnormal numbers that sums
/// of such shares would meet.
template <RowExpression Gaps>
METAMR_INLINE auto shares_from(const Gaps& gaps) {
  using S = typename Gaps::value_type;
  return max(exp(gaps) - static_cast<S>(1e-20), S{0});
}

}  // namespace metamr::soft
