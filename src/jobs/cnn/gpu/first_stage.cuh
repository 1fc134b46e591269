#pragma once

#include <algorithm>

#include "jobs/cnn/stages.hpp"
#include "jobs/cnn/tails.hpp"
#include "metamr/cuda/launch.hpp"
#include "metamr/detail/cuda/tuning.hpp"

// A first convolution has too few channels for tensor cores, and its result is the largest array of a pass.
// These kernels keep that result in registers.
// A block takes one image at a time and 32 filters, with a lane for each. Its warps share out the pooled pixels.

namespace metamr::cnn::first_stage {

inline constexpr int warp_size = detail::cuda_tuning::warp;
inline constexpr int warps = 8;
inline constexpr int threads = warps * warp_size;
inline constexpr int blocks_per_multiprocessor = 4;
inline constexpr Index most_image_bytes = Index{40} << 10;

struct Geometry {
  Sides input;
  Sides output;
  int pad_down;
  int pad_across;
  int padded_height;
  int line_values;  ///< of the padded image, and even
  int images;
  int image_blocks;
  Activation activation;
};

template <class Stored>
struct Arguments {
  Geometry at;
  const Stored* input;
  const float* parameters;
  Stored* output;
  Winner* winners;
  const Stored* after;
  float* partials;
};

__device__ __forceinline__ int filter_of_lane(const Geometry& at) {
  return static_cast<int>(blockIdx.x / at.image_blocks * warp_size + threadIdx.x % warp_size);
}

/// Calls `visit(offset of the pooled value, corner of its patch)` for this warp's pixels of this block's images.
template <int Channels, class Stored, class Visit>
__device__ __forceinline__ void for_each_pixel(const Geometry& at, const Stored* input, float* padded,
                                               const Visit& visit) {
  for (int i = static_cast<int>(threadIdx.x); i < at.padded_height * at.line_values; i += threads) padded[i] = 0;
  const int line = at.input.width * Channels;
  const int pixels = at.output.height * at.output.width;
  const int warp = static_cast<int>(threadIdx.x / warp_size);
  const int filter = filter_of_lane(at);
  for (int image = static_cast<int>(blockIdx.x % at.image_blocks); image < at.images; image += at.image_blocks) {
    __syncthreads();
#pragma unroll 4
    for (int i = static_cast<int>(threadIdx.x); i < at.input.height * line; i += threads) {
      padded[(i / line + at.pad_down) * at.line_values + at.pad_across * Channels + i % line] =
          static_cast<float>(input[image * at.input.height * line + i]);
    }
    __syncthreads();
    if (filter >= at.output.channels) continue;
    int y = warp / at.output.width;
    int x = warp % at.output.width;
    const int y_step = warps / at.output.width;
    const int x_step = warps % at.output.width;
#pragma unroll 4
    for (int pixel = warp; pixel < pixels; pixel += warps) {
      visit((image * pixels + pixel) * at.output.channels + filter, padded + 2 * (y * at.line_values + x * Channels));
      const bool wraps = x + x_step >= at.output.width;
      x += wraps ? x_step - at.output.width : x_step;
      y += wraps ? y_step + 1 : y_step;
    }
  }
}

template <class Stored, int Size, int Channels>
__global__ void __launch_bounds__(threads) forward_kernel(const __grid_constant__ Arguments<Stored> job) {
  constexpr int run = Size * Channels;
  extern __shared__ float2 memory[];
  const Geometry& at = job.at;
  const int filter = ::min(filter_of_lane(at), at.output.channels - 1);
  float weights[Size * run];
#pragma unroll
  for (int i = 0; i < Size * run; ++i) weights[i] = job.parameters[filter * Size * run + i];
  const float bias = job.parameters[at.output.channels * Size * run + filter];

  for_each_pixel<Channels>(at, job.input, reinterpret_cast<float*>(memory), [&](int offset, const float* corner) {
    float sums[4] = {};
#pragma unroll
    for (int line = 0; line <= Size; ++line) {
      float values[run + Channels];
#pragma unroll
      for (int i = 0; i < run + Channels; i += 2) {
        const float2 pair = *reinterpret_cast<const float2*>(corner + line * at.line_values + i);
        values[i] = pair.x;
        values[i + 1] = pair.y;
      }
#pragma unroll
      for (int tap = 0; tap < 4; ++tap) {
        const int row = line - tap / 2;
        if (row < 0 || row == Size) continue;
#pragma unroll
        for (int i = 0; i < run; ++i)
          sums[tap] = fmaf(weights[row * run + i], values[tap % 2 * Channels + i], sums[tap]);
      }
    }
    int winner = 0;
#pragma unroll
    for (int tap = 1; tap < 4; ++tap) {
      const bool loses = sums[tap] <= sums[0];
      winner = loses ? winner : tap;
      sums[0] = loses ? sums[0] : sums[tap];
    }
    job.output[offset] = static_cast<Stored>(activate(at.activation, sums[0] + bias));
    job.winners[offset] = static_cast<Winner>(winner);
  });
}

template <class Stored, int Size, int Channels>
__global__ void __launch_bounds__(threads) backward_kernel(const __grid_constant__ Arguments<Stored> job) {
  constexpr int run = Size * Channels;
  constexpr int count = Size * run;
  extern __shared__ float2 memory[];
  __shared__ float of_warp[warps][warp_size];
  const Geometry& at = job.at;
  float sums[count + 1] = {};
  for_each_pixel<Channels>(at, job.input, reinterpret_cast<float*>(memory), [&](int offset, const float* corner) {
    const int winner = job.winners[offset];
    const float slope =
        gradient_before(at.activation, static_cast<float>(job.after[offset]), static_cast<float>(job.output[offset]));
    const float* const patch = corner + winner / 2 * at.line_values + winner % 2 * Channels;
#pragma unroll
    for (int i = 0; i < count; ++i) sums[i] = fmaf(slope, patch[i / run * at.line_values + i % run], sums[i]);
    sums[count] += slope;
  });

  const int filter = filter_of_lane(at);
  const int filters = at.output.channels;
  float* const partial = job.partials + Index{blockIdx.x % at.image_blocks} * filters * (count + 1);
#pragma unroll
  for (int i = 0; i <= count; ++i) {
    __syncthreads();
    of_warp[threadIdx.x / warp_size][threadIdx.x % warp_size] = sums[i];
    __syncthreads();
    if (threadIdx.x >= warp_size || filter >= filters) continue;
    float total = 0;
    for (int warp = 0; warp < warps; ++warp) total += of_warp[warp][threadIdx.x];
    partial[i < count ? filter * count + i : filters * count + filter] = total;
  }
}

inline Geometry geometry_of(const Stage& stage) {
  const Sides input = Sides::of(stage.input);
  const auto pad_down = static_cast<int>(stage.convolution.window.padding.down);
  const auto pad_across = static_cast<int>(stage.convolution.window.padding.across);
  const auto line_values = static_cast<int>(round_up((input.width + 2 * pad_across) * input.channels, 2));
  return {input, stage.tail.output,    pad_down, pad_across, input.height + 2 * pad_down, line_values, 0,
          0,     stage.tail.activation};
}

inline Index image_bytes(const Geometry& at) { return Index{at.padded_height} * at.line_values * sizeof(float); }

/// A 3 × 3 or 5 × 5 convolution of one or three channels, with stride and dilation 1 and images that fit in shared
/// memory, followed by a 2 × 2 maximum.
inline bool fits(const Stage& stage) {
  const Window& window = stage.convolution.window;
  return stage.has_product() && (window.size == Pixels{3, 3} || window.size == Pixels{5, 5}) &&
         window.stride == Pixels{} && window.dilation == Pixels{} &&
         (stage.input.channels == 1 || stage.input.channels == 3) && stage.tail.halves() &&
         image_bytes(geometry_of(stage)) <= most_image_bytes;
}

/// The rows of partial gradients that the backward kernel writes.
inline Index partial_rows(const Level& leaf, Index images) {
  return std::min<Index>(images, CudaScope{leaf}.multiprocessors * blocks_per_multiprocessor);
}

/// Queues the backward kernel if the job has gradients `after`, and else the forward one. It sets the geometry itself.
template <class Stored>
void start(const Level& leaf, const Stage& stage, Index images, Arguments<Stored> job) {
  using Kernel = void (*)(Arguments<Stored>);
  constexpr Kernel kernels[2][2][2] = {{{forward_kernel<Stored, 3, 1>, backward_kernel<Stored, 3, 1>},
                                        {forward_kernel<Stored, 3, 3>, backward_kernel<Stored, 3, 3>}},
                                       {{forward_kernel<Stored, 5, 1>, backward_kernel<Stored, 5, 1>},
                                        {forward_kernel<Stored, 5, 3>, backward_kernel<Stored, 5, 3>}}};
  job.at = geometry_of(stage);
  job.at.images = static_cast<int>(images);
  job.at.image_blocks = static_cast<int>(partial_rows(leaf, images));
  const auto groups = static_cast<int>(divide_up(job.at.output.channels, warp_size));
  launch(CudaScope{leaf},
         kernels[stage.convolution.window.size.down == 5][stage.input.channels == 3][job.after != nullptr],
         {job.at.image_blocks * groups, threads, static_cast<int>(image_bytes(job.at))}, job);
}

}  // namespace metamr::cnn::first_stage
