#pragma once

#include <algorithm>

#include "fused/kernel.cuh"
#include "fused/many_centers.cuh"
#include "parts/device_array.cuh"

namespace matrix_map {

template <class F>
struct FusedKernel {
  void (*function)(Problem, F, SplitModel, PartialTotals, Boxes);
  int shared_bytes;
};

template <class Shape, class F>
FusedKernel<F> fused_kernel() {
  if constexpr (Shape::centers > 64) {
    return {many_center_map<Shape, F>, sizeof(ManyCenterMemory<Shape>)};
  } else {
    return {fused_map<Shape, F>, sizeof(FusedMemory<Shape>)};
  }
}

/// A round on tiles of `Shape`, or none if they are too small for the problem or too large for the device.
template <class Shape, class F>
Round fused_round(const Problem& p, F f) {
  const FusedKernel<F> kernel = fused_kernel<Shape, F>();
  if (p.d > Shape::columns || p.k > Shape::centers) return {};
  if (kernel.shared_bytes > device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)) return {};
  const int blocks =
      static_cast<int>(std::min<std::int64_t>(p.rows / (Shape::rows * Shape::teams) + 1,
                                              resident_blocks(kernel.function, Shape::threads, kernel.shared_bytes)));

  PartialTotals partial{nullptr, blocks * Shape::teams, Shape::centers, Shape::columns};
  const DeviceArray<float> tables(partial.row_start(partial.count, 0));
  const ModelSplitter splitter(Shape::centers, Shape::columns, false);
  const Boxes boxes = describe_boxes<Shape>(p);
  return [=]() mutable {
    partial.values = tables.data();
    kernel.function<<<blocks, Shape::threads, kernel.shared_bytes>>>(p, f, splitter.launch(p, F::score), partial,
                                                                     boxes);
    launch_join_totals(p, partial);
    check(cudaGetLastError());
  };
}

}  // namespace matrix_map
