#include <algorithm>

#include "jobs/linear/design.hpp"
#include "metamr/core/buffer.hpp"
#include "metamr/cuda/cuda.hpp"

// The Gram matrix on double-precision tensor cores, converting and shifting on the way in. cuBLAS would need a copy
// of the data in double, and leaves most of the GPU idle on a matrix so tall and thin.
//
// Columns are cut into panels. A block takes one pair of panels and one slice of the rows, and a second kernel adds
// the slices in order.

namespace metamr::linear {
namespace {

constexpr int warp = 32;
constexpr int warps = 8;  // 2 down by 4 across, dealt the 16 × 8 tiles in turn, so a triangle keeps all of them busy
constexpr int threads = warps * warp;

/// c += a·b for a tile of 16 × 8 and four rows of data, in the register layout of PTX's mma.
__device__ __forceinline__ void multiply_add(double (&c)[4], const double (&a)[2], double b) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
      : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
      : "d"(a[0]), "d"(a[1]), "d"(b));
#elif __CUDA_ARCH__ >= 800
  for (int half = 0; half < 2; ++half) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(c[2 * half]), "+d"(c[2 * half + 1])
        : "d"(a[half]), "d"(b));
  }
#else
  const int lane = threadIdx.x % warp;
  for (int k = 0; k < 4; ++k) {
    for (int cell = 0; cell < 4; ++cell) {
      c[cell] +=
          __shfl_sync(~0U, a[cell / 2], lane / 4 * 4 + k) * __shfl_sync(~0U, b, (lane % 4 * 2 + cell % 2) * 4 + k);
    }
  }
#endif
}

struct PanelPair {
  int down;
  int across;  // at most `down`

  __device__ explicit PanelPair(int index) : down(static_cast<int>((sqrt(8.0 * index + 1) - 1) / 2)) {
    across = index - down * (down + 1) / 2;
  }
};

/// `Groups` is the panel's width in warps' worth of columns.
template <class T, int Groups>
class GramBlock {
 public:
  static constexpr int panel = Groups * warp;
  static constexpr int rows_per_warp = Groups == 2 ? 4 : 2;
  static constexpr int half_rows = warps * rows_per_warp;

  /// Its halves hold the two panels or, on the diagonal, twice the rows of one. The padding avoids bank conflicts.
  struct Shared {
    double stage[2][half_rows][panel + 4];
    double shift[2][panel];
  };

  __device__ GramBlock(const Design<T>& design, PanelPair pair, Shared& shared)
      : design_(design), shared_(shared), first_{pair.down * panel, pair.across * panel} {
    const int size = static_cast<int>(design.columns());
    for (int i = threadIdx.x; i < 2 * panel; i += threads) {
      const int column = (i < panel ? first_[0] : first_[1]) + i % panel;
      shared.shift[i / panel][i % panel] = column < size - 1 ? design.shift[column] : 0;
    }
    for (int i = 0; i < Groups; ++i) {
      for (int j = 0; j < Groups; ++j) {
        const int down = first_[0] + tile_row(i);
        const int across = first_[1] + tile_column(j);
        if (down < size && across < size && across < down + 16) needed_ |= 1U << (i * Groups + j);
      }
    }
  }

  __device__ int stage_rows() const { return diagonal() ? 2 * half_rows : half_rows; }

  __device__ __forceinline__ void load(Index first_row, Index end) {
    const int d = static_cast<int>(design_.rows.x.columns());
    const int ones = static_cast<int>(design_.columns()) - 1;
    for_each_row([&](int half, int r, int row_in_stage) {
      const Index row = first_row + row_in_stage;
      const T* const x = design_.rows.x[row].data();
      const T* const y = design_.rows.y[row].data() - d;
#pragma unroll
      for (int g = 0; g < Groups; ++g) {
        const int column = first_[half] + g * warp + lane();
        T value = column == ones ? 1 : 0;
        if (row < end && column < ones) value = (column < d ? x : y)[column];
        loaded_[half][r][g] = value;
      }
    });
  }

  __device__ __forceinline__ void stage(Index first_row, Index end) {
    const int size = static_cast<int>(design_.columns());
    for_each_row([&](int half, int r, int row_in_stage) {
      const Index row = first_row + row_in_stage;
      const double root = row < end ? design_.root_weight(row) : 0;
#pragma unroll
      for (int g = 0; g < Groups; ++g) {
        const int column = g * warp + lane();
        if (first_[half] + g * warp >= size) break;
        shared_.stage[half][r * warps + warp_index()][column] =
            root * (loaded_[half][r][g] - shared_.shift[half][column]);
      }
    });
  }

  __device__ __forceinline__ void multiply() {
    if (needed_ == 0) return;
    multiply(0, diagonal() ? 0 : 1);
    if (diagonal()) multiply(1, 1);
  }

  __device__ void store(double* square) const {
#pragma unroll
    for (int i = 0; i < Groups; ++i) {
#pragma unroll
      for (int j = 0; j < Groups; ++j) {
        if (!needs(i, j)) continue;
        double* const corner = square + (tile_row(i) + lane() / 4) * panel + tile_column(j) + lane() % 4 * 2;
        *reinterpret_cast<double2*>(corner) = {sums_[i][j][0], sums_[i][j][1]};
        *reinterpret_cast<double2*>(corner + 8 * panel) = {sums_[i][j][2], sums_[i][j][3]};
      }
    }
  }

 private:
  static __device__ int lane() { return threadIdx.x % warp; }
  static __device__ int warp_index() { return threadIdx.x / warp; }
  static __device__ int tile_row(int i) { return 16 * (2 * i + warp_index() / 4); }
  static __device__ int tile_column(int j) { return 8 * (4 * j + warp_index() % 4); }
  __device__ bool diagonal() const { return first_[0] == first_[1]; }
  __device__ bool needs(int i, int j) const { return (needed_ >> (i * Groups + j) & 1U) != 0; }

  template <class Visit>
  __device__ __forceinline__ void for_each_row(const Visit& visit) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
#pragma unroll
      for (int r = 0; r < rows_per_warp; ++r)
        visit(half, r, (diagonal() ? half * half_rows : 0) + r * warps + warp_index());
    }
  }

  __device__ __forceinline__ void multiply(int down_half, int across_half) {
#pragma unroll
    for (int k = 0; k < half_rows; k += 4) {
      const double* const down = &shared_.stage[down_half][k + lane() % 4][lane() / 4];
      const double* const across = &shared_.stage[across_half][k + lane() % 4][lane() / 4];
      double b[Groups];
#pragma unroll
      for (int j = 0; j < Groups; ++j) b[j] = across[tile_column(j)];
#pragma unroll
      for (int i = 0; i < Groups; ++i) {
        if (!needs(i, 0)) continue;  // a row's needed tiles start at its first
        const double a[2] = {down[tile_row(i)], down[tile_row(i) + 8]};
#pragma unroll
        for (int j = 0; j < Groups; ++j) {
          if (needs(i, j)) multiply_add(sums_[i][j], a, b[j]);
        }
      }
    }
  }

  const Design<T>& design_;
  Shared& shared_;
  int first_[2];  // column of each half
  unsigned needed_ = 0;
  T loaded_[2][rows_per_warp][Groups];
  double sums_[Groups][Groups][4] = {};
};

template <int Groups>
constexpr int resident_blocks = Groups == 2 ? 3 : 2;

template <class T, int Groups>
__global__ void __launch_bounds__(threads, resident_blocks<Groups>)
    gram_kernel(const __grid_constant__ Design<T> design, int pairs, Index slice_rows, double* squares) {
  using Block = GramBlock<T, Groups>;
  __shared__ typename Block::Shared shared;
  Block block{design, PanelPair{static_cast<int>(blockIdx.x % pairs)}, shared};
  const Index first = blockIdx.x / pairs * slice_rows;
  const Index end = min(first + slice_rows, design.rows.size());
  block.load(first, end);
  for (Index row = first; row < end; row += block.stage_rows()) {
    __syncthreads();
    block.stage(row, end);
    __syncthreads();
    block.load(row + block.stage_rows(), end);  // in flight during the multiplication
    block.multiply();
  }
  block.store(squares + Index{blockIdx.x} * Block::panel * Block::panel);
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

template <class T, int Groups>
void run_gram(const DeviceLevel& level, const Design<T>& design, double* gram) {
  using Block = GramBlock<T, Groups>;
  const auto divide_up = [](Index n, Index divisor) { return (n + divisor - 1) / divisor; };
  const CudaScope cuda{level};
  const Index size = design.columns();
  const Index panels = divide_up(size, Block::panel);
  const auto pairs = static_cast<int>(panels * (panels + 1) / 2);
  const int waves = pairs == 1 ? 1 : 6;  // pairs differ in their work, which more and shorter blocks even out
  const Index wanted = std::max(waves * resident_blocks<Groups> * cuda.multiprocessors / pairs, 1);
  const Index stage = 2 * Block::half_rows;
  const Index slice_rows = std::max<Index>(divide_up(design.rows.size(), wanted * stage), 4) * stage;
  const auto slices = static_cast<int>(divide_up(design.rows.size(), slice_rows));

  Buffer<double> squares{level, Index{slices} * pairs * Block::panel * Block::panel, Allocation::scratch};
  gram_kernel<T, Groups><<<slices * pairs, threads, 0, cuda.stream>>>(design, pairs, slice_rows, squares.data());
  add_slices_kernel<<<static_cast<unsigned>(divide_up(size * size, threads)), threads, 0, cuda.stream>>>(
      squares.data(), Block::panel, pairs, slices, size, gram);
  check_cuda(cudaGetLastError(), "launching the Gram kernels");
}

}  // namespace

template <class T>
void add_gram(const DeviceLevel& level, const Design<T>& design, double* gram) {
  design.columns() <= GramBlock<T, 2>::panel ? run_gram<T, 2>(level, design, gram)
                                             : run_gram<T, 3>(level, design, gram);
}

template void add_gram(const DeviceLevel&, const Design<float>&, double*);
template void add_gram(const DeviceLevel&, const Design<double>&, double*);

}  // namespace metamr::linear
