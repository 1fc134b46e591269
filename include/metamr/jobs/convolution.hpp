#pragma once

#include <cstdint>
#include <memory>

#include "metamr/core/job.hpp"

namespace metamr {

/// An image's values lie line by line, and each pixel's channels together.
struct ImageShape {
  Index height = 1;
  Index width = 1;
  Index channels = 1;

  METAMR_HD Index pixels() const { return height * width; }
  METAMR_HD Index size() const { return pixels() * channels; }
  friend bool operator==(const ImageShape&, const ImageShape&) = default;
};

struct Pixels {
  Index down = 1;
  Index across = 1;

  friend bool operator==(const Pixels&, const Pixels&) = default;
};

/// What slides over an image.
struct Window {
  Pixels size{};
  Pixels stride{};
  Pixels padding{0, 0};  ///< on both sides
  Pixels dilation{};

  /// The places that it takes on an image. Throws if there is none, or a setting is out of range.
  Pixels places(const ImageShape& image) const;
  friend bool operator==(const Window&, const Window&) = default;
};

/// A cross-correlation plus a bias for each filter. Its parameters are the filters, each laid out as an image,
/// and then the biases.
struct Convolution {
  ImageShape input{};
  Index filters = 1;
  Window window{};

  /// Throws if the window does not fit the input, or an image or the parameters would exceed 2³⁰ values.
  ImageShape output() const;
  Index filter_size() const { return window.size.down * window.size.across * input.channels; }
  Index weights() const { return filters * filter_size(); }
  Index parameters() const { return weights() + filters; }
};

/// How a GPU multiplies float data. Sums and parameters stay in f32. The CPU, and double data, always take `full`.
enum class Precision : std::uint8_t {
  full,
  tf32,  ///< factors keep 11 bits
  bf16,  ///< images and factors keep 8
};

/// Asks a ConvolutionGradient for the gradient of its inputs too. Both views are of the level's memory.
template <class T>
struct InputGradient {
  View<const T> parameters;
  MatrixView<T> to;  ///< a row for each record of the shard, which is overwritten
};

/// A tile map on rows whose features are an input image, and whose targets are the loss's gradient for its output
/// image. It adds the gradient of the parameters. Row weights are not read. Copies share their working memory.
template <class T>
class ConvolutionGradient {
 public:
  explicit ConvolutionGradient(const Convolution& convolution, Precision precision = Precision::full);

  template <class AnyTile>
  void operator()(const AnyTile& tile, const InputGradient<T>& input = {}) const {
    add(tile.level(), tile.records(), input, tile.totals().matrix()[0]);
  }

 private:
  struct Shared;

  void add(const Level& leaf, const Rows<T>& rows, const InputGradient<T>& input, View<T> gradient) const;

  std::shared_ptr<Shared> shared_;
};

/// Sums a convolution's gradient over all ranks' records. Run it without a state, or with an InputGradient.
template <class T>
auto convolution_gradient_job(const Convolution& convolution, Precision precision = Precision::full) {
  const ConvolutionGradient<T> map{convolution, precision};
  return MapReduceJob{Tiled{map, {.per_thread = true}}, VectorSum<T>{convolution.parameters()}};
}

}  // namespace metamr
