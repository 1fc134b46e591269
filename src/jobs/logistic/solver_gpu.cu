#include "jobs/logistic/solver.hpp"
#include "metamr/cuda/cuda.cuh"

namespace metamr::logistic {

METAMR_LOGISTIC_STAGES(Space::device, float);
METAMR_LOGISTIC_STAGES(Space::device, double);

}  // namespace metamr::logistic
