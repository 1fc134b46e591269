#pragma once

#include <cstddef>

#include "metamr/core/config.hpp"

namespace metamr::detail {

/// For `std::free`. A large block gets huge pages, as first touching small ones costs more than most work on them.
/// Throws OutOfMemory.
std::byte* allocate_on_host(Index bytes);

}  // namespace metamr::detail
