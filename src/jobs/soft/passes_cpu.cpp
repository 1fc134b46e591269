#include "jobs/soft/passes.hpp"
#include "metamr/cpu/cpu.hpp"

namespace metamr::soft {

METAMR_SOFT_STAGES(Space::host, float);
METAMR_SOFT_STAGES(Space::host, double);

}  // namespace metamr::soft
