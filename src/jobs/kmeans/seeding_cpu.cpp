#include "jobs/kmeans/seeding.hpp"
#include "metamr/cpu/cpu.hpp"

namespace metamr::kmeans {

METAMR_KMEANS_SEEDING(Space::host, float);
METAMR_KMEANS_SEEDING(Space::host, double);

}  // namespace metamr::kmeans
