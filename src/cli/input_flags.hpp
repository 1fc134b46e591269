#pragma once

#include <map>

#include "cli/console.hpp"
#include "cli/input.hpp"
#include "cli/option_group.hpp"

// The options that say how to read a file.

namespace metamr::cli {

inline constexpr const char* column_help =
    "COL is a header name or a 0-based index. FILE is CSV, TSV, .npy, IDX, LIBSVM or id records, gzipped or not;\n"
    "or Parquet; or an array of an .npz, HDF5 or safetensors file, as FILE:NAME.";

inline void add_dtype(const OptionGroup& group, std::optional<Dtype>& dtype, const std::string& help) {
  group.choice<Dtype>("--dtype", dtype, {{"f32", Dtype::f32}, {"f64", Dtype::f64}}, help);
}

inline void add_files(CLI::App& app, InputOptions& input, const std::string& help) {
  const auto check = [](const std::string& path) { return path.empty() ? "it takes a path, not ''" : ""; };
  app.add_option("FILE", input.files, help + ": files, or folders of parts")->type_name("")->required()->check(check);
}

/// One character, or one of the words that stand for one.
inline void add_mark(const OptionGroup& group, const std::string& name, std::optional<char>& to,
                     const std::string& type, const std::map<std::string, char>& words, const std::string& help) {
  group.value(name, type, help, type, [&to, words](const std::string& text) {
    to = words.contains(text) ? words.at(text) : text[0];
    return words.contains(text) || text.size() == 1;
  });
}

inline void add_text_options(const OptionGroup& group, TextOptions& text) {
  group.choice<TextFormat>(
      "--format", text.format,
      {{"csv", TextFormat::delimited}, {"libsvm", TextFormat::libsvm}, {"records", TextFormat::records}},
      "Of a text file; csv stands for any delimiter (detected)");
  add_mark(group, "--delimiter", text.delimiter, "CHAR|tab|space", {{"tab", '\t'}, {"\\t", '\t'}, {"space", ' '}},
           "Between cells; space is any run of blanks (detected)");
  group.choice<char>("--decimal", text.decimal, {{".", '.'}, {",", ','}}, "The decimal mark (detected)");
  add_mark(group, "--comment", text.comment, "CHAR|none", {{"none", '\0'}},
           "What a comment line starts with (#, % or //)");
  group.number("--skip-lines", "N", text.skip_lines, Index{0}, "Lines above the table (detected)");
  group.word("--encoding", "NAME", text.encoding, "As iconv calls it (UTF-8, UTF-16 or Windows-1252, detected)",
             "a name");
  group.choice<int>("--index-base", text.index_base, {{"0", 0}, {"1", 1}},
                    "Of LIBSVM (the model's, or 0 if that index occurs)");
  group.number("--features", "N", text.features, Index{1}, "The width of LIBSVM training data (up to its last index)");
}

/// Numbers with commas between them, none negative and not all 0.
inline bool take_speeds(std::string_view text, std::vector<double>& speeds) {
  do {
    if (!take_number(text, speeds.emplace_back(), 0.0)) return false;
  } while (take_word(text, ","));
  return text.empty() && std::ranges::max(speeds) > 0;
}

inline void check_speeds(const InputOptions& input, int ranks) {
  if (input.speeds.empty()) return;
  if (input.split == Split::round_robin)
    throw CLI::ValidationError{"--speeds sets the lengths of blocks; drop --partition"};
  if (std::ssize(input.speeds) == ranks) return;
  throw CLI::ValidationError{detail::text("--speeds has ", counted(std::ssize(input.speeds), "value"), " for ",
                                          counted(ranks, "rank"), "; give one for each")};
}

inline void add_placement(const OptionGroup& group, InputOptions& input) {
  group.choice<Split>("--partition", input.split,
                      {{"block", Split::block}, {"round-robin", Split::round_robin}, {"speed", Split::speed}},
                      "Rows go to ranks in equal runs, in turns, or in runs by measured speed (block)");
  group.value("--speeds", "S,S,...", "Each rank's share of the rows, instead of a measurement",
              "a speed for each rank, as in 3,1,1",
              [&input](const std::string& text) { return take_speeds(text, input.speeds); });
  group.choice<FileMapping>(
      "--mmap", input.map,
      {{"auto", FileMapping::automatic}, {"always", FileMapping::always}, {"never", FileMapping::never}},
      "Map a .npy file instead of loading it (auto: if memory is short)");
}

inline void add_input(CLI::App& app, InputOptions& input, const char* target_help, const char* weights_help) {
  const OptionGroup group{app, "Columns"};
  group.columns("--target", input.targets, target_help);
  group.word("--weights", "COL", input.weights, weights_help, "a column");
  group.columns("--ignore", input.ignore, "Columns to leave out");
  CLI::Option* const header =
      group.flag("--header", input.header, HeaderLine::present, "The first line names the columns");
  group.flag("--no-header", input.header, HeaderLine::absent, "The first line is a row (without either: detected)")
      ->excludes(header);
  add_dtype({app, "Where"}, input.dtype, "Type of the data in memory (the file's own; f64 for text, f32 for bytes)");
  add_placement({app, "Where"}, input);
  add_text_options({app, "Text files"}, input.text);
  app.footer(column_help);
}

}  // namespace metamr::cli
