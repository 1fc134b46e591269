#pragma once

#include "metamr/core/level.hpp"

namespace metamr::detail {

/// Calls `work` with the level as a HostLevel or a DeviceLevel, and passes a failure on to all ranks.
template <class Work>
auto dispatch(const Level& level, const Work& work) {
  return level.guard([&] {
#ifdef METAMR_WITH_CUDA
    if (level.space() == Space::device) return work(DeviceLevel{level});
#endif
    return work(HostLevel{level});
  });
}

}  // namespace metamr::detail
