#pragma once

#include <cstdint>
#include <numeric>

#include "jobs/cnn/stages.hpp"
#include "metamr/detail/cuda/tiles/async_copy.cuh"

// A tile is a run of a window's places, counted line by line over all images. Its patch is the lines of the padded
// images that those windows cover. A block keeps the patch in shared memory, so it reads each value once for all taps.
// Channels are padded to packets of four, and a patch holds one slice of the packets.

namespace metamr::cnn::tiled {

using namespace detail::tiles;  // NOLINT(google-build-using-namespace): the kernels are written in its terms

inline constexpr int packet = 4;
inline constexpr int most_slice_packets = 8;

/// A warp's filters, or the like columns of a result.
inline constexpr int group_columns = 32;

/// Divides numbers from 0 to below 2³¹ by a multiplication.
class Divisor {
 public:
  explicit Divisor(int value = 1) : value_(value) {
    while (Index{1} << (shift_ - 31) < value) ++shift_;
    factor_ = static_cast<unsigned>(divide_up(Index{1} << shift_, Index{value}));
  }

  METAMR_INLINE int value() const { return value_; }

  friend METAMR_INLINE int operator/(int number, const Divisor& by) {
    return static_cast<int>(std::uint64_t{static_cast<unsigned>(number)} * by.factor_ >> by.shift_);
  }

  friend METAMR_INLINE int operator%(int number, const Divisor& by) { return number - number / by * by.value_; }

 private:
  int value_;
  unsigned factor_;
  int shift_ = 31;
};

/// One direction of a window, whose padding may be negative.
struct Axis {
  int size;
  int stride;
  int padding;
  int dilation;
  int places;

  METAMR_INLINE int reach() const { return (size - 1) * dilation + 1; }
  METAMR_INLINE int span() const { return (places - 1) * stride + reach(); }
};

struct Spot {
  int image;
  int line;
  int pixel;
  bool exists;  ///< a tile that ends beyond the last place repeats it
};

struct Patches {
  Sides input;
  Axis down;
  Axis across;
  int side;  ///< 2 puts the places in squares: each 16 are the upper lines of four squares, and then their lower lines
  int slices;
  Divisor packets;  ///< of a slice
  Divisor taps_across{across.size};
  Divisor squares_down{down.places / side};
  Divisor squares_across{across.places / side};
  Divisor image_lines{down.span()};
  int tile_places = 0;
  int places = 0;  ///< of all images

  /// The packets from one pixel to the next: odd, so that neighbours lie in different banks.
  METAMR_INLINE int pitch() const { return packets.value() | 1; }
  METAMR_INLINE int window_packets() const { return down.size * across.size * packets.value(); }
  METAMR_INLINE int tiles() const { return static_cast<int>(divide_up(places, tile_places)); }

  /// Of any tile's patch.
  Index most_pixels() const {
    const int squares = tile_places / (side * side);
    const auto crossings = [&](Index length) { return (length - std::gcd(length, squares) + squares - 1) / length; };
    const Index lines = (crossings(squares_across.value()) + 1) * side;
    const Index images = crossings(Index{squares_down.value()} * squares_across.value());
    return ((lines - 1) * down.stride + down.reach() + images * detail::greater(down.reach() - down.stride, 0)) *
           across.span();
  }

  Index most_bytes() const { return most_pixels() * pitch() * packet * Index{sizeof(float)}; }

  __device__ __forceinline__ Spot spot(int place) const {
    const int wanted = side == 1 ? place : place / 16 * 4 + place % 8 / 2;
    const int square = detail::lesser(wanted, (side == 1 ? places : places / 4) - 1);
    const int line = square / squares_across;
    return {line / squares_down, line % squares_down * side + (place / 8 & (side - 1)),
            square % squares_across * side + (place & (side - 1)), wanted == square};
  }

  /// The line of a patch that starts at `first` in which a window begins.
  __device__ __forceinline__ int line_of(const Spot& at, const Spot& first) const {
    return (at.image - first.image) * image_lines.value() + (at.line - first.line) * down.stride;
  }

  /// In packets from the patch's start.
  __device__ __forceinline__ int corner_of(const Spot& at, const Spot& first) const {
    return (line_of(at, first) * across.span() + at.pixel * across.stride) * pitch();
  }

  /// Of a window's packet from its corner. One beyond the window gives 0.
  __device__ __forceinline__ int offset_of(int number) const {
    const int tap = number / packets;
    const int pixels = tap / taps_across * down.dilation * across.span() + tap % taps_across * across.dilation;
    return number < window_packets() ? pixels * pitch() + number % packets : 0;
  }

  /// The whole block starts to copy a slice of a tile's patch.
  __device__ __forceinline__ void start_copies(const float* images, int tile, int slice, float4* patch) const {
    input.channels % packet == 0 ? start_copies<packet>(images, tile, slice, patch)
                                 : start_copies<1>(images, tile, slice, patch);
  }

  template <int Run>
  __device__ __forceinline__ void start_copies(const float* images, int tile, int slice, float4* patch) const {
    constexpr int runs = packet / Run;
    const int pixels_at_once = warp_size / runs / packets;
    const int first_pixel = lane_index() / runs / packets;
    if (first_pixel >= pixels_at_once) return;
    const int in_slice = lane_index() / runs % packets * packet + lane_index() % runs;
    const int channel = slice * packets.value() * packet + in_slice;
    const auto warp = static_cast<int>(threadIdx.x / warp_size);
    const Spot first = spot(tile * tile_places);
    const int lines = line_of(spot((tile + 1) * tile_places - 1), first) + down.reach();
#pragma unroll 1
    for (int line = warp; line < lines; line += static_cast<int>(blockDim.x / warp_size)) {
      const int counted = first.line * down.stride + line;
      const int y = counted % image_lines - down.padding;
      const bool has_line = y >= 0 && y < input.height && channel < input.channels;
      const int image_line = has_line ? (first.image + counted / image_lines) * input.height + y : 0;
      const unsigned width = has_line ? input.width : 0;
      const float* const from = images + image_line * input.width * input.channels + (has_line ? channel : 0);
      float* to = reinterpret_cast<float*>(patch + (line * across.span() + first_pixel) * pitch()) + in_slice;
#pragma unroll 1
      for (int x = first_pixel - across.padding; x < across.span() - across.padding; x += pixels_at_once) {
        const bool is_inside = static_cast<unsigned>(x) < width;
        start_copy<Run * sizeof(float)>(to, from + (is_inside ? x * input.channels : 0), is_inside);
        to += pixels_at_once * pitch() * packet;
      }
    }
  }
};

/// Tensor cores cut a factor down to tf32. This adds what that takes on average, so it serves as rounding does: a
/// tf32 number comes through unchanged, and errors have no bias. It is one instruction, and NaN stays NaN.
__device__ __forceinline__ float before_cut(float value) { return value * (1 + 0.72F * 0x1p-11F); }

}  // namespace metamr::cnn::tiled
