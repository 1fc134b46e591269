#include "jobs/kmeans/seeding.hpp"
#include "metamr/cuda/cuda.cuh"

namespace metamr::kmeans {

METAMR_KMEANS_SEEDING(Space::device, float);
METAMR_KMEANS_SEEDING(Space::device, double);

}  // namespace metamr::kmeans
