#pragma once

#include <cstddef>

#include "metamr/core/level.hpp"
#include "metamr/core/view.hpp"

namespace metamr::detail {

/// Small enough to stay in the processor's shared cache until the GPU reads it, and large enough for sixteen threads.
inline constexpr Index staged_piece_bytes = Index{16} << 20;

/// Copies rows of host memory that is not pinned to `to`, without their gaps, beside the level's queue. The level's
/// threads pass them through a few pinned pieces. Nothing is written before `start`, which is used up, and later work
/// follows the copy. On return the rows have been read.
void copy_staged(const Level& level, std::byte* to, MatrixView<const std::byte> rows, QueuePoint& start,
                 Index piece_bytes = staged_piece_bytes);

}  // namespace metamr::detail
