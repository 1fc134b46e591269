#include "metamr/jobs/cnn.hpp"

#include <string>
#include <vector>

#include "workload.hpp"

using namespace metamr;

namespace bench {
namespace {

constexpr Index pixels = Index{28} * 28;
constexpr Index classes = 10;

/// Each class lights a pixel of its own.
struct FillClasses {
  float* x;
  float* y;

  METAMR_HD void operator()(Index row) const {
    const auto label = static_cast<Index>(random_bits(1, row) % classes);
    x[row * pixels + label * 75] += 20;
    for (Index c = 0; c < classes; ++c) y[row * classes + c] = c == label ? 1 : 0;
  }
};

/// A step of the default network with SGD, from the clock of whole epochs after the first: shuffling is included.
void add_step(const std::string& name, Index batch, Index steps, Precision precision) {
  add(
      detail::text("cnn_step/", name, "/", batch), 0,
      [=] {
        const Index rows = batch * steps;
        Buffer<float> x{cluster(), rows * pixels};
        Buffer<float> y{cluster(), rows * classes};
        for_each(cluster(), x.size(), FillRandomly<float>{x.data(), 0});
        for_each(cluster(), rows, FillClasses{x.data(), y.data()});
        const auto data = borrow<float>(cluster(), {.x = {x.data(), rows, pixels}, .y = {y.data(), rows, classes}});
        const CnnOptions options{
            .batch = batch, .optimizer = Optimizer::sgd, .rate = 0.01, .precision = precision, .epochs = 2};
        const std::vector<Epoch> epochs = fit_cnn(cluster(), data, options).epochs;
        expect(epochs.back().training.loss < 0.9 * epochs.front().training.loss, "the loss");
        return (epochs.back().seconds - epochs.front().seconds) / static_cast<double>(steps);
      },
      5);
}

}  // namespace

void add_benchmarks() {
  if (cluster().space() == Space::host) return add_step("f32", 128, 20, Precision::full);
  for (const Index batch : {256, 4096}) {
    add_step("tf32", batch, batch == 256 ? 200 : 30, Precision::tf32);
    add_step("bf16", batch, batch == 256 ? 200 : 30, Precision::bf16);
  }
}

}  // namespace bench
