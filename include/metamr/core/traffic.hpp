#pragma once

#include "metamr/core/config.hpp"
#include "metamr/core/view.hpp"

// What passes between ranks.

namespace metamr {

/// The exact part of a round's exchange.
struct Header {
  Index records = 0;  ///< summed over the ranks
  int stop = 0;       ///< the largest over the ranks; unless it is 0, no table is exchanged
};

/// One rank's running totals.
struct Traffic {
  Index bytes_sent = 0;
  double exchange_seconds = 0;
  double wait_seconds = 0;  ///< spent waiting for slower ranks to arrive

  friend Traffic operator+(const Traffic& a, const Traffic& b) {
    return {a.bytes_sent + b.bytes_sent, a.exchange_seconds + b.exchange_seconds, a.wait_seconds + b.wait_seconds};
  }
};

/// Host memory that travels to or from one rank, where it lies.
template <class Byte>
struct Freight {
  int peer = 0;
  View<Byte> bytes{};
};

/// Freight on its way. Dropping it waits until this rank's part is done.
class Shipment {
 public:
  virtual ~Shipment() = default;

  /// Local. Moves it along, and returns whether this rank's part is done.
  virtual bool advance() = 0;
};

}  // namespace metamr
