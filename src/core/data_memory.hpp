#pragma once

#include <cstddef>
#include <memory>

#include "metamr/core/level.hpp"

// A level's memory for data sets, within its budget. All calls are local.

namespace metamr::detail {

/// The size of the blocks in which rows stream. Two of them are kept out of `data_room`.
Index stream_block_bytes(const Level& level);

/// How many more bytes data sets can keep in the level's memory.
Index data_room(const Level& level);

/// Uninitialised, and counted against the budget while it lives. Null for 0 bytes. A CPU's can be shared.
std::shared_ptr<std::byte> resident_memory(const Level& level, Index bytes);

}  // namespace metamr::detail
