#pragma once

#include <cstdlib>
#include <string>

#include "harness.hpp"
#include "metamr/jobs/device_choice.hpp"

namespace bench {

/// On the device that BENCH_DEVICE names: cuda, or else the CPU.
inline const metamr::Level& chosen_leaf() {
  using metamr::Device;
  const char* const device = std::getenv("BENCH_DEVICE");
  static const metamr::Level leaf =
      metamr::choose_leaf({.device = device != nullptr && std::string{device} == "cuda" ? Device::cuda : Device::cpu,
                           .threads = threads()});
  return leaf;
}

}  // namespace bench
