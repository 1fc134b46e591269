// Formats that cannot be read are refused by name, before any part of them passes for a table.

#include <algorithm>
#include <array>
#include <set>

#include "files/formats.hpp"

namespace metamr::detail {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view export_it = "export the table as CSV or .npy";
constexpr std::string_view unpack_it = "unpack it, or pack the table with gzip alone";

struct Foreign {
  std::string_view magic;
  std::string_view name;
  std::string_view remedy = export_it;
  std::size_t offset = 0;
};

constexpr std::array binary_formats{
    Foreign{"\xd0\xcf\x11\xe0", "an Excel workbook"},
    Foreign{"ARROW1\0"sv, "an Arrow or Feather file", "export the table as Parquet, CSV or .npy"},
    Foreign{"CDF\x01", "a NetCDF file"},
    Foreign{"CDF\x02", "a NetCDF file"},
    Foreign{"MATLAB 5.0 MAT-file", "a MATLAB .mat file"},
    Foreign{"MATLAB 7.3 MAT-file", "a MATLAB .mat file"},
    Foreign{"\x80\x02", "a Python pickle"},
    Foreign{"\x80\x03", "a Python pickle"},
    Foreign{"\x80\x04", "a Python pickle"},
    Foreign{"\x80\x05", "a Python pickle"},
    Foreign{"X\n\0\0\0"sv, "an R .rds file"},
    Foreign{"RDX2\nX\n", "an R .RData file"},
    Foreign{"RDX3\nX\n", "an R .RData file"},
    Foreign{"<stata_dta>", "a Stata file"},
    Foreign{"$FL2@", "an SPSS file"},
    Foreign{"SQLite format 3\0"sv, "an SQLite database"},
    Foreign{"%PDF-", "a PDF document"},
    Foreign{"\x89PNG", "a PNG image", "save the images as one .npy array"},
    Foreign{"\xff\xd8\xff", "a JPEG image", "save the images as one .npy array"},
    Foreign{"ustar\0"sv, "a tar archive", unpack_it, 257},
    Foreign{"ustar  \0"sv, "a tar archive", unpack_it, 257},
    Foreign{"7z\xbc\xaf", "a 7-Zip archive", unpack_it},
    Foreign{"1AY&SY", "packed with bzip2", unpack_it, 4},
    Foreign{"\xfd\x37zXZ", "packed with xz", unpack_it},
    Foreign{"\x28\xb5\x2f\xfd", "packed with zstd", unpack_it},
    Foreign{"\x1f\x8b", "gzipped twice", "unpack it once"},
};

/// How a line starts, in lower case.
constexpr std::array text_formats{
    Foreign{"%%matrixmarket", "a Matrix Market file", "export the matrix as LIBSVM, CSV or .npy"},
    Foreign{"@relation", "an ARFF file", "export the table as CSV, or skip the lines up to @data with --skip-lines"},
    Foreign{"{\"", "JSON"},
    Foreign{"[{", "JSON"},
    Foreign{"[[", "JSON"},
    Foreign{"<?xml", "XML"},
    Foreign{"<!doctype", "HTML"},
    Foreign{"<html", "HTML"},
    Foreign{"<table", "HTML"},
};

[[noreturn]] void refuse(const std::string& file, const Foreign& format) {
  fail(file, ": this is ", format.name, "; ", format.remedy);
}

}  // namespace

void refuse_binary(const std::string& file, std::string_view start) {
  for (const Foreign& format : binary_formats) {
    if (start.substr(std::min(format.offset, start.size())).starts_with(format.magic)) refuse(file, format);
  }
  // Fixed-width exports pad some text with zeros, but leave no other control characters.
  constexpr std::string_view of_text = "\t\n\v\f\r\x1a\x1b";
  std::set<unsigned char> controls;
  for (const unsigned char c : start) {
    if (c < ' ' && of_text.find(static_cast<char>(c)) == std::string_view::npos) controls.insert(c);
  }
  if (start.starts_with('\0') || controls.size() > (controls.contains(0) ? 1U : 3U)) {
    fail(file,
         ": this is a binary file, and not text, .npy, .npz, IDX, HDF5 or Parquet; export the table in one of these, ",
         "or name its --encoding if it is text after all");
  }
}

void refuse_foreign_text(const TextSample& sample, const TextOptions& options) {
  constexpr std::size_t longest_magic = 16;
  const Dialect plain{.quotes = false, .comment = options.comment};
  for (LineCursor cursor{sample.text, plain}; !cursor.done();) {
    const std::string_view line = trim(cursor.take());
    const LineKind kind = kind_of(line, plain);
    if (kind == LineKind::comment && !line.starts_with('%')) continue;
    if (line == "{" || line == "[") refuse(sample.file, {line, "JSON"});
    const std::string start = folded(line.substr(0, longest_magic));
    for (const Foreign& format : text_formats) {
      if (start.starts_with(format.magic)) refuse(sample.file, format);
    }
    if (kind == LineKind::row) return;
  }
}

}  // namespace metamr::detail
