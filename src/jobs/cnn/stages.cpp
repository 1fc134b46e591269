#include "jobs/cnn/stages.hpp"

namespace metamr::cnn {
namespace {

/// Fewer parameters do not pay for an exchange of their own.
constexpr Index least_early_run = 1 << 16;

bool can_take(const Stage& stage, LayerKind kind) {
  const Tail& tail = stage.tail;
  if (stage.drop > 0 || tail.pooling == Pooling::mean) return false;
  if (kind == LayerKind::maxpool) return tail.pooling == Pooling::none;
  return (kind == LayerKind::relu || kind == LayerKind::sigmoid) && tail.activation == Activation::none;
}

Sweep sweep_of(Index size, Index stride, Index padding) {
  return {static_cast<int>(size), static_cast<int>(stride), static_cast<int>(padding)};
}

void add_layer(const Network& network, std::size_t i, Stage& stage) {
  const Layer& layer = network.layers()[i];
  const Window& window = layer.window;
  Tail& tail = stage.tail;
  tail.output = Sides::of(network.input(i + 1));
  switch (layer.kind) {
    case LayerKind::conv:
    case LayerKind::dense:
      stage.convolution = network.convolution(i);
      stage.parameters = network.parameters(i);
      tail.raw = tail.output;
      break;
    case LayerKind::relu:
    case LayerKind::sigmoid:
      tail.activation = layer.kind == LayerKind::relu ? Activation::relu : Activation::sigmoid;
      break;
    case LayerKind::maxpool:
    case LayerKind::meanpool:
      tail.pooling = layer.kind == LayerKind::maxpool ? Pooling::max : Pooling::mean;
      tail.down = sweep_of(window.size.down, window.stride.down, window.padding.down);
      tail.across = sweep_of(window.size.across, window.stride.across, window.padding.across);
      break;
    case LayerKind::dropout:
      stage.drop = layer.drop;
  }
}

}  // namespace

Plan plan_of(const Network& network) {
  Plan plan;
  for (std::size_t i = 0; i < network.layers().size(); ++i) {
    if (plan.stages.empty() || !can_take(plan.stages.back(), network.layers()[i].kind)) {
      plan.stages.push_back({.input = network.input(i), .tail = {.raw = Sides::of(network.input(i)), .output = {}}});
    }
    add_layer(network, i, plan.stages.back());
  }
  Index end = network.parameters();
  for (auto stage = plan.stages.rbegin(); stage != plan.stages.rend(); ++stage) {
    const Index first = stage->parameters.first;
    if (first == 0 || end - first < least_early_run) continue;
    stage->early_run = std::ssize(plan.early_runs);
    plan.early_runs.push_back({first, end - first});
    end = first;
  }
  return plan;
}

}  // namespace metamr::cnn
