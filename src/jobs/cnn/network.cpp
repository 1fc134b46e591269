#include "metamr/jobs/network.hpp"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <utility>

#include "metamr/core/random.hpp"

namespace metamr {
namespace {

using detail::fail;

constexpr Index most_values = Index{1} << 30;
constexpr Index most_pooled = 65535;

void check_size(std::initializer_list<Index> sides, const char* what) {
  Index size = 1;
  for (const Index side : sides) {
    if (side < 1) fail(what, " would have a side of ", side);
    if (side > most_values / size) fail(what, " would have over ", most_values, " values");
    size *= side;
  }
}

void check_image(const ImageShape& image) { check_size({image.height, image.width, image.channels}, "an image"); }

Index places_along(Index length, Index size, Index stride, Index padding, Index dilation) {
  constexpr Index most = 1 << 15;
  if (std::min({size, stride, dilation}) < 1 || padding < 0 || std::max({size, stride, padding, dilation}) > most) {
    fail("a window's size, stride and dilation must be from 1 to ", most, ", and its padding from 0");
  }
  const Index room = length + 2 * padding - (size - 1) * dilation - 1;
  return room < 0 ? 0 : room / stride + 1;
}

ImageShape pooled(const ImageShape& image, const Window& window) {
  const Pixels places = window.places(image);
  if (window.dilation != Pixels{}) fail("a pool cannot be dilated");
  if (window.padding.down >= window.size.down || window.padding.across >= window.size.across) {
    fail("a pool's padding must be less than its size");
  }
  if (window.size.down * window.size.across > most_pooled) fail("a pool can take at most ", most_pooled, " pixels");
  return {places.down, places.across, image.channels};
}

bool has_parameters(const Layer& layer) { return layer.kind == LayerKind::conv || layer.kind == LayerKind::dense; }

}  // namespace

Pixels Window::places(const ImageShape& image) const {
  check_image(image);
  const Pixels count{places_along(image.height, size.down, stride.down, padding.down, dilation.down),
                     places_along(image.width, size.across, stride.across, padding.across, dilation.across)};
  if (count.down == 0 || count.across == 0) {
    fail("a window of ", (size.down - 1) * dilation.down + 1, "x", (size.across - 1) * dilation.across + 1,
         " does not fit an image of ", image.height, "x", image.width);
  }
  return count;
}

ImageShape Convolution::output() const {
  const Pixels places = window.places(input);
  check_size({filters, window.size.down, window.size.across, input.channels}, "the filters");
  const ImageShape image{places.down, places.across, filters};
  check_image(image);
  return image;
}

Network::Network(ImageShape input, std::vector<Layer> layers, Index classes)
    : layers_(std::move(layers)), shapes_{input}, offsets_{0} {
  check_image(input);
  if (classes < 2) fail("a classifier needs at least two classes, not ", classes);
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    if (layers_[i].kind == LayerKind::dense && layers_[i].outputs == 0) layers_[i].outputs = classes;
    try {
      shapes_.push_back(output_of(i));
      check_image(shapes_.back());
    } catch (const Error& error) {
      fail("layer ", i + 1, " (", to_string({layers_[i]}), "): ", error.what());
    }
    offsets_.push_back(offsets_.back() + (has_parameters(layers_[i]) ? convolution(i).parameters() : 0));
  }
  if (parameters() == 0) fail("the network has no parameters; end it with 'dense'");
  if (this->classes() != classes) {
    fail("the last layer gives ", this->classes(), " values, but there are ", classes, " classes; end with 'dense'");
  }
}

ImageShape Network::output_of(std::size_t layer) const {
  const Layer& own = layers_[layer];
  if (has_parameters(own)) return convolution(layer).output();
  if (own.kind == LayerKind::maxpool || own.kind == LayerKind::meanpool) return pooled(input(layer), own.window);
  const bool is_share = own.drop >= 0 && own.drop < 1;
  if (!is_share) fail("the share to drop must be from 0 to below 1");
  return input(layer);
}

Convolution Network::convolution(std::size_t layer) const {
  const Layer& own = layers_.at(layer);
  if (!has_parameters(own)) fail("layer ", layer + 1, " has no parameters");
  if (own.kind == LayerKind::conv) return {input(layer), own.outputs, own.window};
  return {{.channels = input(layer).size()}, own.outputs};
}

std::vector<double> Network::initial_parameters(std::uint64_t seed) const {
  std::vector<double> values(parameters());
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    if (!has_parameters(layers_[i])) continue;
    const Convolution product = convolution(i);
    const bool is_last = parameters(i).end() == parameters();
    const double bound = std::sqrt((is_last ? 1.0 : 6.0) / static_cast<double>(product.filter_size()));
    for (Index at = offsets_[i]; at < offsets_[i] + product.weights(); ++at) {
      values[at] = bound * (2 * random_uniform(seed, at) - 1);
    }
  }
  return values;
}

}  // namespace metamr
