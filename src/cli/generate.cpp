#include <algorithm>
#include <bit>
#include <cctype>
#include <filesystem>
#include <optional>

#include "cli/console.hpp"
#include "cli/number_text.hpp"
#include "cli/summary.hpp"
#include "cli/synthetic.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/threads.hpp"
#include "metamr/data/output_file.hpp"

namespace metamr::cli {
namespace {

static_assert(std::endian::native == std::endian::little, "the .npy header declares little-endian values");

/// What each rank makes between two writes.
constexpr Index cells_per_turn = Index{1} << 20;

struct Format {
  bool npy;
  Dtype dtype;
};

Format format_of(const GenerateCommand& command) {
  std::string extension = std::filesystem::path{command.out}.extension();
  std::transform(extension.begin(), extension.end(), extension.begin(),
                 [](unsigned char c) { return std::tolower(c); });
  for (const char* other : {".gz", ".npz", ".zip", ".tsv", ".idx", ".parquet", ".xlsx"}) {
    if (extension == other) detail::fail("cannot write ", command.out, ": only .csv and .npy can be generated");
  }
  return {extension == ".npy", command.dtype.value_or(Dtype::f64)};
}

std::string npy_header(Index rows, Index columns, Dtype dtype) {
  constexpr std::string_view magic_and_version{"\x93NUMPY\x01\x00", 8};
  constexpr std::size_t length = 128 - magic_and_version.size() - 2;  // any shape fits, and the data is aligned
  std::string dictionary = detail::text("{'descr': '<f", dtype == Dtype::f32 ? 4 : 8,
                                        "', 'fortran_order': False, 'shape': (", rows, ", ", columns, "), }");
  dictionary.resize(length - 1, ' ');
  return detail::text(magic_and_version, static_cast<char>(length), '\0', dictionary, '\n');
}

std::string csv_header(const std::vector<std::string>& names) {
  std::string line;
  for (const std::string& name : names) line += name + ',';
  line.back() = '\n';
  return line;
}

template <class T>
std::string encode(const Synthetic& table, Extent rows, bool npy) {
  std::string bytes;
  std::vector<double> cells(table.width());
  for (Index row = rows.first; row < rows.end(); ++row) {
    table.fill(row, cells);
    for (const double cell : cells) {
      const auto value = static_cast<T>(cell);
      if (npy) {
        bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
      } else {
        append_number(bytes, value);
        bytes += ',';
      }
    }
    if (!npy) bytes.back() = '\n';
  }
  return bytes;
}

std::string encode_on_threads(const Synthetic& table, Extent rows, Format format, int threads) {
  std::vector<std::string> parts(threads);
  on_threads(threads, [&](int thread) {
    Extent mine = even_share(rows.count, thread, threads);
    mine.first += rows.first;
    parts[thread] = (format.dtype == Dtype::f32 ? encode<float> : encode<double>)(table, mine, format.npy);
  });
  std::string bytes;
  for (const std::string& part : parts) bytes += part;
  return bytes;
}

void summarise(const Level& level, const GenerateCommand& command, const Synthetic& table) {
  Summary summary;
  summary.set("rows", command.rows);
  summary.set("columns", command.columns);
  if (command.kind == DataKind::linear) {
    summary.set("coef", table.truth());
    summary.set("intercept", table.intercept());
  } else {
    summary.set_rows("centers", table.truth(), command.columns);
  }
  summary.print(level, true);
}

}  // namespace

void run(const Level& level, const GenerateCommand& command) {
  const Format format = format_of(command);
  const Synthetic table{command};
  std::optional<OutputFile> out;
  if (level.rank() == 0) {
    out = command.out.empty() ? OutputFile::standard_output() : OutputFile{command.out};
    if (format.npy) out->write(npy_header(command.rows, table.width(), format.dtype));
    if (!format.npy && command.header != HeaderLine::absent) out->write(csv_header(table.names()));
  }

  const Index step = detail::divide_up(cells_per_turn, table.width()) * level.ranks();
  for (Index first = 0; first < command.rows; first += step) {
    Extent mine = even_share(std::min(step, command.rows - first), level.rank(), level.ranks());
    mine.first += first;
    gather_in_order(level, encode_on_threads(table, mine, format, level.threads()),
                    [&](std::string_view piece) { out->write(piece); });
  }
  if (out) out->commit();

  if (command.json) {
    summarise(level, command, table);
  } else if (!command.out.empty()) {
    notice(level, detail::text("wrote ", counted(command.rows, "row"), " of ", counted(table.width(), "column"), " to ",
                               command.out));
  }
}

}  // namespace metamr::cli
