#include "jobs/kmeans/lloyd.hpp"
#include "metamr/cuda/cuda.cuh"

namespace metamr::kmeans {

METAMR_KMEANS_LLOYD(Space::device, float);
METAMR_KMEANS_LLOYD(Space::device, double);

}  // namespace metamr::kmeans
