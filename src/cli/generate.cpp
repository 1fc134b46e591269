#include <algorithm>
#include <optional>

#include "cli/console.hpp"
#include "cli/npy.hpp"
#include "cli/number_text.hpp"
#include "cli/output_format.hpp"
#include "cli/summary.hpp"
#include "cli/synthetic.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/threads.hpp"
#include "metamr/data/output_file.hpp"

namespace metamr::cli {
namespace {

/// What each rank makes between two writes.
constexpr Index cells_per_turn = Index{1} << 20;

struct Format {
  bool npy;
  Dtype dtype;
};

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
        append_bytes(bytes, value);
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
  check_extension(command.out, OutputKind::generated);
  const Format format{table_format(command.out).npy, command.dtype.value_or(Dtype::f64)};
  const Synthetic table{command};
  std::optional<OutputFile> out;
  if (level.rank() == 0) {
    out = command.out.empty() ? OutputFile::standard_output() : OutputFile{command.out};
    if (format.npy) out->write(npy_header(format.dtype == Dtype::f32 ? "<f4" : "<f8", {command.rows, table.width()}));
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
