#include "jobs/linear/descent.hpp"
#include "metamr/cpu/cpu.hpp"

namespace metamr::linear {

METAMR_LINEAR_DESCENT(Space::host, float);
METAMR_LINEAR_DESCENT(Space::host, double);

}  // namespace metamr::linear
