#pragma once

#include "jobs/cnn/gpu/patches.cuh"
#include "jobs/cnn/gpu/tiled_convolution.hpp"
#include "jobs/cnn/tails.hpp"
#include "metamr/detail/cuda/tiles/warp_product.cuh"

// A convolution's result, or the gradient of its input, as patches times weights. A warp has 64 places and one group
// of columns. Going backward, a place stands for stride × stride pixels, its phases, whose channels lie side by side.

namespace metamr::cnn::tiled {

inline constexpr int warp_places = 64;
inline constexpr int row_tiles = warp_places / 16;
inline constexpr int most_product_warps = 8;

struct ProductShape {
  Patches at;
  Sides output;
  int phases_down;
  Divisor phases_across;
  Divisor phase_columns;  ///< the output's channels, padded to packets

  METAMR_INLINE int columns() const { return phases_down * phases_across.value() * phase_columns.value(); }
  METAMR_INLINE int groups() const { return (columns() + group_columns - 1) / group_columns; }

  /// A step multiplies two packets.
  METAMR_INLINE int steps() const { return (at.window_packets() + 1) / 2; }
};

/// For each of a step's 256 weights, in the order in which lanes load them. Each lane then ends with the sums of four
/// neighbouring columns in either half of its group.
struct ArrangeWeights {
  ProductShape shape;
  bool goes_backward;
  Axis down;  ///< of the convolution itself
  Axis across;
  const float* weights;
  float* arranged;

  /// The convolution's tap that joins a phase to one of the backward window's, or -1.
  static __device__ int tap_behind(const Axis& own, const Axis& back, int phase, int tap) {
    const int distance = phase + own.padding - own.stride * (tap * back.dilation - back.padding);
    return distance >= 0 && distance % own.dilation == 0 && distance < own.reach() ? distance / own.dilation : -1;
  }

  __device__ void operator()(Index item) const {
    const Patches& at = shape.at;
    const auto i = static_cast<int>(item);
    const int lane = i / 4 % warp_size;
    const int slice = i / 256 / shape.steps();
    const int number = i / 256 % shape.steps() * 2 + i % 2;
    const int column = slice / at.slices * group_columns + i / 128 % 2 * 16 + lane / 8 * 4 + (i & 2) + lane / 4 % 2;
    const int from = (slice % at.slices * at.packets.value() + number % at.packets) * packet + lane % 4;
    const int to = column % shape.phase_columns;
    const int phase = column / shape.phase_columns;
    int line = number / at.packets / at.taps_across;
    int pixel = number / at.packets % at.taps_across;
    if (goes_backward) {
      line = tap_behind(down, at.down, phase / shape.phases_across, line);
      pixel = tap_behind(across, at.across, phase % shape.phases_across, pixel);
    }
    arranged[i] = 0;
    if (number >= at.window_packets() || column >= shape.columns() || line < 0 || pixel < 0) return;
    if (from >= at.input.channels || to >= shape.output.channels) return;
    const int tap = ((goes_backward ? from : to) * down.size + line) * across.size + pixel;
    arranged[i] =
        before_cut(weights[goes_backward ? tap * shape.output.channels + to : tap * at.input.channels + from]);
  }
};

struct ProductArguments {
  ProductShape shape;
  Divisor place_warps;
  Divisor tile_blocks;
  const float* input;
  const float4* weights;  ///< with a spare step at the end
  Finish finish;
  float* output;
};

using Packet = Channels<float, packet>;
using ProductSums = float[row_tiles][4][4];

/// A left operand of 16 places and two packets, of which each lane names one.
__device__ __forceinline__ void load_places([[maybe_unused]] const float4* own, [[maybe_unused]] float (&left)[4]) {
#if __CUDA_ARCH__ >= 800
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=f"(left[0]), "=f"(left[1]), "=f"(left[2]), "=f"(left[3])
               : "r"(shared_address(own))
               : "memory");
#endif
}

/// Copies a packet between registers and an image of which it may overhang the channels.
template <class T>
__device__ __forceinline__ void copy_channels(T* to, const T* from, int channels, int first) {
  if (channels % packet == 0) return store(to, load<T, packet>(from));
#pragma unroll
  for (int i = 0; i < packet; ++i) {
    if (first + i < channels) to[i] = from[i];
  }
}

/// Of the places `quad()` and 8 on in each row tile, by `row`.
__device__ __forceinline__ Packet packet_of(const ProductSums& sums, int row, int half) {
  const auto& own = sums[row / 2];
  const int cell = row % 2 * 2;
  return {{own[2 * half][cell], own[2 * half][cell + 1], own[2 * half + 1][cell], own[2 * half + 1][cell + 1]}};
}

/// Neighbouring quads have the two sides of each square. Each takes the squares of every other row tile.
__device__ __forceinline__ Packet greatest_of_square(const ProductSums& sums, int pair, int half,
                                                     Channels<Winner, packet>& winners) {
  const bool is_right = quad() % 2 != 0;
  Packet greatest;
#pragma unroll
  for (int i = 0; i < packet; ++i) {
    float taps[4];
#pragma unroll
    for (int line = 0; line < 2; ++line) {
      const float even = packet_of(sums, 4 * pair + line, half).values[i];
      const float odd = packet_of(sums, 4 * pair + 2 + line, half).values[i];
      const float other = __shfl_xor_sync(all_lanes, is_right ? even : odd, 4);
      taps[2 * line] = is_right ? other : even;
      taps[2 * line + 1] = is_right ? odd : other;
    }
    int winner = 0;
#pragma unroll
    for (int tap = 1; tap < 4; ++tap) {
      const bool loses = taps[tap] <= taps[0];
      winner = loses ? winner : tap;
      taps[0] = loses ? taps[0] : taps[tap];
    }
    greatest.values[i] = taps[0];
    winners.values[i] = static_cast<Winner>(winner);
  }
  return greatest;
}

__device__ __forceinline__ void finish_forward(const ProductArguments& job, const ProductSums& sums, int first_place,
                                               int channel, int half) {
  const Patches& at = job.shape.at;
  const Finish& finish = job.finish;
  const int channels = job.shape.output.channels;
  Packet biases{};
#pragma unroll
  for (int i = 0; i < packet; ++i) {
    if (finish.biases != nullptr && channel + i < channels) biases.values[i] = finish.biases[channel + i];
  }
  const auto write = [&](int pixel, Packet result) {
    const auto apply = [&](Activation known) {
#pragma unroll
      for (int i = 0; i < packet; ++i) result.values[i] = activate(known, result.values[i] + biases.values[i]);
    };
    if (finish.activation == Activation::sigmoid) {
      apply(Activation::sigmoid);
    } else {
      apply(finish.activation == Activation::relu ? Activation::relu : Activation::none);
    }
    copy_channels(job.output + pixel * channels + channel, result.values, channels, channel);
  };
  if (at.side == 1) {
#pragma unroll
    for (int row = 0; row < 2 * row_tiles; ++row) {
      const int place = first_place + 8 * row + quad();
      if (place < at.places && channel < channels) write(place, packet_of(sums, row, half));
    }
    return;
  }
#pragma unroll
  for (int pair = 0; pair < row_tiles / 2; ++pair) {
    Channels<Winner, packet> winners;
    const Packet greatest = greatest_of_square(sums, pair, half, winners);
    const int square = first_place / 4 + 8 * pair + quad() % 2 * 4 + quad() / 2;
    if (square >= at.places / 4 || channel >= channels) continue;
    write(square, greatest);
    copy_channels(finish.winners + square * channels + channel, winners.values, channels, channel);
  }
}

/// All loads come before the first store, so that they overlap.
__device__ __forceinline__ void finish_backward(const ProductArguments& job, const ProductSums& sums, int first_place,
                                                int column, int half) {
  const ProductShape& shape = job.shape;
  const Sides& sides = shape.output;
  const int phase = column / shape.phase_columns;
  const int channel = column % shape.phase_columns;
  int offsets[2 * row_tiles];
  Packet results[2 * row_tiles] = {};
#pragma unroll
  for (int row = 0; row < 2 * row_tiles; ++row) {
    const Spot spot = shape.at.spot(first_place + 8 * row + quad());
    const int line = spot.line * shape.phases_down + phase / shape.phases_across;
    const int pixel = spot.pixel * shape.phases_across.value() + phase % shape.phases_across;
    const bool exists = spot.exists && column < shape.columns() && line < sides.height && pixel < sides.width;
    offsets[row] = exists ? Place{spot.image, 0, 0, channel}.offset(sides, line, pixel) : -1;
    if (exists && job.finish.activation != Activation::none)
      copy_channels(results[row].values, job.finish.results + offsets[row], sides.channels, channel);
  }
#pragma unroll
  for (int row = 0; row < 2 * row_tiles; ++row) {
    Packet gradient = packet_of(sums, row, half);
#pragma unroll
    for (int i = 0; i < packet; ++i)
      gradient.values[i] = gradient_before(job.finish.activation, gradient.values[i], results[row].values[i]);
    if (offsets[row] >= 0) copy_channels(job.output + offsets[row], gradient.values, sides.channels, channel);
  }
}

/// Shared memory has the offsets of the window's packets, and then the patch.
METAMR_INLINE int offset_packets(const ProductShape& shape) { return shape.steps() / 2 + 1; }

/// `Halves` is 1 where there are no more than half a group of columns.
template <bool GoesBackward, int Halves>
__global__ void __launch_bounds__(most_product_warps* warp_size, 2)
    product_kernel(const __grid_constant__ ProductArguments job) {
  const Patches& at = job.shape.at;
  const int steps = job.shape.steps();
  int* const offsets = reinterpret_cast<int*>(shared_memory());
  float4* const patch = reinterpret_cast<float4*>(offsets) + offset_packets(job.shape);
  for (int i = static_cast<int>(threadIdx.x); i < 2 * steps + 2; i += static_cast<int>(blockDim.x))
    offsets[i] = at.offset_of(i);

  const int tile = static_cast<int>(blockIdx.x) / job.tile_blocks;
  const int block_groups = static_cast<int>(blockDim.x / warp_size) / job.place_warps;
  const int group = static_cast<int>(blockIdx.x) % job.tile_blocks * block_groups + warp_index() / job.place_warps;
  const int first_place = tile * at.tile_places + warp_index() % job.place_warps * warp_places;
  const bool has_group = group < job.shape.groups();
  const float4* corners[row_tiles];
#pragma unroll
  for (int i = 0; i < row_tiles; ++i)
    corners[i] =
        patch + at.corner_of(at.spot(first_place + 16 * i + lane_index() % 16), at.spot(tile * at.tile_places));

  const float4* weights = job.weights + (has_group ? group : 0) * at.slices * steps * 2 * warp_size + lane_index();
  float4 next[Halves];
#pragma unroll
  for (int half = 0; half < Halves; ++half) next[half] = weights[half * warp_size];
  ProductSums sums = {};
#pragma unroll 1
  for (int slice = 0; slice < at.slices; ++slice) {
    if (slice > 0) __syncthreads();
    at.start_copies(job.input, tile, slice, patch);
    close_copy_group();
    await_copies<0>();
    __syncthreads();
    if (!has_group) continue;
    int next_offset = offsets[lane_index() / 16];
#pragma unroll 2
    for (int step = 0; step < steps; ++step) {
      float right[2 * Halves][2];
      weights += 2 * warp_size;
#pragma unroll
      for (int half = 0; half < Halves; ++half) {
        right[2 * half][0] = next[half].x;
        right[2 * half][1] = next[half].y;
        right[2 * half + 1][0] = next[half].z;
        right[2 * half + 1][1] = next[half].w;
        next[half] = weights[half * warp_size];
      }
      float left[row_tiles][4] = {};
#pragma unroll
      for (int i = 0; i < row_tiles; ++i) load_places(corners[i] + next_offset, left[i]);
      next_offset = offsets[2 * step + 2 + lane_index() / 16];
#pragma unroll
      for (int i = 0; i < row_tiles; ++i) {
#pragma unroll
        for (float& value : left[i]) value = before_cut(value);
#pragma unroll
        for (int j = 0; j < 2 * Halves; ++j) multiply_add_tf32(sums[i][j], left[i], right[j]);
      }
    }
  }
  if (!has_group) return;
#pragma unroll
  for (int half = 0; half < Halves; ++half) {
    const int column = group * group_columns + 16 * half + packet * quad_lane();
    GoesBackward ? finish_backward(job, sums, first_place, column, half)
                 : finish_forward(job, sums, first_place, column, half);
  }
}

}  // namespace metamr::cnn::tiled
