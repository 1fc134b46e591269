#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "metamr/core/level.hpp"

namespace metamr {

enum class Device : std::uint8_t { automatic, cpu, cuda };

struct LeafOptions {
  Device device = Device::automatic;
  int threads = 0;                       ///< as in CpuOptions
  std::optional<Index> memory_budget{};  ///< as in CudaOptions; a CPU has none
};

/// The GPUs that this process can use.
struct GpuSurvey {
  std::vector<std::string> devices;  ///< a description of each
  std::string why_none;              ///< when there is none: a build without CUDA, no driver, no device
};

/// Local.
GpuSurvey survey_gpus();

/// Local. A leaf chosen at run time, for the shipped jobs: `automatic` takes a GPU if there is one.
/// `Device::cuda` without a GPU throws when the level is first used, so under Ranks it throws on every rank.
Level choose_leaf(const LeafOptions& options = {});

}  // namespace metamr
