#pragma once

#include <memory>

#include "metamr/core/exchange_options.hpp"
#include "metamr/core/level.hpp"
#include "metamr/core/view.hpp"

namespace metamr {

/// Some elements of an array whose others are 0.
template <class T>
struct IndexedValues {
  View<const Index> indices{};
  View<const T> values{};
};

/// Sums an array of float or double over a level's ranks, as often as it is asked to. Every rank gets the same bits,
/// which unless the options are lossy are those of the dense allreduce, but for the sign of a zero.
///
/// Arguments are in host memory or the level's, and results in the same. All calls but `is_done` are collective: ranks
/// make the same ones, and a failure on one throws on all.
template <class T>
class Allreduce {
 public:
  Allreduce(const Level& level, Index size, const ExchangeOptions& options = {.route = Route::sparse});
  Allreduce(const Allreduce&) = delete;
  Allreduce& operator=(const Allreduce&) = delete;

  /// Waits for a sum that was started.
  ~Allreduce();

  /// Blocks. Replaces the values with their sums.
  void sum(View<T> values);

  /// Blocks. Indices come in any order, and may repeat. Returns the sums that are not 0, by ascending index; they last
  /// until the next call.
  IndexedValues<T> sum(const IndexedValues<T>& pairs);

  /// The same on a thread of its own, which needs MPI_THREAD_MULTIPLE. Only the first call waits for other ranks.
  /// `values` must be left alone until `wait` returns; `pairs` are copied.
  void start(View<T> values);
  void start(const IndexedValues<T>& pairs);

  /// Whether `wait` would return at once.
  bool is_done() const;

  /// Ends what `start` began, or throws what went wrong in it. Returns the sums of pairs, and for an array nothing.
  IndexedValues<T> wait();

  /// While set, nothing is held back or rounded, and running totals are counted afresh.
  void set_exact(bool exact);

 private:
  class State;

  std::unique_ptr<State> state_;
};

extern template class Allreduce<float>;
extern template class Allreduce<double>;

}  // namespace metamr
