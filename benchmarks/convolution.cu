#include <cudnn.h>

#include <cmath>
#include <memory>
#include <vector>

#include "metamr/jobs/convolution.hpp"
#include "workload.hpp"

using namespace metamr;

namespace bench {
namespace {

constexpr int images = 256;
constexpr int side = 56;
constexpr int channels = 64;
constexpr Convolution layer{{side, side, channels}, channels, {.size = {3, 3}, .padding = {1, 1}}};
constexpr Index image_values = Index{side} * side * channels;

void check(cudnnStatus_t status) { expect(status == CUDNN_STATUS_SUCCESS, cudnnGetErrorString(status)); }

/// The gradients of weights and biases by cuDNN in tf32, with the algorithm that it times as its fastest.
struct Problem {
  Problem() {
    for_each(cluster(), values.size(), FillRandomly<float>{values.data(), 0});
    check(cudnnCreate(&handle));
    check(cudnnSetStream(handle, CudaScope{cluster()}.stream));
    check(cudnnCreateTensorDescriptor(&batch));
    check(cudnnCreateTensorDescriptor(&biases));
    check(cudnnCreateFilterDescriptor(&filters));
    check(cudnnCreateConvolutionDescriptor(&convolution));
    check(cudnnSetTensor4dDescriptor(batch, CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT, images, channels, side, side));
    check(cudnnSetTensor4dDescriptor(biases, CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT, 1, channels, 1, 1));
    check(cudnnSetFilter4dDescriptor(filters, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, channels, channels, 3, 3));
    check(cudnnSetConvolution2dDescriptor(convolution, 1, 1, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    check(cudnnSetConvolutionMathType(convolution, CUDNN_TENSOR_OP_MATH));
    int count = 0;
    check(cudnnFindConvolutionBackwardFilterAlgorithmEx(handle, batch, rows.x.data(), batch, rows.y.data(), convolution,
                                                        filters, gradient.data(), 1, &count, &fastest, workspace.data(),
                                                        workspace.size()));
    check(cudnnSetConvolutionMathType(convolution, fastest.mathType));
    run_cudnn();
  }

  void run_cudnn(bool with_biases = true) {
    const float one = 1;
    const float zero = 0;
    check(cudnnConvolutionBackwardFilter(handle, &one, batch, rows.x.data(), batch, rows.y.data(), convolution,
                                         fastest.algo, workspace.data(), workspace.size(), &zero, filters,
                                         gradient.data()));
    if (!with_biases) return;
    check(cudnnConvolutionBackwardBias(handle, &one, batch, rows.y.data(), &zero, biases,
                                       gradient.data() + layer.weights()));
  }

  Buffer<float> values{cluster(), 2 * images* image_values};
  Rows<float> rows{{values.data(), images, image_values},
                   {values.data() + images * image_values, images, image_values}};
  Buffer<float> gradient{cluster(), layer.parameters()};
  Buffer<std::byte> workspace{cluster(), Index{2} << 30};
  cudnnHandle_t handle{};
  cudnnTensorDescriptor_t batch{};
  cudnnTensorDescriptor_t biases{};
  cudnnFilterDescriptor_t filters{};
  cudnnConvolutionDescriptor_t convolution{};
  cudnnConvolutionBwdFilterAlgoPerf_t fastest{};
};

Problem& problem() {
  if (!kept_data()) kept_data() = std::make_shared<Problem>();
  return *static_cast<Problem*>(kept_data().get());
}

double time_ours() {
  Problem& peer = problem();
  const auto job = convolution_gradient_job<float>(layer, Precision::tf32);
  Accumulator total{cluster(), job.reduce()};
  const auto fold = [&] { job.fold(cluster(), peer.rows, NoState{}, total); };
  fold();
  const double seconds = time_calls(cluster(), 10, fold);
  const auto ours = total.result();
  const std::vector<float> theirs = peer.gradient.to_vector();
  const double typical = std::sqrt(double{images} * side * side);
  for (Index i = 0; i < layer.parameters(); ++i) {
    expect(std::abs(ours.value()[i] - theirs[i]) < 0.005 * typical, "the gradient");
  }
  return seconds;
}

}  // namespace

void add_benchmarks() {
  add("layer_gradient", 0, time_ours);
  for (const bool with_biases : {true, false}) {
    add(with_biases ? "cudnn_gradient" : "cudnn_weights_alone", 0, [=] {
      Problem& peer = problem();
      return time_calls(cluster(), 10, [&] { peer.run_cudnn(with_biases); });
    });
  }
}

}  // namespace bench
