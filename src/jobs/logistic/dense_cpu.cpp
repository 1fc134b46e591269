#include "jobs/logistic/solver.hpp"
#include "metamr/cpu/cpu.hpp"

namespace metamr::logistic {

template struct Stages<Space::host, float, MatrixView<const float>>;
template struct Stages<Space::host, double, MatrixView<const double>>;

}  // namespace metamr::logistic
