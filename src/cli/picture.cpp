#include "cli/picture.hpp"

#include <png.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include "metamr/core/error.hpp"

namespace metamr::cli {
namespace {

constexpr Index gap = 2;
constexpr char gap_grey = 96;
constexpr Index least_across = 10;
constexpr Index most_pixels = Index{1} << 30;

std::string grey_png(const std::string& pixels, ImageSize size) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = size.width;
  image.height = size.height;
  image.format = PNG_FORMAT_GRAY;
  image.flags = PNG_IMAGE_FLAG_FAST;
  png_alloc_size_t bytes = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string png(bytes, '\0');
  if (png_image_write_to_memory(&image, png.data(), &bytes, 0, pixels.data(), 0, nullptr) == 0) {
    detail::fail("cannot make a picture of ", size.width, " by ", size.height, " pixels: ", image.message);
  }
  png.resize(bytes);
  return png;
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
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  const bool is_png = png_image_begin_read_from_memory(&image, start.data(), start.size()) != 0;
  png_image_free(&image);
  return is_png && image.format == PNG_FORMAT_GRAY;
}

std::string contact_sheet(const std::vector<double>& values, ImageSize image) {
  const Index pixels = image.width * image.height;
  const Index count = std::ssize(values) / pixels;
  const Index across = std::min(count, std::max<Index>(least_across, std::llround(std::sqrt(count))));
  const ImageSize sheet{across * (image.width + gap) - gap, divide_up(count, across) * (image.height + gap) - gap};
  if (sheet.width * sheet.height > most_pixels) detail::fail("the picture would have over 2^30 pixels");

  std::string greys(sheet.width * sheet.height, gap_grey);
  const auto [least, greatest] = std::minmax_element(values.begin(), values.end());
  const double half_range = *greatest / 2 - *least / 2;  // a whole one could overflow
  for (Index i = 0; i < std::ssize(values); ++i) {
    const Index x = i / pixels % across * (image.width + gap) + i % image.width;
    const Index y = i / pixels / across * (image.height + gap) + i % pixels / image.width;
    const double brightness = half_range > 0 ? (values[i] / 2 - *least / 2) / half_range : 0;
    greys[y * sheet.width + x] = static_cast<char>(std::lround(255 * brightness));
  }
  return grey_png(greys, sheet);
}

}  // namespace metamr::cli
