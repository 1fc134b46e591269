#pragma once

#include <cblas.h>
#include <lapack.h>

#include <cstddef>
#include <limits>
#include <vector>

#include "metamr/core/error.hpp"

// What calling BLAS and LAPACK takes.

namespace metamr::algebra {

inline int narrow(Index count) {
  if (count > std::numeric_limits<int>::max())
    detail::fail("a matrix dimension of ", count, " is too large for LAPACK");
  return static_cast<int>(count);
}

inline void check_lapack(int info, const char* routine) {
  if (info != 0) detail::fail("LAPACK's ", routine, " failed with code ", info);
}

/// Calls `routine(work, size, info)` once to ask for the workspace's size, and once to do the work.
template <class Routine>
void with_workspace(const char* name, const Routine& routine) {
  double wanted = 0;
  int size = -1;
  int info = 0;
  routine(&wanted, &size, &info);
  size = narrow(static_cast<Index>(wanted));
  std::vector<double> work(static_cast<std::size_t>(size));
  routine(work.data(), &size, &info);
  check_lapack(info, name);
}

}  // namespace metamr::algebra
