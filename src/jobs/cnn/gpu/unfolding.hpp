#pragma once

#include "metamr/jobs/convolution.hpp"

// Lays out each place of a window as a row, so that a convolution becomes a product of matrices.

namespace metamr::cnn {

struct Unfolding {
  ImageShape input;
  Window window;
  ImageShape patches;  ///< a pixel for each place, with a channel for each weight of a filter

  explicit Unfolding(const Convolution& convolution)
      : input(convolution.input), window(convolution.window), patches(convolution.output()) {
    patches.channels = convolution.filter_size();
  }
};

/// For each value of the patches.
template <class T>
struct Unfold {
  Unfolding at;
  const T* images;
  T* patches;

  METAMR_HD void operator()(Index value) const {
    const Window& window = at.window;
    const Index place = value / at.patches.channels % at.patches.pixels();
    const Index tap = value % at.patches.channels / at.input.channels;
    const Index y = place / at.patches.width * window.stride.down - window.padding.down +
                    tap / window.size.across * window.dilation.down;
    const Index x = place % at.patches.width * window.stride.across - window.padding.across +
                    tap % window.size.across * window.dilation.across;
    const bool inside = y >= 0 && y < at.input.height && x >= 0 && x < at.input.width;
    const Index pixel = (value / at.patches.size() * at.input.height + y) * at.input.width + x;
    patches[value] = inside ? images[pixel * at.input.channels + value % at.input.channels] : T{};
  }
};

/// For each value of the images: the sum of the patches' values that came from it.
template <class T>
struct Fold {
  Unfolding at;
  const T* patches;
  T* images;

  /// The place from which a tap lies this far along, or -1.
  static METAMR_INLINE Index place_of(Index distance, Index stride, Index places) {
    return distance >= 0 && distance % stride == 0 && distance / stride < places ? distance / stride : -1;
  }

  METAMR_HD void operator()(Index value) const {
    const Window& window = at.window;
    const Index pixel = value / at.input.channels % at.input.pixels();
    const T* const own = patches + value / at.input.size() * at.patches.size() + value % at.input.channels;
    T sum = 0;
    for (Index tap = 0; tap < window.size.down * window.size.across; ++tap) {
      const Index y = pixel / at.input.width + window.padding.down - tap / window.size.across * window.dilation.down;
      const Index x =
          pixel % at.input.width + window.padding.across - tap % window.size.across * window.dilation.across;
      const Index line = place_of(y, window.stride.down, at.patches.height);
      const Index column = place_of(x, window.stride.across, at.patches.width);
      if (line < 0 || column < 0) continue;
      sum += own[(line * at.patches.width + column) * at.patches.channels + tap * at.input.channels];
    }
    images[value] = sum;
  }
};

}  // namespace metamr::cnn
