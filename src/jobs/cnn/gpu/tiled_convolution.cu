#include "jobs/cnn/gpu/tiled_convolution.hpp"

#include <algorithm>
#include <optional>

#include "jobs/cnn/gpu/tiled_gradient.cuh"
#include "jobs/cnn/gpu/tiled_product.cuh"
#include "jobs/cnn/workspace.hpp"
#include "metamr/cuda/cuda.cuh"

namespace metamr::cnn {
namespace tiled {
namespace {

// Of channels × filters. Larger layers fill cuDNN's tiles, and are left to it.
constexpr Index most_product_pairs = 6144;
constexpr Index most_gradient_pairs = 32768;

constexpr Index most_stride = 4;
constexpr Index most_reach = 16;
constexpr Index most_side = 1 << 14;
constexpr Index most_patch_bytes = Index{72} << 10;  ///< of a product, so that three blocks share a multiprocessor
constexpr int most_tile_places = 256;
constexpr int most_overlap = 6;  ///< how often the patches may copy each pixel

/// Whether this build has tf32 products for the current GPU.
bool has_tensor_cores() {
  cudaFuncAttributes attributes{};
  check_cuda(cudaFuncGetAttributes(&attributes, gradient_kernel<most_runs>), "sizing a kernel");
  return attributes.ptxVersion >= 80;
}

bool is_modest(Index side, Index size, Index stride, Index padding, Index dilation) {
  return side <= most_side && stride <= most_stride &&
         std::max({(size - 1) * dilation + 1, padding, dilation}) <= most_reach;
}

Axis axis_of(Index size, Index stride, Index padding, Index dilation, Index places) {
  return {static_cast<int>(size), static_cast<int>(stride), static_cast<int>(padding), static_cast<int>(dilation),
          static_cast<int>(places)};
}

/// The window over the results that covers all which `stride` neighbouring inputs feed.
Axis backward_of(const Axis& axis, int inputs) {
  const int before = axis.reach() - 1 - axis.padding;
  if (axis.stride == 1) return {axis.size, 1, before, axis.dilation, inputs};
  const int padding = before >= 0 ? before / axis.stride : -static_cast<int>(divide_up(-before, axis.stride));
  const auto up = [&](int count) { return static_cast<int>(divide_up(count, axis.stride)); };
  return {padding + up(axis.padding) + 1, 1, padding, 1, up(inputs)};
}

/// The widest slices, and then the largest tiles, that `fits(patches)` allows.
template <class Fits>
std::optional<Patches> patches_of(const Sides& input, Axis down, Axis across, int side, const Fits& fits) {
  down.places -= down.places % side;
  across.places -= across.places % side;
  if (down.places == 0 || across.places == 0) return std::nullopt;
  const Index packets = divide_up(input.channels, packet);
  for (int most = most_slice_packets; most > 1; most /= 2) {
    const auto slices = static_cast<int>(divide_up(packets, most));
    Patches at{input, down, across, side, slices, Divisor{static_cast<int>(divide_up(packets, slices))}};
    for (at.tile_places = most_tile_places; at.tile_places >= warp_places; at.tile_places /= 2) {
      if (at.most_pixels() <= most_overlap * at.tile_places * down.stride * across.stride && fits(at)) return at;
    }
  }
  return std::nullopt;
}

/// Tiles shrink while there are too few for all multiprocessors.
void share_out(Patches& at, Index images, Index blocks_for_tile, const CudaContext& cuda) {
  at.places = static_cast<int>(images * at.down.places * at.across.places);
  while (at.tile_places > warp_places && 3 * at.tiles() * blocks_for_tile < 2 * cuda.multiprocessors)
    at.tile_places /= 2;
}

Index product_bytes(const ProductShape& shape) {
  return offset_packets(shape) * Index{sizeof(float4)} + shape.at.most_bytes();
}

Index stage_bytes(const Patches& at) { return packets_before_patch(at) * Index{sizeof(float4)} + at.most_bytes(); }

template <class Arguments>
void launch_large(const CudaContext& cuda, void (*kernel)(Arguments), const LaunchShape& grid, const Arguments& job) {
  resident_blocks(cuda, reinterpret_cast<const void*>(kernel), grid);
  launch(cuda, kernel, grid, job);
}

}  // namespace
}  // namespace tiled

using namespace tiled;  // NOLINT(google-build-using-namespace): this class is its front

struct TiledConvolution::Plans {
  Level leaf;
  Index filters;
  Index parameters;
  Axis down{};
  Axis across{};
  std::optional<ProductShape> forward{};
  std::optional<ProductShape> pooled_forward{};
  std::optional<ProductShape> input_gradient{};
  std::optional<Patches> parameter_gradient{};
  Workspace<float> arranged{};
  Workspace<float> partials{};

  void multiply(ProductShape shape, bool goes_backward, Index images, const float* input, const float* weights,
                const Finish& finish, float* output) {
    constexpr Index step_weights = 2 * packet * group_columns;
    const Index count = shape.groups() * shape.at.slices * shape.steps() * step_weights;
    float* const room = arranged.reserve(leaf, count + step_weights);
    const CudaScope cuda{leaf};
    for_each(DeviceLevel{leaf}, count, ArrangeWeights{shape, goes_backward, down, across, weights, room});

    share_out(shape.at, images, 1, cuda);
    const int place_warps = shape.at.tile_places / warp_places;
    const auto tile_blocks = static_cast<int>(divide_up(shape.groups(), most_product_warps / place_warps));
    const auto warps = static_cast<int>(place_warps * divide_up(shape.groups(), tile_blocks));
    using Kernel = void (*)(ProductArguments);
    constexpr Kernel kernels[2][2] = {{product_kernel<false, 1>, product_kernel<false, 2>},
                                      {product_kernel<true, 1>, product_kernel<true, 2>}};
    launch_large(cuda, kernels[goes_backward][shape.columns() > group_columns / 2],
                 {shape.at.tiles() * tile_blocks, warps * warp_size, static_cast<int>(product_bytes(shape))},
                 ProductArguments{shape, Divisor{place_warps}, Divisor{tile_blocks}, input,
                                  reinterpret_cast<const float4*>(room), finish, output});
  }
};

TiledConvolution::TiledConvolution(const Level& leaf, const Convolution& convolution)
    : plans_(std::make_unique<Plans>(Plans{leaf, convolution.filters, convolution.parameters()})) {
  const CudaScope cuda{leaf};
  const auto& [size, stride, padding, dilation] = convolution.window;
  const Sides input = Sides::of(convolution.input);
  const Sides output = Sides::of(convolution.output());
  if (is_pointwise(convolution) || !has_tensor_cores() ||
      !is_modest(input.height, size.down, stride.down, padding.down, dilation.down) ||
      !is_modest(input.width, size.across, stride.across, padding.across, dilation.across)) {
    return;
  }
  const Axis down = plans_->down = axis_of(size.down, stride.down, padding.down, dilation.down, output.height);
  const Axis across = plans_->across =
      axis_of(size.across, stride.across, padding.across, dilation.across, output.width);

  const Index pairs = convolution.input.channels * convolution.filters;
  if (pairs > most_gradient_pairs) return;
  plans_->parameter_gradient = patches_of(input, down, across, 1, [&](const Patches& at) {
    return at.window_packets() <= gradient_warps * most_runs * run_packets && 2 * stage_bytes(at) <= cuda.shared_bytes;
  });

  if (pairs > most_product_pairs) return;
  const auto product = [&](const Sides& from, const Axis& lines, const Axis& pixels, int side, const Sides& to,
                           Pixels phases) -> std::optional<ProductShape> {
    const auto shape_of = [&](const Patches& at) {
      return ProductShape{at, to, static_cast<int>(phases.down), Divisor{static_cast<int>(phases.across)},
                          Divisor{static_cast<int>(round_up(to.channels, packet))}};
    };
    const auto patches = patches_of(from, lines, pixels, side, [&](const Patches& at) {
      const bool has_warps = at.tile_places < most_tile_places || shape_of(at).groups() != 3;
      return has_warps && product_bytes(shape_of(at)) <= most_patch_bytes;
    });
    return patches ? std::optional{shape_of(*patches)} : std::nullopt;
  };
  plans_->forward = product(input, down, across, 1, output, {});
  plans_->pooled_forward = product(input, down, across, 2, output, {});
  plans_->input_gradient =
      product(output, backward_of(down, input.height), backward_of(across, input.width), 1, input, stride);
}

TiledConvolution::~TiledConvolution() = default;

TiledConvolution::Offers TiledConvolution::offers() const {
  return {plans_->forward.has_value(), plans_->pooled_forward.has_value(), plans_->input_gradient.has_value(),
          plans_->parameter_gradient.has_value()};
}

void TiledConvolution::forward(Index images, const float* input, const float* weights, const Finish& finish,
                               float* output) {
  const auto& shape = finish.winners != nullptr ? plans_->pooled_forward : plans_->forward;
  plans_->multiply(shape.value(), false, images, input, weights, finish, output);
}

void TiledConvolution::input_gradient(Index images, const float* after, const float* weights, const Finish& finish,
                                      float* before) {
  plans_->multiply(plans_->input_gradient.value(), true, images, after, weights, finish, before);
}

MatrixView<const float> TiledConvolution::parameter_gradient(const Level& on, Index images, const float* input,
                                                             const float* after) {
  const CudaScope cuda{on};
  Patches at = plans_->parameter_gradient.value();
  const auto parts = static_cast<int>(divide_up(plans_->filters, group_columns) * at.slices);
  share_out(at, images, parts, cuda);
  const int chains = std::clamp(cuda.multiprocessors / parts, 1, at.tiles());

  // The fewest warps that hold a window between them, and divide a block.
  const Index runs = divide_up(at.window_packets(), run_packets);
  auto share_warps = static_cast<int>(divide_up(runs, most_runs));
  while (gradient_warps % share_warps != 0) ++share_warps;
  const auto kernel =
      runs <= (most_runs - 1) * share_warps ? gradient_kernel<most_runs - 1> : gradient_kernel<most_runs>;

  float* const partials = plans_->partials.reserve(plans_->leaf, chains * plans_->parameters);
  const auto bytes = static_cast<int>(stage_bytes(at));
  launch_large(cuda, kernel, {chains * parts, gradient_threads, std::max(2 * bytes, gradient_sum_bytes)},
               GradientArguments{at, static_cast<int>(plans_->filters), Divisor{share_warps}, chains,
                                 bytes / static_cast<int>(sizeof(float4)), input, after, partials});
  return {partials, chains, plans_->parameters};
}

}  // namespace metamr::cnn
