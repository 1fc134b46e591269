#include "jobs/grid/softmax_tiles.hpp"
#include "metamr/cpu/cpu.hpp"

namespace metamr::grid {

METAMR_SOFTMAX_SUMS(Space::host, float);
METAMR_SOFTMAX_SUMS(Space::host, double);

}  // namespace metamr::grid
