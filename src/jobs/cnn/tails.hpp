#pragma once

#include <cmath>
#include <cstddef>

#include "jobs/cnn/stages.hpp"

// The work between products, for both kinds of level. Images hold `Stored` values, and arithmetic is in T.
// A functor's item is a run of V channels of one pixel. A pass has under 2³¹ values in each array.

namespace metamr::cnn {

template <class T, int V>
struct alignas(detail::lesser<std::size_t>(V * sizeof(T), 16)) Channels {
  T values[V];
};

template <class T, int V, class Stored>
METAMR_INLINE Channels<T, V> load(const Stored* from) {
  const Channels<Stored, V> stored = *reinterpret_cast<const Channels<Stored, V>*>(from);
  Channels<T, V> loaded;
  METAMR_UNROLL
  for (int i = 0; i < V; ++i) loaded.values[i] = static_cast<T>(stored.values[i]);
  return loaded;
}

template <class Stored, class T, int V>
METAMR_INLINE void store(Stored* to, const Channels<T, V>& channels) {
  Channels<Stored, V> stored;
  METAMR_UNROLL
  for (int i = 0; i < V; ++i) stored.values[i] = static_cast<Stored>(channels.values[i]);
  *reinterpret_cast<Channels<Stored, V>*>(to) = stored;
}

/// NaN stays NaN, so that it reaches the loss.
template <class T>
METAMR_INLINE T activate(Activation activation, T value) {
  if (activation == Activation::sigmoid) return 1 / (1 + std::exp(-value));
  return activation == Activation::relu && value < 0 ? 0 : value;
}

/// The gradient before an activation, from the one after it and the activation's result.
template <class T>
METAMR_INLINE T gradient_before(Activation activation, T gradient, T result) {
  if (activation == Activation::sigmoid) return gradient * result * (1 - result);
  return activation == Activation::relu && result <= 0 ? 0 : gradient;
}

struct Place {
  int image;
  int line;
  int pixel;
  int channel;

  static METAMR_INLINE Place of(Index value, const Sides& sides) {
    const unsigned pixels = static_cast<unsigned>(value) / sides.channels;
    const unsigned lines = pixels / sides.width;
    const unsigned images = lines / sides.height;
    return {static_cast<int>(images), static_cast<int>(lines - images * sides.height),
            static_cast<int>(pixels - lines * sides.width), static_cast<int>(value - pixels * sides.channels)};
  }

  /// Of the same image and channels in images of other sides.
  METAMR_INLINE int offset(const Sides& sides, int at_line, int at_pixel) const {
    return ((image * sides.height + at_line) * sides.width + at_pixel) * sides.channels + channel;
  }
};

/// Pools, adds the bias and activates. Without a pool, `output` may be `raw`.
template <class T, class Stored, int V>
struct TailForward {
  Tail tail;
  const Stored* raw;
  const T* biases;  ///< may be null
  Stored* output;
  Winner* winners;

  METAMR_INLINE void operator()(Index item) const {
    const Place place = Place::of(item * V, tail.output);
    Channels<T, V> result = tail.pooling == Pooling::none ? load<T, V>(raw + item * V) : pool(item, place);
    if (biases != nullptr) {
      METAMR_UNROLL
      for (int i = 0; i < V; ++i) result.values[i] += biases[place.channel + i];
    }
    const auto apply = [&](Activation activation) {
      METAMR_UNROLL
      for (int i = 0; i < V; ++i) result.values[i] = activate(activation, result.values[i]);
    };
    if (tail.activation == Activation::relu) apply(Activation::relu);
    if (tail.activation == Activation::sigmoid) apply(Activation::sigmoid);
    store(output + item * V, result);
  }

  /// Padding counts as 0 in a mean, and never wins a maximum. Of equals, the first wins.
  METAMR_INLINE Channels<T, V> pool(Index item, const Place& place) const {
    const int top = place.line * tail.down.stride - tail.down.padding;
    const int left = place.pixel * tail.across.stride - tail.across.padding;
    const int first_line = detail::greater(top, 0);
    const int first_pixel = detail::greater(left, 0);
    const int end_line = detail::lesser(top + tail.down.size, tail.raw.height);
    const int end_pixel = detail::lesser(left + tail.across.size, tail.raw.width);
    const T share = T{1} / static_cast<T>(tail.down.size * tail.across.size);
    Channels<T, V> result{};
    Channels<int, V> winner{};
    for (int line = first_line; line < end_line; ++line) {
      for (int pixel = first_pixel; pixel < end_pixel; ++pixel) {
        const Channels<T, V> next = load<T, V>(raw + place.offset(tail.raw, line, pixel));
        const int tap = (line - top) * tail.across.size + pixel - left;
        if (tail.pooling == Pooling::mean) {
          METAMR_UNROLL
          for (int i = 0; i < V; ++i) result.values[i] += share * next.values[i];
        } else if (line == first_line && pixel == first_pixel) {
          result = next;
          METAMR_UNROLL
          for (int i = 0; i < V; ++i) winner.values[i] = tap;
        } else {
          METAMR_UNROLL
          METAMR_VECTOR_LOOP
          for (int i = 0; i < V; ++i) {
            const bool loses = next.values[i] <= result.values[i];
            winner.values[i] = loses ? winner.values[i] : tap;
            result.values[i] = loses ? result.values[i] : next.values[i];
          }
        }
      }
    }
    if (tail.pooling == Pooling::max) store(winners + item * V, winner);
    return result;
  }
};

/// The gradient before the activation, by offset. Summed over the pixels, it is that of the biases.
template <class T, class Stored, int V>
struct GradientBefore {
  using Cell = T;
  static constexpr int run = V;

  Activation activation;
  const Stored* gradient;
  const Stored* output;

  METAMR_INLINE Channels<T, V> operator()(Index offset) const {
    Channels<T, V> result = load<T, V>(gradient + offset);
    const auto apply = [&](Activation known) {
      const Channels<T, V> results = load<T, V>(output + offset);
      METAMR_UNROLL
      METAMR_VECTOR_LOOP
      for (int i = 0; i < V; ++i) result.values[i] = gradient_before(known, result.values[i], results.values[i]);
    };
    if (activation == Activation::relu) apply(Activation::relu);
    if (activation == Activation::sigmoid) apply(Activation::sigmoid);
    return result;
  }
};

/// Each raw pixel gathers from the windows that cover it, so overlapping windows need no atomics.
template <class T, class Stored, int V>
struct TailBackward {
  Tail tail;
  GradientBefore<T, Stored, V> before;
  const Winner* winners;
  Stored* raw_gradient;

  static METAMR_INLINE Extent windows_over(int at, const Sweep& sweep, int windows) {
    const int padded = at + sweep.padding;
    const int first = padded < sweep.size ? 0 : (padded - sweep.size) / sweep.stride + 1;
    return {first, detail::lesser(padded / sweep.stride + 1, windows) - first};
  }

  METAMR_INLINE void operator()(Index item) const {
    if (tail.pooling == Pooling::none) return store(raw_gradient + item * V, before(item * V));
    const Place place = Place::of(item * V, tail.raw);
    const Extent lines = windows_over(place.line, tail.down, tail.output.height);
    const Extent pixels = windows_over(place.pixel, tail.across, tail.output.width);
    const T share = T{1} / static_cast<T>(tail.down.size * tail.across.size);
    Channels<T, V> sum{};
    for (auto line = static_cast<int>(lines.first); line < lines.end(); ++line) {
      for (auto pixel = static_cast<int>(pixels.first); pixel < pixels.end(); ++pixel) {
        const int offset = place.offset(tail.output, line, pixel);
        const Channels<T, V> gradient = before(offset);
        if (tail.pooling == Pooling::mean) {
          METAMR_UNROLL
          for (int i = 0; i < V; ++i) sum.values[i] += share * gradient.values[i];
          continue;
        }
        const int tap = (place.line + tail.down.padding - line * tail.down.stride) * tail.across.size + place.pixel +
                        tail.across.padding - pixel * tail.across.stride;
        const Channels<int, V> winner = load<int, V>(winners + offset);
        METAMR_UNROLL
        METAMR_VECTOR_LOOP
        for (int i = 0; i < V; ++i) sum.values[i] += winner.values[i] == tap ? gradient.values[i] : T{};
      }
    }
    store(raw_gradient + item * V, sum);
  }
};

/// Gives an array's cells to `add_rows` as they are.
template <class T>
struct PlainCells {
  using Cell = T;
  static constexpr int run = 1;

  const T* cells;

  METAMR_INLINE Channels<T, 1> operator()(Index offset) const { return {{cells[offset]}}; }
};

}  // namespace metamr::cnn
