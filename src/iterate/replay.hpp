#pragma once

#include <algorithm>
#include <cmath>
#include <functional>

#include "iterate/context.hpp"

namespace metamr::detail {

/// Runs whole rounds as a graph, where one GPU has them to itself and the host has no part in them.
class Replay {
 public:
  explicit Replay(LoopContext& loop)
      : loop_(loop),
        is_possible_(loop.level.ranks() == 1 && !loop.options.on_round && !loop.options.in_blocks() &&
                     !loop.options.slowdown && loop.rounds.suits_replay()) {}

  /// Blocks. Returns whether it has run any rounds.
  bool run_rounds() {
    if (!is_possible_) return false;
    const Index done = loop_.status.rounds;
    const Index graphs_left =
        std::min({loop_.limits.rounds - done, loop_.checkpointer.rounds_to_save(), rounds_to_clock()}) /
        rounds_in_graph;
    // Recording costs about as much as running the rounds, so it waits until the loop has shown that it is long.
    if (done - loop_.resumed_rounds < 4 || graphs_left < (graph_ ? 1 : 2)) return false;
    if (!graph_) graph_ = runtime_of(loop_.level).record([this] { queue_rounds(); });
    // The longer the loop has run, the more rounds are queued before the host waits. Those after a halt cost little.
    for (Index n = std::min({done / (4 * rounds_in_graph) + 1, most_launches, graphs_left}); n > 0; --n) graph_();
    loop_.status = fetch_status(loop_.level, loop_.status_on_level.data());
    loop_.records += (loop_.status.rounds - done) * records_;
    return true;
  }

  /// Before anything else may borrow scratch memory.
  void discard() { graph_ = {}; }

 private:
  static constexpr Index rounds_in_graph = 32;  ///< enough to hide its launch, few enough to record quickly
  static constexpr Index most_launches = 16;
  static constexpr double unwatched_seconds = 0.25;

  /// How many rounds may run before the host looks at the clock and the interrupt flag again.
  Index rounds_to_clock() const {
    constexpr Index most = most_launches * rounds_in_graph;
    if (std::isinf(loop_.options.seconds) && !loop_.checkpointer.may_be_interrupted()) return most;
    const double rate = static_cast<double>(loop_.status.rounds - loop_.resumed_rounds) / loop_.wall.seconds();
    const auto rounds = static_cast<Index>(std::fmin(unwatched_seconds * rate, most));
    return graph_ ? std::max(rounds, rounds_in_graph) : rounds;
  }

  void queue_rounds() {
    LoopStatus* const status = loop_.status_on_level.data();
    for (Index i = 0; i < rounds_in_graph; ++i) {
      records_ = loop_.rounds.map(0, &status->halted);
      loop_.rounds.update(status, {records_, loop_.limits.tolerance});
    }
  }

  LoopContext& loop_;
  bool is_possible_;
  std::function<void()> graph_;
  Index records_ = 0;  ///< in each round
};

}  // namespace metamr::detail
