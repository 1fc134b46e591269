#pragma once

#include <memory>
#include <optional>

#include "metamr/core/exchange_options.hpp"
#include "metamr/core/level.hpp"
#include "metamr/core/view.hpp"

namespace metamr {

/// Who had a part in a round of a triggered allreduce. All but `has_own` is the same on all ranks.
struct Turnout {
  Index round = 0;  ///< counts from 1
  int contributors = 0;
  int ranks_left = 0;
  bool has_own = false;  ///< this rank's contribution went into it
};

/// Sums arrays of float or double in rounds that do not wait for busy ranks. A thread on each rank joins every round:
/// with the rank's contribution if it has one waiting, and otherwise with zeros. Each contribution counts in exactly
/// one round, and every rank gets every round's sum, in order and with the same bits.
///
/// With `increments`, a rank's contribution stands until its next, so a sum is that of all ranks' latest.
/// With any lossy option, a last round without contributors brings what was held back.
/// It needs MPI_THREAD_MULTIPLE, and Ranks over a leaf. Only making it is collective.
template <class T>
class TriggeredAllreduce {
 public:
  struct Sum {
    View<const T> values;  ///< in host memory, until the next call of `next`
    Turnout turnout;
  };

  TriggeredAllreduce(const Level& level, Index size, const Async& trigger = {},
                     const ExchangeOptions& options = {.route = Route::sparse});
  TriggeredAllreduce(const TriggeredAllreduce&) = delete;
  TriggeredAllreduce& operator=(const TriggeredAllreduce&) = delete;

  /// Leaves, and waits until all ranks have.
  ~TriggeredAllreduce();

  /// Copies the values, from host memory or the level's. The last contribution must have come back in a Sum.
  void contribute(View<const T> values);

  /// From now on this rank counts as ready, without a contribution. One that is waiting still counts.
  void leave();

  /// Whether `next` would return at once.
  bool has_next() const;

  /// Blocks until the next round has ended, and gives nothing once all ranks have left. Sums queue up until they are
  /// taken. Throws if this rank would wait without having contributed or left, which could be for ever.
  std::optional<Sum> next();

 private:
  class State;

  std::unique_ptr<State> state_;
};

extern template class TriggeredAllreduce<float>;
extern template class TriggeredAllreduce<double>;

}  // namespace metamr
