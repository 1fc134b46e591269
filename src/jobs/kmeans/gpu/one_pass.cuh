#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "jobs/kmeans/gpu/one_pass_kernel.cuh"
#include "metamr/cuda/launch.hpp"

namespace metamr::kmeans::gpu::one_pass {

inline constexpr int widest = 28;
inline constexpr int most_cells = 512;
static_assert(widest + extra_cells <= warp_size);

/// Whether a warp can keep a whole tally in shared memory, with a lane for each column.
inline bool fits(Index clusters, Index columns) {
  return columns <= widest && clusters * (columns + extra_cells) <= most_cells;
}

struct JoinArguments {
  const Cell* tables;
  int count;
  MatrixView<double> sums;
  Mass* masses;
};

/// A block for each cluster and a lane for each cell. Its warps share out the tables.
static __global__ void __launch_bounds__(warp_size* warp_size) join_kernel(const JoinArguments join) {
  __shared__ Cell totals[warp_size][warp_size];
  const unsigned lane = threadIdx.x % warp_size;
  const unsigned warp = threadIdx.x / warp_size;
  const Index columns = join.sums.columns();
  const Index cells = columns + extra_cells;
  Cell total{};
  const auto add = [&](Cell cell) { total = {total.x + cell.x, total.y + cell.y}; };
  if (lane < cells) {
#pragma unroll 8
    for (Index table = warp; table < join.count; table += warp_size) {
      add(join.tables[(table * gridDim.x + blockIdx.x) * cells + lane]);
    }
  }
  totals[warp][lane] = total;
  __syncthreads();
  if (warp > 0) return;
  for (int other = 1; other < warp_size; ++other) add(totals[other][lane]);
  totals[0][lane] = total;
  __syncwarp();
  if (lane < columns) join.sums[blockIdx.x][lane] = total.x;
  if (lane > 0) return;
  const Cell counts = totals[0][columns + 1];
  Mass mass{totals[0][columns].x, 0, static_cast<Index>(counts.x), static_cast<Index>(counts.y)};
  for (int c = 0; c < columns; ++c) mass.squares += totals[0][c].y;
  join.masses[blockIdx.x] = mass;
}

template <class T>
SharedLayout lay_out(Index clusters, Index columns, int width) {
  int used = 0;
  const auto carve = [&](Index bytes) { return std::exchange(used, used + round_up(bytes, 16)); };
  SharedLayout layout{};
  carve(clusters * width * sizeof(float));
  layout.origin = carve(width * sizeof(T));
  layout.half_squares = carve(clusters * sizeof(float));
  layout.drifts = carve(clusters * sizeof(float));
  layout.exact_centers = carve(clusters * columns * sizeof(double));
  layout.first_warp = std::exchange(used, 0);
  carve(clusters * (columns + extra_cells) * sizeof(Cell));
  layout.queue = carve(queue_rows * sizeof(Index));
  layout.batch = carve(batch_rows * batch_stride<T>(width));
  layout.warp_bytes = used;
  return layout;
}

template <class T, int Width = 4>
auto kernel_for(int width) -> void (*)(Arguments<T>) {
  if constexpr (Width < widest) {
    if (width > Width) return kernel_for<T, Width + 4>(width);
  }
  return kernel<T, Width>;
}

/// Labels in f32 and tallies in the same pass over the rows, of which there must be some.
template <class T>
class OnePass final : public Assigner {
 public:
  OnePass(const DeviceLevel& leaf, const Rows<T>& rows, const AssignerOptions& options)
      : leaf_(leaf),
        rows_(rows),
        width_(static_cast<int>(round_up(rows.x.columns(), 4))),
        frame_(leaf, place_rows(leaf, rows.x)),
        centers_(leaf, frame_, options.clusters, {options.clusters, width_}),
        shared_(lay_out<T>(options.clusters, rows.x.columns(), width_)),
        grid_(plan_grid()),
        labels_(leaf, rows.size(), Allocation::scratch),
        margins_(leaf, options.skip ? rows.size() : 0, Allocation::scratch),
        block_tables_(leaf, grid_.blocks * options.clusters * (rows.x.columns() + extra_cells), Allocation::scratch) {}

  void assign(MatrixView<const double> centers, const Totals<Tally, std::byte>* changes) override {
    const auto address_bits = reinterpret_cast<std::uintptr_t>(rows_.x.data()) | rows_.x.stride() * sizeof(T);
    const Arguments<T> job{.x = rows_.x,
                           .weights = rows_.weights,
                           .exact_centers = centers,
                           .centers = centers_.update(centers),
                           .origin = frame_.origin.data(),
                           .scale = static_cast<T>(frame_.scale),
                           .labels = labels_.data(),
                           .margins = margins_.data(),
                           .is_labelled = std::exchange(is_labelled_, true),
                           .has_whole_pieces = address_bits % 16 == 0 && rows_.x.columns() == width_,
                           .block_tables = changes != nullptr ? block_tables_.data() : nullptr,
                           .shared = shared_};
    const CudaScope cuda{leaf_};
    launch(cuda, kernel_for<T>(width_), grid_, job);
    if (changes == nullptr) return;
    launch(cuda, join_kernel, {.blocks = static_cast<int>(centers.rows()), .threads = warp_size * warp_size},
           JoinArguments{block_tables_.data(), grid_.blocks, changes->matrix(offset_sums),
                         changes->matrix(masses).data()});
  }

  View<const Label> labels() const override { return labels_.view(); }

 private:
  LaunchShape plan_grid() const {
    const CudaScope cuda{leaf_};
    const int warps = std::min(most_threads / warp_size, (cuda.shared_bytes - shared_.first_warp) / shared_.warp_bytes);
    LaunchShape grid{.threads = warps * warp_size, .shared_bytes = shared_.first_warp + warps * shared_.warp_bytes};
    const Index resident = resident_blocks(cuda, reinterpret_cast<const void*>(kernel_for<T>(width_)), grid);
    grid.blocks = static_cast<int>(std::min(resident, divide_up(rows_.size(), warps * tile_rows)));
    return grid;
  }

  DeviceLevel leaf_;
  Rows<T> rows_;
  int width_;
  Frame frame_;
  RoundedCenters<float> centers_;
  SharedLayout shared_;
  LaunchShape grid_;
  Buffer<Label> labels_;
  Buffer<float> margins_;
  Buffer<Cell> block_tables_;
  bool is_labelled_ = false;
};

}  // namespace metamr::kmeans::gpu::one_pass
