#pragma once

#include <string>
#include <string_view>

#include "metamr/detail/core/exchange.hpp"
#include "mpi/butterfly.hpp"

// Host bytes of any length, taken in rank order. Both calls are collective, after a barrier, and do what Exchange says.

namespace metamr::detail {

Scanned<std::string> scan_tiers(const Tiers& tiers, std::string own, JoinBytes join);
void gather_tiers(const Tiers& tiers, std::string_view own, ByteSink sink);

}  // namespace metamr::detail
