#include "jobs/linear/direct.hpp"
#include "metamr/cpu/cpu.hpp"

namespace metamr::linear {

METAMR_LINEAR_DIRECT(Space::host, float);
METAMR_LINEAR_DIRECT(Space::host, double);

}  // namespace metamr::linear
