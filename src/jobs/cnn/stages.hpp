#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "metamr/jobs/network.hpp"

namespace metamr::cnn {

enum class Activation : std::uint8_t { none, relu, sigmoid };
enum class Pooling : std::uint8_t { none, max, mean };

/// Which pixel of its window gave a maximum, counted line by line.
using Winner = std::uint16_t;

/// An image's sides as kernels want them.
struct Sides {
  int height;
  int width;
  int channels;

  static Sides of(const ImageShape& image) {
    return {static_cast<int>(image.height), static_cast<int>(image.width), static_cast<int>(image.channels)};
  }

  METAMR_INLINE Index size() const { return Index{height} * width * channels; }
};

/// One direction of a pool's window.
struct Sweep {
  int size = 1;
  int stride = 1;
  int padding = 0;
};

/// What follows a product. An activation rises, so it can come after the maximum, on fewer values.
struct Tail {
  Sides raw;
  Sides output;
  Activation activation = Activation::none;
  Pooling pooling = Pooling::none;
  Sweep down{};
  Sweep across{};

  bool is_identity() const { return activation == Activation::none && pooling == Pooling::none; }

  /// Whether it takes the maximum of each 2 × 2 pixels.
  bool halves() const {
    const auto in_pairs = [](const Sweep& sweep) { return sweep.size == 2 && sweep.stride == 2 && sweep.padding == 0; };
    return pooling == Pooling::max && in_pairs(down) && in_pairs(across);
  }
};

/// Layers that run as one: a product and its tail, a tail alone, or dropout alone.
struct Stage {
  ImageShape input;
  Extent parameters{};
  Convolution convolution{};  ///< if it has parameters
  Tail tail{};
  double drop = 0;
  std::optional<Index> early_run{};  ///< that this stage's gradient completes

  bool has_product() const { return parameters.count > 0; }
};

struct Plan {
  std::vector<Stage> stages;
  std::vector<Extent> early_runs;
};

Plan plan_of(const Network& network);

/// Whether a convolution is a plain product of matrices, with a row for each pixel.
inline bool is_pointwise(const Convolution& convolution) { return convolution.window == Window{}; }

}  // namespace metamr::cnn
