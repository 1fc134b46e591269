#include "jobs/cnn/trainer.hpp"
#include "metamr/cuda/cuda.cuh"

namespace metamr::cnn {

template struct Training<Space::device, float>;
template struct Training<Space::device, double>;

}  // namespace metamr::cnn
