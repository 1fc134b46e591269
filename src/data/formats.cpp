#include <array>
#include <optional>
#include <string_view>

#include "data/array_table.hpp"
#include "data/csv_table.hpp"
#include "data/input_file.hpp"
#include "data/table.hpp"

namespace metamr {
namespace detail {
namespace {

struct Foreign {
  std::string_view magic;
  std::string_view complaint;
};

constexpr std::array foreign_formats{
    Foreign{"\xff\xfe", "this is UTF-16 text; save it as UTF-8"},
    Foreign{"\xfe\xff", "this is UTF-16 text; save it as UTF-8"},
    Foreign{"PK\x03\x04", "this is a zip archive, such as .npz or .xlsx; unpack it, or export the table as CSV"},
    Foreign{"\xd0\xcf\x11\xe0", "this is an Excel workbook; export the table as CSV"},
    Foreign{"PAR1\x15", "this is a Parquet file; export the table as CSV or .npy"},
    Foreign{"\x89HDF", "this is an HDF5 file; export the table as CSV or .npy"},
    Foreign{"BZh91AY", "this is packed with bzip2; unpack it, or pack it with gzip"},
    Foreign{"\xfd\x37zXZ", "this is packed with xz; unpack it, or pack it with gzip"},
    Foreign{"\x28\xb5\x2f\xfd", "this is packed with zstd; unpack it, or pack it with gzip"},
    Foreign{"\x1f\x8b", "this is gzipped twice; unpack it once"},
};

/// The layout of a binary file, or nothing for text.
std::optional<ArrayLayout> recognise(InputFile& file) {
  const std::string start = file.peek({0, 512});
  if (looks_like_npy(start)) return read_npy_header(file);
  if (looks_like_idx(start)) return read_idx_header(file);
  for (const Foreign& format : foreign_formats) {
    if (start.starts_with(format.magic)) fail(file.name(), ": ", format.complaint);
  }
  if (start.find('\0') != std::string::npos) {
    fail(file.name(), ": this is not UTF-8 text, .npy or IDX; export the table in one of these");
  }
  return std::nullopt;
}

std::unique_ptr<InputFile> open_on_all(const Level& level, const std::filesystem::path& path) {
  auto file = level.together([&] { return std::make_unique<InputFile>(path); });
  file->check_same_on(level);
  return file;
}

}  // namespace

std::unique_ptr<Table> open_table(const Level& level, const std::filesystem::path& path, const HeaderHints& hints) {
  auto file = open_on_all(level, path);
  if (const auto layout = recognise(*file)) return open_array(level, std::move(file), *layout);
  return open_csv(level, std::move(file), hints);
}

}  // namespace detail

Dtype natural_dtype(const Level& level, const std::filesystem::path& path) {
  return level.together([&] {
    const auto layout = detail::recognise(*detail::open_on_all(level, path));
    if (!layout) return Dtype::f64;
    const detail::ElementType type = layout->element;
    return type.bytes <= (type.kind == 'f' ? 4 : 1) ? Dtype::f32 : Dtype::f64;
  });
}

}  // namespace metamr
