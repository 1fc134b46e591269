#pragma once

#include <string>
#include <string_view>

// An output's extension decides its format. One that names no format, or none, gives the output's usual format.

namespace metamr::cli {

struct OutputKind {
  std::string_view extensions;  ///< with a space after each
  const char* rule;
  bool may_be_gzipped = false;
};

inline constexpr OutputKind model_output{".safetensors ", "a model is saved as .safetensors"};
inline constexpr OutputKind checkpoint_output{".safetensors ", "a checkpoint is saved as .safetensors"};
inline constexpr OutputKind log_output{".csv .tsv .txt ", "a log is written as .csv or .tsv"};
inline constexpr OutputKind trace_output{".json ", "a trace is written as .json"};
inline constexpr OutputKind picture_output{".png ", "a picture is saved as .png"};
inline constexpr OutputKind generated_output{".csv .txt .npy ", "only .csv and .npy can be generated"};
inline constexpr OutputKind row_output{".csv .tsv .txt .npy ",
                                       "rows are written as .csv, .tsv or .npy, each with or without .gz", true};

/// Throws if the extension names a format in which this kind of output cannot be written.
void check_extension(const std::string& path, const OutputKind& kind);

struct TableFormat {
  bool npy = false;
  char delimiter = ',';
  bool gzip = false;
};

TableFormat table_format(const std::string& path);

}  // namespace metamr::cli
