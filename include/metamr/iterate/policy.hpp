#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <variant>

#include "metamr/core/exchange_options.hpp"

// How the ranks of a loop wait for each other, and share out its work. docs/synchronisation.md is the manual.

namespace metamr {

/// Bulk-synchronous: each round maps every record, so the slowest rank sets the pace.
struct Bsp {};

/// Flexible synchronous: each rank walks its records in a cycle for an interval, and then all apply one update.
/// The reduce must commute and be element-wise. A loop's first round maps every record.
struct Fsp {
  double interval = 0;   ///< seconds of mapping in a round; 0 tunes it all through the run
  Index block_rows = 0;  ///< records between looks at the clock; 0 chooses from the measured speed
  /// The update's totals hold the latest contribution of every record, so each counts once however fast its rank is.
  /// Otherwise they hold only what this round mapped: for a map that emits changes itself.
  bool keeps_totals = true;
  /// What the tuner assumes until it has measured: the gain per second of mapping falls by this share of itself for
  /// each pass in an interval. Unset: 0.5.
  std::optional<double> assumed_fall{};
};

/// Under Async, an update's totals hold every rank's latest contribution, and the reduce must be a sum. A loop's first
/// round waits for all ranks, as do those that confirm convergence.
using Sync = std::variant<Bsp, Fsp, Async>;

/// Whether slow ranks hand rows to fast ones, for the rest of the loop. The reduce must be one that Fsp takes.
enum class Migration : std::uint8_t {
  off,
  background,  ///< the giver goes on mapping the rows while they travel
  blocking,
};

/// How many times longer a rank's map takes in a round: at least 1. For trying out stragglers.
using Slowdown = std::function<double(int rank, Index round)>;

}  // namespace metamr
