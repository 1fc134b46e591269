#pragma once

#include <cstddef>

#include "metamr/cuda/cuda.hpp"

// The kernels that depend on no functor.

namespace metamr::detail {

void permute_on_device(const CudaContext& cuda, View<Index> positions, const Permutation& order, Index first);

void gather_on_device(const CudaContext& cuda, MatrixView<std::byte> to, MatrixView<const std::byte> from,
                      View<const Index> positions);

/// The lowest compute capability that this build has code for, as in 90.
int oldest_architecture();

}  // namespace metamr::detail
