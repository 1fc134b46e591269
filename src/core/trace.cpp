#include "metamr/core/trace.hpp"

#ifdef METAMR_WITH_NVTX
#include <nvtx3/nvToolsExt.h>
#endif

namespace metamr {

#ifdef METAMR_WITH_NVTX
TraceRange::TraceRange(const char* name) { nvtxRangePushA(name); }
TraceRange::~TraceRange() { nvtxRangePop(); }
#else
TraceRange::TraceRange(const char* /*name*/) {}
TraceRange::~TraceRange() = default;
#endif

}  // namespace metamr
