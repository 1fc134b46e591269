#pragma once

#include <cstdint>

#include "metamr/core/view.hpp"

namespace metamr::detail {

/// As Backend::sort_keys.
void sort_keys(int threads, View<std::uint64_t> keys, Index* origins);

}  // namespace metamr::detail
