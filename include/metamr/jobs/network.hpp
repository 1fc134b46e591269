#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "metamr/jobs/convolution.hpp"

namespace metamr {

enum class LayerKind : std::uint8_t { conv, dense, relu, sigmoid, maxpool, meanpool, dropout };

struct Layer {
  LayerKind kind = LayerKind::relu;
  Index outputs = 0;  ///< a convolution's filters, or a dense layer's units; there 0 stands for the classes
  Window window{};    ///< of a convolution or a pool
  double drop = 0;    ///< the share of values that dropout sets to 0

  friend bool operator==(const Layer&, const Layer&) = default;
};

inline constexpr std::string_view default_layers =
    "conv 32 3 pad=1, relu, maxpool 2, conv 64 3 pad=1, relu, maxpool 2, dense 128, relu, dense";

/// docs/cnn.md has the grammar. Throws, naming the layer, if the text breaks it.
std::vector<Layer> parse_layers(std::string_view text);
std::string to_string(const std::vector<Layer>& layers);

/// Layers that fit an input, and end in a score for each class. A softmax cross-entropy follows them.
class Network {
 public:
  /// Throws, naming the layer, if one does not fit what the one before it gives.
  Network(ImageShape input, std::vector<Layer> layers, Index classes);

  /// With every dense layer's units filled in.
  const std::vector<Layer>& layers() const { return layers_; }
  Index classes() const { return shapes_.back().size(); }

  /// What a layer takes; one past the last gives the scores.
  ImageShape input(std::size_t layer = 0) const { return shapes_.at(layer); }

  /// All layers' parameters lie in one run, in their order.
  Index parameters() const { return offsets_.back(); }
  Extent parameters(std::size_t layer) const { return {offsets_.at(layer), offsets_.at(layer + 1) - offsets_[layer]}; }

  /// Of a layer with parameters. A dense one is a 1 × 1 convolution of a single pixel.
  Convolution convolution(std::size_t layer) const;

  /// Uniform weights that keep the variance of the values from layer to layer, and biases of 0.
  std::vector<double> initial_parameters(std::uint64_t seed) const;

 private:
  ImageShape output_of(std::size_t layer) const;

  std::vector<Layer> layers_;
  std::vector<ImageShape> shapes_;
  std::vector<Index> offsets_;
};

}  // namespace metamr
