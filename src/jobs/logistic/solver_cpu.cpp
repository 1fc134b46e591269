#include "jobs/logistic/solver.hpp"
#include "metamr/cpu/cpu.hpp"

namespace metamr::logistic {

METAMR_LOGISTIC_STAGES(Space::host, float);
METAMR_LOGISTIC_STAGES(Space::host, double);

}  // namespace metamr::logistic
