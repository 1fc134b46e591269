#include "jobs/soft/passes.hpp"
#include "metamr/cuda/cuda.cuh"

namespace metamr::soft {

METAMR_SOFT_STAGES(Space::device, float);
METAMR_SOFT_STAGES(Space::device, double);

}  // namespace metamr::soft
