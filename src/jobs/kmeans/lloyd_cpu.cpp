#include "jobs/kmeans/lloyd.hpp"
#include "metamr/cpu/cpu.hpp"

namespace metamr::kmeans {

METAMR_KMEANS_LLOYD(Space::host, float);
METAMR_KMEANS_LLOYD(Space::host, double);

}  // namespace metamr::kmeans
