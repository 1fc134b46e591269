#pragma once

#include <memory>

#include "jobs/cnn/stages.hpp"
#include "metamr/core/level.hpp"

namespace metamr::cnn {

/// What a product's kernel does to its sums before it writes them.
struct Finish {
  Activation activation = Activation::none;
  const float* biases = nullptr;
  Winner* winners = nullptr;       ///< asks for the maximum of each 2 × 2 pixels
  const float* results = nullptr;  ///< going backward, of the activation, which the gradient then passes too
};

/// A convolution's products in tf32, by kernels that keep images in shared memory. They serve layers with too few
/// channels or filters to fill cuDNN's tiles. All images are dense and aligned to 16 bytes. Calls queue their work, and
/// the first with a count of images takes memory.
class TiledConvolution {
 public:
  /// The products that suit the layer and the GPU. Only those may be called.
  struct Offers {
    bool forward = false;
    bool pooled_forward = false;
    bool input_gradient = false;
    bool parameter_gradient = false;
  };

  TiledConvolution(const Level& leaf, const Convolution& convolution);
  TiledConvolution(const TiledConvolution&) = delete;
  TiledConvolution& operator=(const TiledConvolution&) = delete;
  ~TiledConvolution();

  Offers offers() const;

  void forward(Index images, const float* input, const float* weights, const Finish& finish, float* output);
  void input_gradient(Index images, const float* after, const float* weights, const Finish& finish, float* before);

  /// Gives rows whose sum is the gradient of the weights and the biases. It works on the stream of `on`.
  MatrixView<const float> parameter_gradient(const Level& on, Index images, const float* input, const float* after);

 private:
  struct Plans;

  std::unique_ptr<Plans> plans_;
};

}  // namespace metamr::cnn
