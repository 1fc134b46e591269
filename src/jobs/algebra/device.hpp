#pragma once

#include "metamr/core/level.hpp"

// Dense algebra in GPU memory, through cuSOLVER, queued on the level's stream. Matrices are column-major.

namespace metamr::algebra {

/// Factors the lower triangle in place, and waits. False if the matrix is not positive definite.
bool cholesky(const DeviceLevel& level, double* a, Index size);
void cholesky_solve(const DeviceLevel& level, const double* factor, Index size, double* b, Index sides);

/// Leaves the R factor in the upper triangle.
void qr(const DeviceLevel& level, double* a, Index rows, Index columns);

}  // namespace metamr::algebra
