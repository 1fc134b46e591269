#pragma once

#include <vector>

#include "jobs/algebra/dense.hpp"

namespace metamr::algebra {

/// Of a symmetric tridiagonal matrix. `beside` is as long as the diagonal, and its last entry is not read.
Eigenpairs largest_eigenpairs(std::vector<double> diagonal, std::vector<double> beside, Index count);

}  // namespace metamr::algebra
