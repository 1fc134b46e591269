#include "metamr/core/threads.hpp"

#include <omp.h>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <mutex>

#include "metamr/core/error.hpp"

namespace metamr {
namespace {

/// The cores' worth of time that a version 2 control group allows, or 0 for no limit.
int core_quota() {
  std::ifstream limits{"/sys/fs/cgroup/cpu.max"};
  long quota = 0;
  long period = 0;
  if (!(limits >> quota >> period) || quota <= 0 || period <= 0) return 0;
  return static_cast<int>((quota + period - 1) / period);
}

}  // namespace

void on_threads(int tasks, const std::function<void(int)>& task) {
  if (tasks == 1) task(0);
  if (tasks <= 1) return;
  std::mutex mutex;
  std::exception_ptr failure;
  int failed_task = tasks;
#pragma omp parallel for num_threads(tasks) schedule(static, 1)
  for (int i = 0; i < tasks; ++i) {
    try {
      task(i);
    } catch (...) {
      const std::lock_guard lock{mutex};
      if (i < failed_task) {
        failed_task = i;
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

int detail::usable_cores() {
  static const int quota = core_quota();
  const int cores = omp_get_num_procs();
  return quota > 0 ? std::min(cores, quota) : cores;
}

int detail::choose_threads(int requested, int cores) {
  constexpr int most_threads = 4096;
  if (requested < 0 || requested > most_threads) {
    fail("cannot run on ", requested, " threads: give 1 to ", most_threads, ", or 0 for the default");
  }
  if (requested > 0) return requested;
  return std::getenv("OMP_NUM_THREADS") != nullptr ? omp_get_max_threads() : std::max(cores, 1);
}

}  // namespace metamr
