#include "jobs/logistic/solver.hpp"
#include "metamr/cuda/cuda.cuh"

namespace metamr::logistic {

template struct Stages<Space::device, float, MatrixView<const float>>;
template struct Stages<Space::device, double, MatrixView<const double>>;

}  // namespace metamr::logistic
