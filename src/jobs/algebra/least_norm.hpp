#pragma once

#include <vector>

#include "jobs/algebra/dense.hpp"

namespace metamr::algebra {

/// The shortest x that meets the first `rank` equations of a·x = b, which must be independent. Columns of any scales
/// get an accurate x: once all but `noise[j]` of column j lies in the span of larger ones, it counts as dependent on
/// them, so that its rounding cannot stand in for a small column.
Matrix least_norm(Matrix a, Matrix b, Index rank, std::vector<double> noise);

/// The projection of each column of x on the rows of a, which must be independent. `noise` is as above.
Matrix project_on_rows(Matrix a, const Matrix& x, std::vector<double> noise);

}  // namespace metamr::algebra
