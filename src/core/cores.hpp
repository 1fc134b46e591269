#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

// Where, and for how much of the time, this process may run.

namespace metamr::detail {

/// Processor time that all processes of one control group draw on.
struct CoreQuota {
  std::uint64_t group = 0;
  int cores = 0;  ///< rounded up
};

/// Those of the control groups above this process, of either version. Reads `proc` and `sys` under `root`.
std::vector<CoreQuota> core_quotas(const std::filesystem::path& root = "/");

/// The numbers of the cores that this process's threads may run on.
std::vector<int> allowed_cores();

}  // namespace metamr::detail
