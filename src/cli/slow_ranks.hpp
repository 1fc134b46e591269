#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "metamr/iterate/policy.hpp"

namespace metamr::cli {

/// One entry of --slow: RANK:FACTOR, or random:COUNT:FACTOR[:ROUNDS] for ranks that are drawn anew every so many
/// rounds. Either may end in @FIRST or @FIRST-LAST, the rounds in which it holds.
struct SlowRanks {
  std::optional<int> rank{};  ///< unset if they are drawn
  int count = 1;
  Index rounds_per_draw = 10;
  double factor = 1;
  Index first = 1;
  Index last = std::numeric_limits<Index>::max();
};

/// From entries with commas between them. Empty if the text is wrong.
std::vector<SlowRanks> slow_ranks_in(std::string_view text);

/// The factors of entries that meet multiply.
Slowdown slowdown_of(const std::vector<SlowRanks>& entries, int ranks, std::uint64_t seed);

}  // namespace metamr::cli
