#include "jobs/smooth/survey_pass.hpp"
#include "metamr/cuda/cuda.cuh"

namespace metamr::smooth {

METAMR_SURVEY(Space::device, float);
METAMR_SURVEY(Space::device, double);

}  // namespace metamr::smooth
