#include <algorithm>

#include "jobs/soft/full_factors.cuh"
#include "jobs/soft/full_gpu.hpp"
#include "jobs/soft/full_kernels.cuh"
#include "metamr/cuda/cuda.cuh"

namespace metamr::soft {
namespace {

LaunchShape shape_for_warps(Index count) {
  return {.blocks = static_cast<int>(divide_up(count, block_warps)), .threads = block_warps * warp_lanes};
}

}  // namespace

template <class T>
void FusedProducts<T>::write_log_densities(const Components<const double>& model,
                                           MatrixView<double> log_densities) const {
  const Index k = model.centers.rows();
  const Index width = round_up(model.centers.columns(), panel_width);
  Buffer<double> centers{level, k * width, Allocation::scratch};
  Buffer<double> factors{level, k * width * width, Allocation::scratch};
  for_each(level, factors.size(), PadComponents{model, width, centers.data(), factors.data()});
  launch(CudaScope{level}, density_kernel<T>, shape_for_warps(divide_up(rows.size(), whitened_rows)),
         DensityArguments<T>{rows.x, static_cast<int>(width), centers.data(), factors.data(), model.log_peaks.data(),
                             log_densities});
}

template <class T>
void FusedProducts<T>::add_outer_products(MatrixView<const double> origins, MatrixView<const double> shares,
                                          MatrixView<double> totals) const {
  constexpr Index least_slice_rows = 128;
  const CudaScope cuda{level};
  const Index k = origins.rows();
  const Index side = origins.columns() + 1;
  const Index panels = divide_up(origins.columns(), panel_width);
  const Index pairs = panels * (panels + 1) / 2;
  const Index resident =
      Index{block_warps} * resident_blocks(cuda, reinterpret_cast<const void*>(product_kernel<T>), shape_for_warps(1));
  const Index most_slices = std::max<Index>(resident / (k * pairs), 1);
  const Index slice_rows = std::max(round_up(divide_up(rows.size(), most_slices), 4), least_slice_rows);
  MatrixBuffer<double> slices{level, divide_up(rows.size(), slice_rows), k * side * side, Allocation::scratch};
  launch(
      cuda, product_kernel<T>, shape_for_warps(slices.rows() * k * pairs),
      ProductArguments<T>{rows.x, rows.weights, origins, shares, static_cast<int>(pairs), slice_rows, slices.view()});
  for_each(level, slices.columns(), AddSlices{slices.view(), side, totals.data()});
}

void derive_quickly(const DeviceLevel& level, Mixture& mixture, bool widens) {
  const MixtureShape& shape = mixture.shape;
  // Each covariance gets one multiprocessor, which on a wide one is slower than LAPACK on a core.
  if (shape.columns > (shape.k < 4 ? 256 : 1024)) return derive(mixture, widens);
  const Components<double> model = mixture.view();
  constexpr Index most_shared_bytes = 48 << 10;
  const Index bytes = shape.spread() * Index{sizeof(double)};
  const bool fits = bytes <= most_shared_bytes;
  launch(CudaScope{level}, factor_kernel,
         {static_cast<int>(shape.k), factor_threads, fits ? static_cast<int>(bytes) : 0},
         FactorArguments{shape, model, fits});
}

template struct FusedProducts<float>;
template struct FusedProducts<double>;

}  // namespace metamr::soft
