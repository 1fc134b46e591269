#pragma once

#include <cstdint>
#include <optional>

#include "metamr/core/config.hpp"

// How sums travel between ranks, and when. docs/exchange.md is the manual.

namespace metamr {

enum class Route : std::uint8_t {
  dense,   ///< an allreduce of whole tables
  sparse,  ///< an allreduce that leaves out zeros, wherever that takes fewer bytes
  master,  ///< rank 0 takes in every table, joins them, and sends each rank the result
};

/// The most precision that a value travels in.
enum class Wire : std::uint8_t { f64, f32, bf16 };

/// The last three make the route sparse, unless it is `master`, which takes none of them. They apply to arrays of float
/// or double; single values and other cells always travel as they are.
struct ExchangeOptions {
  Route route = Route::dense;
  /// What is rounded away is added to the next round's values.
  Wire wire = Wire::f64;
  /// Holds back a value below this share of the largest that the rank had to send in the round before, over the root of
  /// the round's number. It is added to the next round's. From 0 to 1.
  double filter = 0;
  /// Sends each value's change since the last round, into running totals. A total is then off only by what is held back
  /// at present. Without this it is the sum of all rounds' totals that is: right for a map that emits changes itself.
  bool increments = false;

  /// Whether a round's total may differ from the dense one.
  bool is_lossy() const { return wire != Wire::f64 || filter != 0 || increments; }
};

/// Asynchronous: a round fires once enough ranks are ready, and a thread on each of the others joins it for them.
/// A `min_ready` of all ranks, or a `max_delay` of 0, makes every rank take part in every round.
struct Async {
  std::optional<int> min_ready{};  ///< by default half the ranks, rounded up
  Index max_delay = 8;             ///< the most rounds in a row that a rank may miss
};

}  // namespace metamr
