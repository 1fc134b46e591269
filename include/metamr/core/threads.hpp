#pragma once

#include <functional>

namespace metamr {

/// Local and blocking. Runs `task(0)` to `task(tasks - 1)`, each on a host thread of its own where OpenMP grants one.
/// If any throw, it waits for the rest and rethrows the exception of the lowest task.
void on_threads(int tasks, const std::function<void(int)>& task);

namespace detail {

/// The cores that this process may run on, within its control group's quota.
int usable_cores();

/// A level's thread count: the user's choice if positive, otherwise OMP_NUM_THREADS, otherwise `cores`.
int choose_threads(int requested, int cores);

}  // namespace detail
}  // namespace metamr
