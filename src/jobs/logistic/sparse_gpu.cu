#include "jobs/logistic/solver.hpp"
#include "metamr/cuda/cuda.cuh"

namespace metamr::logistic {

template struct Stages<Space::device, float, SparseMatrixView<float>>;
template struct Stages<Space::device, double, SparseMatrixView<double>>;

}  // namespace metamr::logistic
