#include <algorithm>
#include <optional>

#include "cli/console.hpp"
#include "cli/row_output.hpp"
#include "cli/summary.hpp"
#include "cli/synthetic.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/data/output_file.hpp"

namespace metamr::cli {
namespace {

/// What each rank makes between two writes.
constexpr Index cells_per_turn = Index{1} << 20;

void print_truth(const Level& level, const GenerateCommand& command, const Synthetic& table) {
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
  check_extension(command.out, generated_output);
  const TableFormat format = table_format(command.out);
  const bool is_f32 = command.dtype == Dtype::f32;
  const Synthetic table{command};
  std::optional<OutputFile> out;
  if (level.rank() == 0) {
    out = command.out.empty() ? OutputFile::standard_output() : OutputFile{command.out};
    if (format.npy) out->write(npy_header(is_f32 ? "<f4" : "<f8", {command.rows, table.width()}));
    if (!format.npy && command.header != HeaderLine::absent) out->write(table.header());
  }

  const Index step = divide_up(cells_per_turn, table.width()) * level.ranks();
  for (Index first = 0; first < command.rows; first += step) {
    const Extent mine = even_share(std::min(step, command.rows - first), level.rank(), level.ranks());
    const auto append = [&](std::string& bytes, Index row) {
      std::vector<double> cells(table.width());
      table.fill(first + mine.first + row, cells);
      (is_f32 ? append_cells<float> : append_cells<double>)(bytes, cells, format);
      if (!format.npy) bytes += '\n';
    };
    gather_in_order(level, bytes_of(level, mine.count, append), [&](std::string_view piece) { out->write(piece); });
  }
  if (out) out->commit();

  if (command.json) {
    print_truth(level, command, table);
  } else if (!command.out.empty()) {
    notice(level, detail::text("wrote ", counted(command.rows, "row"), " of ", counted(table.width(), "column"), " to ",
                               command.out));
  }
}

}  // namespace metamr::cli
