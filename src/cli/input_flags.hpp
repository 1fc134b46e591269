#pragma once

#include "cli/input.hpp"
#include "cli/option_group.hpp"

// The options that say how to read a file.

namespace metamr::cli {

inline constexpr const char* column_help =
    "COL is a header name or a 0-based index. FILE is CSV, .npy or IDX, gzipped or not.";

inline void add_dtype(const OptionGroup& group, std::optional<Dtype>& dtype, const std::string& help) {
  group.choice<Dtype>("--dtype", dtype, {{"f32", Dtype::f32}, {"f64", Dtype::f64}}, help);
}

inline void add_input(CLI::App& app, InputOptions& input, const char* target_help, const char* weights_help) {
  const OptionGroup group{app, "Columns"};
  group.columns("--target", input.targets, target_help);
  group.value("--weights", "COL", weights_help, "a column", [&input](const std::string& column) {
    input.weights = column;
    return true;
  });
  group.columns("--ignore", input.ignore, "Columns to leave out");
  CLI::Option* const header =
      group.flag("--header", input.header, HeaderLine::present, "The first line names the columns");
  group.flag("--no-header", input.header, HeaderLine::absent, "The first line is a row (without either: detected)")
      ->excludes(header);
  add_dtype({app, "Where"}, input.dtype, "Type of the data in memory (the file's own; f64 for text, f32 for bytes)");
  app.footer(column_help);
}

}  // namespace metamr::cli
