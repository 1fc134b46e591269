#pragma once

#include <type_traits>

#include "metamr/core/rank_grid.hpp"
#include "metamr/core/view.hpp"

namespace metamr {

/// Collective and blocking. Sets C to A·B, by BLAS or cuBLAS in the full precision of T, which is float or double.
///
/// Each matrix is cut into a block for each rank, laid out like the grid, and a rank passes its own three, in the
/// level's memory. The cuts may be anywhere, and blocks empty; C has the row cuts of A and the column cuts of B. Its
/// rows lie without gaps, and apart from A and B. Throws on all ranks if the blocks do not fit together.
template <class T>
void multiply(const RankGrid<>& grid, std::type_identity_t<MatrixView<const T>> a,
              std::type_identity_t<MatrixView<const T>> b, MatrixView<T> c);

}  // namespace metamr
