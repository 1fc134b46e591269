#pragma once

#include <cstdint>

// Only these marks may vary with the compiler. An inline function whose body varied would change with link order.
// METAMR_HD and METAMR_INLINE are the public ones.
#ifdef __CUDACC__
/// Marks a function that runs on both the CPU and the GPU: maps, reduces and updates.
#define METAMR_HD __host__ __device__
#define METAMR_HOST_CALLS_ALLOWED _Pragma("nv_exec_check_disable")
// nvcc only warns where such a function calls one without the mark, and then drops the call and all that depends on it.
// The first two diagnostics name both functions; the others repeat them at length.
#pragma nv_diag_error 20011, 20013
#pragma nv_diag_suppress 20014, 20015
// In a system header nvcc says nothing at all. So each header whose marked functions call a user's code opens with a
// line marker, `# 4 __FILE__`, which makes it an ordinary header wherever it is installed.
#else
#define METAMR_HD
#define METAMR_HOST_CALLS_ALLOWED
#endif

#ifdef __CUDA_ARCH__
#define METAMR_UNROLL _Pragma("unroll")
#define METAMR_VECTOR_LOOP
#define METAMR_CONSTANT __device__ constexpr
#else
#define METAMR_UNROLL
#define METAMR_VECTOR_LOOP _Pragma("omp simd")
#define METAMR_CONSTANT inline constexpr
#endif

#define METAMR_HOST_INLINE inline __attribute__((always_inline))
#define METAMR_INLINE METAMR_HD METAMR_HOST_INLINE

namespace metamr {

/// Every size, count and position.
using Index = std::int64_t;

/// Where memory lives and where work runs.
enum class Space : std::uint8_t { host, device };

namespace detail {

template <class...>
inline constexpr bool never = false;

/// Whether T is some `Template<...>`.
template <class T, template <class...> class Template>
inline constexpr bool is_instance = false;

template <template <class...> class Template, class... Arguments>
inline constexpr bool is_instance<Template<Arguments...>, Template> = true;

template <class T>
METAMR_HD constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
METAMR_HD constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

}  // namespace detail

/// The least count of `divisor` that reaches `n`, which is 0 or more.
METAMR_HD constexpr Index divide_up(Index n, Index divisor) { return (n + divisor - 1) / divisor; }

/// The least multiple that reaches `n`, which is 0 or more.
METAMR_HD constexpr Index round_up(Index n, Index multiple) { return divide_up(n, multiple) * multiple; }

/// A run of consecutive positions.
struct Extent {
  Index first = 0;
  Index count = 0;

  METAMR_HD constexpr Index end() const { return first + count; }
};

/// The records that one rank holds of those of all ranks: `count` of them, `step` apart.
struct Holding {
  Index first = 0;
  Index count = 0;
  Index step = 1;

  METAMR_HD constexpr Index index_of(Index position) const { return first + position * step; }

  /// -1 for a record that is not held.
  METAMR_HD constexpr Index position_of(Index index) const {
    return index >= first && (index - first) % step == 0 && (index - first) / step < count ? (index - first) / step
                                                                                           : -1;
  }
};

/// Share number `part` of `total` items cut into `parts` runs whose lengths differ by at most one.
METAMR_HD constexpr Extent even_share(Index total, Index part, Index parts) {
  const Index base = total / parts;
  const Index extra = total % parts;
  return {part * base + detail::lesser(part, extra), base + (part < extra ? 1 : 0)};
}

}  // namespace metamr
