#include "jobs/smooth/survey_pass.hpp"
#include "metamr/cpu/cpu.hpp"

namespace metamr::smooth {

METAMR_SURVEY(Space::host, float);
METAMR_SURVEY(Space::host, double);

}  // namespace metamr::smooth
