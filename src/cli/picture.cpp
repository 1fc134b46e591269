#include "cli/picture.hpp"

#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>

#include "metamr/core/error.hpp"

namespace metamr::cli {
namespace {

constexpr Index gap = 2;
constexpr char gap_grey = 96;
constexpr Index least_across = 10;
constexpr Index most_pixels = Index{1} << 30;  // one chunk holds them, however badly they pack

const std::string png_signature = "\x89PNG\r\n\x1a\n";
const std::string eight_bit_grey{8, 0, 0, 0, 0};

std::string big_endian(std::uint64_t value) {
  return {static_cast<char>(value >> 24U), static_cast<char>(value >> 16U), static_cast<char>(value >> 8U),
          static_cast<char>(value)};
}

std::string chunk(std::string_view type, const std::string& data) {
  const std::string body = std::string{type} + data;
  return big_endian(data.size()) + body +
         big_endian(crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size()));
}

/// Each line is a filter byte and then a byte for each pixel.
std::string grey_png(const std::string& lines, ImageSize size) {
  uLongf length = compressBound(lines.size());
  std::string packed(length, '\0');
  if (compress(reinterpret_cast<Bytef*>(packed.data()), &length, reinterpret_cast<const Bytef*>(lines.data()),
               lines.size()) != Z_OK) {
    detail::fail("there is no memory to compress the picture");
  }
  packed.resize(length);
  return png_signature + chunk("IHDR", big_endian(size.width) + big_endian(size.height) + eight_bit_grey) +
         chunk("IDAT", packed) + chunk("IEND", "");
}

}  // namespace

ImageSize image_size(Index columns, std::optional<Index> width) {
  const Index side = width.value_or(std::llround(std::sqrt(columns)));
  if (width ? columns % side != 0 : side * side != columns) {
    detail::fail(columns, " features make no ", width ? detail::text("image ", side, " wide") : "square image",
                 "; give a --picture-width that divides them");
  }
  return {side, columns / side};
}

bool starts_grey_png(std::string_view start) {
  constexpr std::size_t depth_at = 24;
  return start.starts_with(png_signature) && start.size() > depth_at &&
         start.substr(depth_at).starts_with(eight_bit_grey);
}

std::string contact_sheet(const std::vector<double>& values, ImageSize image) {
  const Index pixels = image.width * image.height;
  const Index count = std::ssize(values) / pixels;
  const Index across = std::min(count, std::max<Index>(least_across, std::llround(std::sqrt(count))));
  const ImageSize sheet{across * (image.width + gap) - gap,
                        detail::divide_up(count, across) * (image.height + gap) - gap};
  const Index line = 1 + sheet.width;
  if (line * sheet.height > most_pixels) detail::fail("the picture would have over 2^30 pixels");

  std::string lines(line * sheet.height, gap_grey);
  for (Index y = 0; y < sheet.height; ++y) lines[y * line] = 0;  // no filter
  const auto [least, greatest] = std::minmax_element(values.begin(), values.end());
  const double half_range = *greatest / 2 - *least / 2;  // a whole one could overflow
  for (Index i = 0; i < std::ssize(values); ++i) {
    const Index x = i / pixels % across * (image.width + gap) + i % image.width;
    const Index y = i / pixels / across * (image.height + gap) + i % pixels / image.width;
    const double brightness = half_range > 0 ? (values[i] / 2 - *least / 2) / half_range : 0;
    lines[y * line + 1 + x] = static_cast<char>(std::lround(255 * brightness));
  }
  return grey_png(lines, sheet);
}

}  // namespace metamr::cli
