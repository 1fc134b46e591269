#pragma once

#include "metamr/core/level.hpp"

namespace metamr::cnn {

/// Calls `work` with the level as a HostLevel, or in a build with cuDNN as a DeviceLevel.
template <class Work>
auto on_typed(const Level& level, const Work& work) {
  if (level.space() == Space::host) return work(HostLevel{level});
#ifdef METAMR_WITH_CUDNN
  return work(DeviceLevel{level});
#else
  throw Error{"this build has no cuDNN, so networks run only on the CPU"};
#endif
}

}  // namespace metamr::cnn
