#include "jobs/grid/softmax_tiles.hpp"
#include "metamr/cuda/cuda.cuh"

namespace metamr::grid {

METAMR_SOFTMAX_SUMS(Space::device, float);
METAMR_SOFTMAX_SUMS(Space::device, double);

}  // namespace metamr::grid
