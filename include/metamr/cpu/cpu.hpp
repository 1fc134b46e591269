#pragma once

#include "metamr/core/level.hpp"
#include "metamr/detail/cpu/executor.hpp"

namespace metamr {

struct CpuOptions {
  /// 0: OMP_NUM_THREADS if set, otherwise this rank's share of the node's cores.
  int threads = 0;
};

/// The leaf level that runs jobs on OpenMP threads and vector instructions.
class Cpu : public HostLevel {
 public:
  explicit Cpu(const CpuOptions& options = {});
};

/// A team of the calling thread alone, for row expressions in host memory.
class HostTeam : public Team<detail::CpuLanes<16>> {
 public:
  HostTeam() : Team({}) {}
};

}  // namespace metamr
