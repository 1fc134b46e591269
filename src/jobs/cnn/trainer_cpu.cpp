#include "jobs/cnn/trainer.hpp"
#include "metamr/cpu/cpu.hpp"

namespace metamr::cnn {

template struct Training<Space::host, float>;
template struct Training<Space::host, double>;

}  // namespace metamr::cnn
