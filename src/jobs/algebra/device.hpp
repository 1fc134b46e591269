#pragma once

#include <type_traits>

#include "jobs/algebra/dense.hpp"
#include "metamr/core/level.hpp"

// Dense algebra in GPU memory, through cuSOLVER and cuBLAS, queued on the level's stream.
// Matrices are column-major, but for the factors of `multiply` and all views.

namespace metamr::algebra {

/// Factors the lower triangle in place, and waits. False if the matrix is not positive definite.
bool cholesky(const DeviceLevel& level, double* a, Index size);
void cholesky_solve(const DeviceLevel& level, const double* factor, Index size, double* b, Index sides);

/// Leaves the R factor in the upper triangle.
void qr(const DeviceLevel& level, double* a, Index rows, Index columns);

/// As on the host, where the matrix and the result are. Blocks.
Eigenpairs largest_eigenpairs(const DeviceLevel& level, const Matrix& a, Index count);

// The rest are as on the host, which their other overloads do on the calling thread.

template <class T>
void multiply(const DeviceLevel& level, Factor<T> a, Factor<T> b, Index depth, std::type_identity_t<T> keep,
              MatrixView<T> c);

template <class T>
void multiply(const HostLevel& /*level*/, Factor<T> a, Factor<T> b, Index depth, std::type_identity_t<T> keep,
              MatrixView<T> c) {
  multiply(a, b, depth, keep, c);
}

}  // namespace metamr::algebra
