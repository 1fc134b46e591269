#include "jobs/admm/solver.hpp"
#include "metamr/cpu/cpu.hpp"

namespace metamr::admm {

METAMR_ADMM_STAGES(Space::host);

}  // namespace metamr::admm
