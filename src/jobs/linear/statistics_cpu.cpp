#include "jobs/linear/statistics_passes.hpp"
#include "metamr/cpu/cpu.hpp"

namespace metamr::linear {

METAMR_LINEAR_STATISTICS(Space::host, float);
METAMR_LINEAR_STATISTICS(Space::host, double);

}  // namespace metamr::linear
