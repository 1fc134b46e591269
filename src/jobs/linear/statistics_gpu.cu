#include "jobs/linear/statistics_passes.hpp"
#include "metamr/cuda/cuda.cuh"

namespace metamr::linear {

METAMR_LINEAR_STATISTICS(Space::device, float);
METAMR_LINEAR_STATISTICS(Space::device, double);

}  // namespace metamr::linear
