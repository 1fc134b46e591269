#include "metamr/core/threads.hpp"

#include <omp.h>
#include <sched.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <mutex>
#include <numeric>
#include <set>

#include "core/cores.hpp"
#include "metamr/core/config.hpp"
#include "metamr/core/error.hpp"

namespace metamr {
namespace {

void add_quota(const std::filesystem::path& group, bool unified, std::vector<detail::CoreQuota>& quotas) {
  long quota = 0;
  long period = 0;
  if (unified) {
    std::ifstream{group / "cpu.max"} >> quota >> period;
  } else {
    std::ifstream{group / "cpu.cfs_quota_us"} >> quota;
    std::ifstream{group / "cpu.cfs_period_us"} >> period;
  }
  struct stat status {};
  if (quota <= 0 || period <= 0 || ::stat(group.c_str(), &status) != 0) return;
  quotas.push_back({status.st_ino, static_cast<int>(divide_up(quota, period))});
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

std::vector<detail::CoreQuota> detail::core_quotas(const std::filesystem::path& root) {
  std::vector<CoreQuota> quotas;
  std::ifstream groups{root / "proc/self/cgroup"};
  for (std::string line; std::getline(groups, line);) {  // number:controllers:/path
    const std::size_t first = line.find(':') + 1;
    const std::size_t end = line.find(":/", first);
    if (end == std::string::npos) continue;
    const bool unified = end == first;
    if (!unified && text(',', line.substr(first, end - first), ',').find(",cpu,") == std::string::npos) continue;
    std::filesystem::path group = root / (unified ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
    add_quota(group, unified, quotas);
    for (const auto& step : std::filesystem::path{line.substr(end + 2)}) add_quota(group /= step, unified, quotas);
  }
  return quotas;
}

// Where OpenMP binds threads, it has narrowed this one's mask to one place, and only its places tell of the others.
std::vector<int> detail::allowed_cores() {
  std::set<int> cores;
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> of_place(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, of_place.data());
    cores.insert(of_place.begin(), of_place.end());
  }
  if (!cores.empty()) return {cores.begin(), cores.end()};
  std::vector<int> all(CPU_SETSIZE);
  std::iota(all.begin(), all.end(), 0);
  if (cpu_set_t mask; sched_getaffinity(0, sizeof mask, &mask) == 0) {
    std::erase_if(all, [&](int core) { return !CPU_ISSET(core, &mask); });
  } else {
    all.resize(omp_get_num_procs());
  }
  return all;
}

int detail::usable_cores() {
  static const std::vector<CoreQuota> quotas = core_quotas();
  int cores = omp_get_num_procs();
  for (const CoreQuota& quota : quotas) cores = std::min(cores, quota.cores);
  return cores;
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
