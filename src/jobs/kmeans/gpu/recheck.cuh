#pragma once

#include "jobs/kmeans/gpu/screen.cuh"

namespace metamr::kmeans::gpu {

/// Queues giving each listed row the nearest of its candidates in double precision, and a margin of 0.
template <class T>
void recheck(const DeviceLevel& leaf, MatrixView<const T> x, RowList list, MatrixView<const double> centers,
             Candidates candidates, Verdicts verdicts);

}  // namespace metamr::kmeans::gpu
