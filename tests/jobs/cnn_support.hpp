#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "metamr/jobs/network_gradient.hpp"
#include "support/catch.hpp"
#include "support/tables.hpp"

namespace test {

using Values = std::vector<double>;

/// Calls `visit(output pixel, number of the tap, input pixel)` for each tap that lies within the image.
template <class Visit>
void for_each_tap(const metamr::ImageShape& in, const metamr::Window& window, const Visit& visit) {
  const metamr::Pixels places = window.places(in);
  for (Index place = 0; place < places.down * places.across; ++place) {
    for (Index tap = 0; tap < window.size.down * window.size.across; ++tap) {
      const Index y = place / places.across * window.stride.down - window.padding.down +
                      tap / window.size.across * window.dilation.down;
      const Index x = place % places.across * window.stride.across - window.padding.across +
                      tap % window.size.across * window.dilation.across;
      if (y >= 0 && y < in.height && x >= 0 && x < in.width) visit(place, tap, y * in.width + x);
    }
  }
}

/// Calls `visit(output, weight, input)` with the offsets of each product.
template <class Visit>
void for_each_product(const metamr::Convolution& layer, const Visit& visit) {
  const Index channels = layer.input.channels;
  for_each_tap(layer.input, layer.window, [&](Index place, Index tap, Index pixel) {
    for (Index f = 0; f < layer.filters; ++f) {
      for (Index c = 0; c < channels; ++c) {
        visit(place * layer.filters + f, f * layer.filter_size() + tap * channels + c, pixel * channels + c);
      }
    }
  });
}

/// One layer as a textbook has it. Dropout drops nothing.
inline Values plain_layer(const metamr::Network& network, std::size_t i, const Values& parameters, Values in) {
  using Kind = metamr::LayerKind;
  const metamr::Layer& layer = network.layers()[i];
  Values out(network.input(i + 1).size(), layer.kind == Kind::maxpool ? -HUGE_VAL : 0);
  if (layer.kind == Kind::conv || layer.kind == Kind::dense) {
    const metamr::Convolution product = network.convolution(i);
    const double* const own = &parameters[network.parameters(i).first];
    for (Index o = 0; o < std::ssize(out); ++o) out[o] = own[product.weights() + o % product.filters];
    for_each_product(product, [&](Index o, Index w, Index x) { out[o] += own[w] * in[x]; });
  } else if (layer.kind == Kind::maxpool || layer.kind == Kind::meanpool) {
    const Index channels = network.input(i).channels;
    const auto area = static_cast<double>(layer.window.size.down * layer.window.size.across);
    for_each_tap(network.input(i), layer.window, [&](Index place, Index /*tap*/, Index pixel) {
      for (Index c = 0; c < channels; ++c) {
        double& cell = out[place * channels + c];
        const double value = in[pixel * channels + c];
        cell = layer.kind == Kind::maxpool ? std::max(cell, value) : cell + value / area;
      }
    });
  } else {
    for (double& value : in) {
      if (layer.kind == Kind::relu) value = std::max(value, 0.0);
      if (layer.kind == Kind::sigmoid) value = 1 / (1 + std::exp(-value));
    }
    return in;
  }
  return out;
}

template <class T>
Values plain_probabilities(const metamr::Network& network, const Values& parameters, const Table<T>& table, Index row) {
  Values values(&table.x[row * table.columns], &table.x[row * table.columns] + table.columns);
  for (std::size_t i = 0; i < network.layers().size(); ++i) values = plain_layer(network, i, parameters, values);
  double sum = 0;
  for (double& value : values) sum += value = std::exp(value);
  for (double& value : values) value /= sum;
  return values;
}

/// Noise, with a bright line whose height gives away the class.
template <class T>
Table<T> striped_images(Index rows, const metamr::ImageShape& shape, Index classes) {
  Table<T> table{rows, shape.size(), random_values<T>(rows * shape.size(), 5), std::vector<T>(rows * classes)};
  for (Index i = 0; i < rows; ++i) {
    const auto label = static_cast<Index>(metamr::random_bits(6, i) % classes);
    table.y[i * classes + label] = 1;
    const Index line = shape.width * shape.channels;
    for (Index j = 0; j < line; ++j) table.at(i, label * shape.height / classes * line + j) += 1;
  }
  return table;
}

}  // namespace test
