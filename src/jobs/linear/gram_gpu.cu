#include <algorithm>

#include "jobs/linear/design.hpp"
#include "jobs/linear/gram_tiles.cuh"
#include "metamr/core/buffer.hpp"
#include "metamr/cuda/cuda.hpp"

// The Gram matrix on double-precision tensor cores, converting and shifting on the way in. cuBLAS would need a copy
// of the data in double, and leaves most of the GPU idle on a matrix so tall and thin.
//
// Columns are cut into panels. A block takes one pair of panels and one slice of the rows, and a second kernel adds
// the slices in order.

namespace metamr::linear {
namespace {

/// Brings runs of one column to shared memory, shifted, weighted and in double.
template <class T, class Panel>
class ColumnLoader {
  static constexpr int run_rows = Panel::run_rows;

 public:
  /// A column beyond the design is idle.
  __device__ ColumnLoader(const Design<T>& design, Index column, Index first_row, Index end)
      : design_(design), row_(first_row), end_(end), used_(column < design.columns()) {
    for (T& value : values_) value = 1;
    const Index d = design.rows.x.columns();
    if (column >= design.columns() - 1) return;
    stride_ = column < d ? design.rows.x.stride() : design.rows.y.stride();
    next_ = (column < d ? design.rows.x.data() + column : design.rows.y.data() + (column - d)) + first_row * stride_;
    shift_ = design.shift[column];
  }

  __device__ __forceinline__ void load() {
    const int rows = static_cast<int>(::min(end_ - row_, Index{run_rows}));
    if (design_.roots != nullptr && rows > 0) {
      for (const int r : {0, rows / 2, rows - 1})
        asm volatile("prefetch.global.L1 [%0];" ::"l"(design_.roots + row_ + r));
    }
    if (next_ == nullptr) return;
    const T* value = next_;
#pragma unroll
    for (int r = 0; r < run_rows; ++r, value += stride_) {
      if (r < rows) values_[r] = __ldg(value);  // past the end, `store` multiplies whatever is here by 0
    }
  }

  /// Writes the loaded run down from `top`, and moves on by a stage's rows.
  __device__ __forceinline__ void store(double* top, int stage_rows) {
    if (!used_) return;
    const bool is_whole = row_ + run_rows <= end_;
    if (design_.roots != nullptr && is_whole) {
#pragma unroll
      for (int r = 0; r < run_rows; ++r)
        top[r * Panel::pitch] = (values_[r] - shift_) * __ldg(design_.roots + row_ + r);
    } else {
#pragma unroll
      for (int r = 0; r < run_rows; ++r) top[r * Panel::pitch] = values_[r] - shift_;
      if (design_.rows.weights != nullptr || !is_whole) {
#pragma unroll 2
        for (int r = 0; r < run_rows; ++r) top[r * Panel::pitch] *= row_ + r < end_ ? design_.root_weight(row_ + r) : 0;
      }
    }
    row_ += stage_rows;
    if (next_ != nullptr) next_ += stage_rows * stride_;
  }

 private:
  const Design<T>& design_;
  Index row_;
  Index end_;
  bool used_;
  const T* next_ = nullptr;  // null for the column of ones
  Index stride_ = 0;
  double shift_ = 0;
  T values_[run_rows];
};

template <class T>
struct GramArguments {
  Design<T> design;
  int pairs;
  int runs;  // in a stage
  Index slice_rows;
  double* squares;
};

/// Half the warps load one stage while the other half multiply the one before. Only the widest panels come in pairs.
template <class T, class Panel>
__global__ void __launch_bounds__(2 * threads, 1) gram_kernel(const __grid_constant__ GramArguments<T> job) {
  extern __shared__ double stages[];
  const int stage_cells = job.runs * Panel::run_cells;
  for (int i = threadIdx.x; i < 2 * stage_cells; i += 2 * threads) stages[i] = 0;
  __syncthreads();

  const TrianglePosition pair{static_cast<int>(blockIdx.x % job.pairs)};
  const bool diagonal = pair.down == pair.across;
  const int size = static_cast<int>(job.design.columns());
  const int stage_rows = (diagonal ? job.runs : 1) * Panel::run_rows;
  const Index first = blockIdx.x / job.pairs * job.slice_rows;
  const Index end = ::min(first + job.slice_rows, job.design.rows.size());
  const auto count = static_cast<int>((end - first + stage_rows - 1) / stage_rows);

  if (threadIdx.x >= threads) {
    const int run = (threadIdx.x - threads) / ::min(size, Panel::width);
    const int column = (threadIdx.x - threads) % ::min(size, Panel::width);
    const int source = run < job.runs ? (run == 0 ? pair.down : pair.across) * Panel::width + column : size;
    ColumnLoader<T, Panel> loader{job.design, source, first + (diagonal ? run * Panel::run_rows : 0), end};
    loader.load();
    for (int stage = 0; stage < count; ++stage) {
      loader.store(stages + stage % 2 * stage_cells + run * Panel::run_cells + column, stage_rows);
      __barrier_sync(1);
      loader.load();
    }
    return;
  }

  const auto multiply = [&](auto tiles) {
    for (int stage = 0; stage < count; ++stage) {
      __barrier_sync(1);
      tiles.multiply(stages + stage % 2 * stage_cells, job.runs);
    }
    tiles.store(job.squares + Index{blockIdx.x} * Panel::width * Panel::width);
  };
  const int blocks_down = (::min(size - pair.down * Panel::width, Panel::width) + 15) / 16;
  const int mine = (blocks_down * (blocks_down + 1) / 2 - warp_index() + warps - 1) / warps;
  if (Panel::groups == 3 && !diagonal) return multiply(SquareTiles<Panel>{});
  if (Panel::groups == 3 && mine == 3) return multiply(TriangleTiles<Panel, 3>{});
  if (Panel::groups >= 2 && mine == 2) return multiply(TriangleTiles<Panel, 2>{});
  if (mine == 1) return multiply(TriangleTiles<Panel, 1>{});
  multiply(NoTiles{});
}

__global__ void add_slices_kernel(const double* squares, int panel, int pairs, int slices, Index size, double* gram) {
  const Index cell = Index{blockIdx.x} * threads + threadIdx.x;
  const Index i = cell / size;
  const Index j = cell % size;
  if (i >= size || j > i) return;
  const Index pair = i / panel * (i / panel + 1) / 2 + j / panel;
  const double* const first = squares + (pair * panel + i % panel) * panel + j % panel;
  double sum = 0;
#pragma unroll 16
  for (Index slice = 0; slice < slices; ++slice) sum += first[slice * pairs * panel * panel];
  gram[cell] += sum;
}

/// False if two stages of this shape do not fit the GPU's shared memory.
template <class Panel, class T>
bool run_gram(const DeviceLevel& level, const Design<T>& design, double* gram) {
  const char* const action = "launching the Gram kernels";
  const CudaScope cuda{level};
  const Index size = design.columns();
  constexpr int bytes_per_run = 2 * Panel::run_cells * sizeof(double);
  int shared_bytes = 0;
  check_cuda(cudaDeviceGetAttribute(&shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, cuda.device), action);
  const int runs =
      std::min(threads / static_cast<int>(std::min<Index>(size, Panel::width)), shared_bytes / bytes_per_run);
  if (runs < 2) return false;
  check_cuda(cudaFuncSetAttribute(gram_kernel<T, Panel>, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
             action);

  const Index panels = divide_up(size, Panel::width);
  const auto pairs = static_cast<int>(panels * (panels + 1) / 2);
  const int waves = pairs == 1 ? 1 : 14;  // pairs differ in their work, which more and shorter blocks even out
  const Index wanted = std::max(waves * cuda.multiprocessors / pairs, 1);
  const Index stage_rows = runs * Panel::run_rows;
  const Index slice_rows = std::max<Index>(divide_up(design.rows.size(), wanted * stage_rows), 4) * stage_rows;
  const auto slices = static_cast<int>(divide_up(design.rows.size(), slice_rows));

  Buffer<double> squares{level, Index{slices} * pairs * Panel::width * Panel::width, Allocation::scratch};
  gram_kernel<T, Panel><<<slices * pairs, 2 * threads, runs * bytes_per_run, cuda.stream>>>(
      {design, pairs, runs, slice_rows, squares.data()});
  add_slices_kernel<<<static_cast<unsigned>(divide_up(size * size, threads)), threads, 0, cuda.stream>>>(
      squares.data(), Panel::width, pairs, slices, size, gram);
  check_cuda(cudaGetLastError(), action);
  return true;
}

}  // namespace

template <class T>
void add_gram(const DeviceLevel& level, const Design<T>& design, double* gram) {
  const bool launched = (design.columns() <= 32 && run_gram<Panels<1, 32>>(level, design, gram)) ||
                        (design.columns() <= 64 && run_gram<Panels<2, 32>>(level, design, gram)) ||
                        run_gram<Panels<3, 32>>(level, design, gram) || run_gram<Panels<3, 16>>(level, design, gram);
  if (!launched) throw Error{"this GPU has too little shared memory for the direct solver"};
}

template void add_gram(const DeviceLevel&, const Design<float>&, double*);
template void add_gram(const DeviceLevel&, const Design<double>&, double*);

}  // namespace metamr::linear
