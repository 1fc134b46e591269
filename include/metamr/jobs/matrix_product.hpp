#pragma once

#include "metamr/core/rank_grid.hpp"
#include "metamr/core/view.hpp"

namespace metamr {

/// Collective and blocking. Sets C to A·B, by BLAS or cuBLAS in the full precision of T, which is float or double.
///
/// Each matrix is cut into a block for each rank, laid out like the grid, and a rank passes its own three, in the
/// level's memory. The cuts may be anywhere, and blocks empty; C has the row cuts of A and the column cuts of B. Its
/// rows lie without gaps. Throws on all ranks if the blocks do not fit together.
template <class T>
void multiply(const RankGrid<>& grid, MatrixView<const T> a, MatrixView<const T> b, MatrixView<T> c);

}  // namespace metamr
