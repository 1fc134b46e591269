#include "jobs/linear/descent.hpp"
#include "metamr/cuda/cuda.cuh"

namespace metamr::linear {

METAMR_LINEAR_DESCENT(Space::device, float);
METAMR_LINEAR_DESCENT(Space::device, double);

}  // namespace metamr::linear
