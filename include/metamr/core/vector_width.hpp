#pragma once

#include <type_traits>

namespace metamr {

/// 64 with AVX-512, 32 with AVX2 and FMA, otherwise 16. The variable METAMR_VECTOR_BYTES can lower it.
int vector_bytes();

template <int Bytes>
using VectorBytes = std::integral_constant<int, Bytes>;

namespace detail {

// g++ does not flatten a long functor that it has cloned for constant arguments, which then gets the narrowest vectors.
#ifdef __clang__
#define METAMR_FLATTEN flatten
#else
#define METAMR_FLATTEN flatten, optimize("no-ipa-cp")
#endif

#ifdef __x86_64__
template <class Work>
__attribute__((target("avx512f,avx512vl,avx512dq,avx512bw,fma"), METAMR_FLATTEN)) void with_avx512(const Work& work) {
  work(VectorBytes<64>{});
}

template <class Work>
__attribute__((target("avx2,fma"), METAMR_FLATTEN)) void with_avx2(const Work& work) {
  work(VectorBytes<32>{});
}
#endif
#undef METAMR_FLATTEN

template <class Work>
__attribute__((flatten)) void with_baseline(const Work& work) {
  work(VectorBytes<16>{});
}

}  // namespace detail

/// Calls `work(VectorBytes<n>{})`, compiled for the widest vector instructions that this processor has,
/// so a portable build loses no speed. With METAMR_BASELINE_VECTORS defined, it is compiled only for the narrowest,
/// in a third of the time.
template <class Work>
void with_widest_vectors(const Work& work) {
#if defined(__x86_64__) && !defined(METAMR_BASELINE_VECTORS)
  if (vector_bytes() == 64) return detail::with_avx512(work);
  if (vector_bytes() == 32) return detail::with_avx2(work);
#endif
  detail::with_baseline(work);
}

}  // namespace metamr
