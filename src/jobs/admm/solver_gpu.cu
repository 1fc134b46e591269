#include "jobs/admm/solver.hpp"
#include "metamr/cuda/cuda.cuh"

namespace metamr::admm {

METAMR_ADMM_STAGES(Space::device);

}  // namespace metamr::admm
