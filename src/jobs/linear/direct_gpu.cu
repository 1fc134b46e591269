#include "jobs/linear/direct.hpp"
#include "metamr/cuda/cuda.cuh"

namespace metamr::linear {

METAMR_LINEAR_DIRECT(Space::device, float);
METAMR_LINEAR_DIRECT(Space::device, double);

}  // namespace metamr::linear
