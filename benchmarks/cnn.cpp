#include "metamr/jobs/cnn.hpp"

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "workload.hpp"

using namespace metamr;

namespace bench {
namespace {

constexpr Index classes = 10;

/// peers/cnn.py has the same.
struct Net {
  const char* name;
  ImageShape input;
  std::string_view layers;
};

constexpr Net default_net{"default", {28, 28, 1}, default_layers};

constexpr std::array other_nets{
    Net{"four",
        {32, 32, 3},
        "conv 32 3 pad=1, relu, conv 32 3 pad=1, relu, maxpool 2, conv 64 3 pad=1, relu, conv 64 3 pad=1, relu, "
        "maxpool 2, dense 256, relu, dense"},
    Net{"lenet",
        {28, 28, 1},
        "conv 6 5 pad=2, relu, maxpool 2, conv 16 5, relu, maxpool 2, dense 120, relu, dense 84, relu, dense"},
    Net{"strided",
        {64, 64, 3},
        "conv 24 5 stride=2 pad=2, relu, conv 48 3 stride=2 pad=1, relu, conv 96 3 stride=2 pad=1, relu, conv 96 1, "
        "relu, meanpool 2, dense"},
    Net{"wide",
        {32, 32, 3},
        "conv 64 5 pad=2, relu, maxpool 3 stride=2 pad=1, conv 128 3 pad=1, relu, maxpool 2, conv 256 3 pad=1, relu, "
        "maxpool 2, dense 512, relu, dropout 0.5, dense"}};

/// Each class lights values of its own.
struct FillClasses {
  Index features;
  float* x;
  float* y;

  METAMR_HD void operator()(Index row) const {
    const auto label = static_cast<Index>(random_bits(1, row) % classes);
    const Index share = features / classes;
    for (Index i = 0; i < share; ++i) x[row * features + label * share + i] += 2;
    for (Index c = 0; c < classes; ++c) y[row * classes + c] = c == label ? 1 : 0;
  }
};

/// A step with SGD, from the clock of whole epochs after the first: shuffling is included.
void add_step(const Net& net, const std::string& name, Index batch, Index steps, Precision precision) {
  add(
      detail::text("cnn_step/", net.name, "/", name, "/", batch), 0,
      [=] {
        const Index rows = batch * steps;
        const Index features = net.input.size();
        Buffer<float> x{cluster(), rows * features};
        Buffer<float> y{cluster(), rows * classes};
        for_each(cluster(), x.size(), FillRandomly<float>{x.data(), 0});
        for_each(cluster(), rows, FillClasses{features, x.data(), y.data()});
        const auto data = borrow<float>(cluster(), {.x = {x.data(), rows, features}, .y = {y.data(), rows, classes}});
        const CnnOptions options{.layers = parse_layers(net.layers),
                                 .input = net.input,
                                 .batch = batch,
                                 .optimizer = Optimizer::sgd,
                                 .rate = 0.01,
                                 .precision = precision,
                                 .epochs = 2};
        const std::vector<Epoch> epochs = fit_cnn(cluster(), data, options).epochs;
        expect(epochs.back().training.loss < 0.9 * epochs.front().training.loss, "the loss");
        return (epochs.back().seconds - epochs.front().seconds) / static_cast<double>(steps);
      },
      5);
}

}  // namespace

void add_benchmarks() {
  if (cluster().space() == Space::host) return add_step(default_net, "f32", 128, 20, Precision::full);
  for (const Index batch : {256, 4096}) {
    add_step(default_net, "tf32", batch, batch == 256 ? 200 : 30, Precision::tf32);
    add_step(default_net, "bf16", batch, batch == 256 ? 200 : 30, Precision::bf16);
  }
  for (const Net& net : other_nets) add_step(net, "tf32", 256, 100, Precision::tf32);
}

}  // namespace bench
