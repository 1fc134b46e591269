#pragma once

#include "core/joiners.hpp"
#include "iterate/context.hpp"

namespace metamr::detail {

/// Whether a round whose share is 1 leaves the end of the table out of its exchange. It is the same on all ranks.
inline bool trims_whole_rounds(const LoopContext& loop) {
  const TableRounds& rounds = loop.rounds.with_table();
  const bool all_on_host = loop.level.is_uniform() && loop.level.space() == Space::host;
  return loop.level.ranks() > 1 && all_on_host && is_plain(loop.courier) &&
         rounds.whole_round_bytes() < rounds.joiner().layout().bytes;
}

/// Collective. As Rounds::exchange, for such a round. The table's end stays this rank's own.
inline Header exchange_trimmed(const LoopContext& loop, Header own) {
  TableRounds& rounds = loop.rounds.with_table();
  const PartJoiner needed{rounds.joiner(), {0, rounds.whole_round_bytes()}};
  return exchange_of(loop.level)->all_reduce(own, rounds.table(), Space::host, needed);
}

}  // namespace metamr::detail
