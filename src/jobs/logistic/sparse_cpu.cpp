#include "jobs/logistic/solver.hpp"
#include "metamr/cpu/cpu.hpp"

namespace metamr::logistic {

template struct Stages<Space::host, float, SparseMatrixView<float>>;
template struct Stages<Space::host, double, SparseMatrixView<double>>;

}  // namespace metamr::logistic
