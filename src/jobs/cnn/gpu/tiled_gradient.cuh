#pragma once

#include "jobs/cnn/gpu/patches.cuh"
#include "jobs/cnn/tails.hpp"
#include "metamr/detail/cuda/tiles/warp_product.cuh"

// The gradient of a convolution's parameters, as the slopes of its results times its patches. A block has one group of
// filters and one slice, and goes through a chain of tiles, copying the next while it multiplies. A warp has `Runs`
// runs of eight of the window's packets, and one share of each tile's places.

namespace metamr::cnn::tiled {

inline constexpr int gradient_warps = 12;
inline constexpr int gradient_threads = gradient_warps * warp_size;
inline constexpr int run_packets = 8;
inline constexpr int most_runs = 3;

/// The packets from one row of 32 values in shared memory to the next.
inline constexpr int row_pitch = 9;
inline constexpr int gradient_sum_bytes = gradient_warps * group_columns * row_pitch * sizeof(float4);

struct GradientArguments {
  Patches at;
  int filters;
  Divisor share_warps;
  int chains;
  int stage_packets;  ///< of a tile in shared memory: its corners, its slopes and its patch
  const float* input;
  const float* slopes;
  float* partials;  ///< a row of parameters for each chain
};

METAMR_INLINE int packets_before_patch(const Patches& at) {
  return at.tile_places / packet + at.tile_places * row_pitch;
}

template <int Run>
__device__ __forceinline__ void start_slope_copies(const GradientArguments& job, int tile, int first_filter,
                                                   float4* slopes) {
  constexpr int runs = group_columns / Run;
  const int column = static_cast<int>(threadIdx.x % runs) * Run;
  const int first = tile * job.at.tile_places;
  const int rows = first_filter + column < job.filters ? job.at.places - first : 0;
#pragma unroll 1
  for (int row = static_cast<int>(threadIdx.x / runs); row < job.at.tile_places; row += gradient_threads / runs) {
    const float* const from = job.slopes + (row < rows ? (first + row) * job.filters + first_filter + column : 0);
    start_copy<Run * sizeof(float)>(reinterpret_cast<float*>(slopes + row * row_pitch) + column, from, row < rows);
  }
}

__device__ __forceinline__ void start_stage(const GradientArguments& job, int tile, int first_filter, int slice,
                                            float4* stage) {
  const Patches& at = job.at;
  float4* const slopes = stage + at.tile_places / packet;
  job.filters % packet == 0 ? start_slope_copies<packet>(job, tile, first_filter, slopes)
                            : start_slope_copies<1>(job, tile, first_filter, slopes);
  at.start_copies(job.input, tile, slice, stage + packets_before_patch(at));
  close_copy_group();
  const int first = tile * at.tile_places;
  const auto place = static_cast<int>(threadIdx.x);
  if (place < at.tile_places)
    reinterpret_cast<int*>(stage)[place] = at.corner_of(at.spot(first + place), at.spot(first));
}

/// Sums over the shares of what the warps have left in shared memory for the runs from `first_run` on. A warp has a row
/// for each filter: 32 weights, and four parts of the bias.
__device__ __forceinline__ void write_partials(const GradientArguments& job, int first_run, int first_filter, int slice,
                                               float* partial) {
  constexpr int row_values = row_pitch * packet;
  const Patches& at = job.at;
  const auto* const cells = reinterpret_cast<const float*>(shared_memory());
  const int rows = job.share_warps.value() * group_columns;
  const int taps = at.down.size * at.across.size;
  const auto total = [&](int row, int column) {
    float sum = 0;
#pragma unroll 2
    for (; row < gradient_warps * group_columns; row += rows) sum += cells[row * row_values + column];
    return sum;
  };
#pragma unroll 2
  for (int row = warp_index(); row < rows; row += gradient_warps) {
    const int filter = first_filter + row % group_columns;
    const int number = (first_run + row / group_columns) * run_packets + quad();
    const int channel = (slice * at.packets.value() + number % at.packets) * packet + quad_lane();
    if (filter < job.filters && number < at.window_packets() && channel < at.input.channels)
      partial[(filter * taps + number / at.packets) * at.input.channels + channel] = total(row, lane_index());
  }
  if (first_run > 0 || slice > 0 || threadIdx.x >= group_columns * packet) return;
  const auto row = static_cast<int>(threadIdx.x / packet);
  const float bias = quad_sum(total(row, group_columns + quad_lane()));
  if (quad_lane() == 0 && first_filter + row < job.filters)
    partial[job.filters * taps * at.input.channels + first_filter + row] = bias;
}

template <int Runs>
__global__ void __launch_bounds__(gradient_threads, 1) gradient_kernel(const __grid_constant__ GradientArguments job) {
  const Patches& at = job.at;
  auto* const memory = reinterpret_cast<float4*>(shared_memory());
  const int chain = static_cast<int>(blockIdx.x) % job.chains;
  const int slice = static_cast<int>(blockIdx.x) / job.chains % at.slices;
  const int first_filter = static_cast<int>(blockIdx.x) / job.chains / at.slices * group_columns;
  const int warp = warp_index();
  const int shares = gradient_warps / job.share_warps;
  int offsets[Runs];
#pragma unroll
  for (int run = 0; run < Runs; ++run)
    offsets[run] = at.offset_of((run * job.share_warps.value() + warp % job.share_warps) * run_packets + quad());

  // A lane multiplies the places 2t and 2t + 1 of a step. Its left rows are the filters 4g to 4g + 3, and the columns
  // of a right operand are one channel of each of eight packets.
  float sums[Runs][packet][2][4] = {};
  float biases[packet] = {};
  const int tiles = at.tiles();
#pragma unroll 1
  for (int tile = chain - job.chains, turn = 0; tile < tiles; tile += job.chains, turn ^= 1) {
    await_copies<0>();
    __syncthreads();
    if (tile + job.chains < tiles)
      start_stage(job, tile + job.chains, first_filter, slice, memory + (turn ^ 1) * job.stage_packets);
    if (tile < 0) continue;
    const float4* const stage = memory + turn * job.stage_packets;
    const float4* const slopes = stage + at.tile_places / packet + quad();
    const float4* const patch = stage + packets_before_patch(at);
#pragma unroll 1
    for (int place = warp / job.share_warps * 8 + 2 * quad_lane(); place < at.tile_places; place += 8 * shares) {
      const int* const corners = reinterpret_cast<const int*>(stage) + place;
      const auto first = load<float, packet>(&slopes[place * row_pitch].x);
      const auto second = load<float, packet>(&slopes[(place + 1) * row_pitch].x);
      const auto corner = load<int, 2>(corners);
      float left[2][4];
#pragma unroll
      for (int i = 0; i < packet; ++i) {
        biases[i] += first.values[i] + second.values[i];
        left[i / 2][i % 2] = before_cut(first.values[i]);
        left[i / 2][2 + i % 2] = before_cut(second.values[i]);
      }
#pragma unroll
      for (int run = 0; run < Runs; ++run) {
        const auto upper = load<float, packet>(&patch[corner.values[0] + offsets[run]].x);
        const auto lower = load<float, packet>(&patch[corner.values[1] + offsets[run]].x);
#pragma unroll
        for (int i = 0; i < packet; ++i) {
          const float right[2] = {before_cut(upper.values[i]), before_cut(lower.values[i])};
          multiply_add_tf32(sums[run][i][0], left[0], right);
          multiply_add_tf32(sums[run][i][1], left[1], right);
        }
      }
    }
  }

  const int parameters = job.filters * (at.down.size * at.across.size * at.input.channels + 1);
#pragma unroll
  for (int run = 0; run < Runs; ++run) {
    __syncthreads();
#pragma unroll
    for (int filter = 0; filter < packet; ++filter) {
      float4* const row = memory + (warp * group_columns + packet * quad() + filter) * row_pitch;
#pragma unroll
      for (int column = 0; column < 2; ++column) {
        const auto sum = [&](int channel) { return sums[run][channel][filter / 2][filter % 2 * 2 + column]; };
        row[2 * quad_lane() + column] = {sum(0), sum(1), sum(2), sum(3)};
      }
      reinterpret_cast<float*>(row)[group_columns + quad_lane()] = biases[filter];
    }
    __syncthreads();
    write_partials(job, run * job.share_warps.value(), first_filter, slice, job.partials + Index{chain} * parameters);
  }
}

}  // namespace metamr::cnn::tiled
