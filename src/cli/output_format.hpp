#pragma once

#include <cstdint>
#include <string>

// An output's extension decides its format. One that names no format, or none, gives the output's usual format.

namespace metamr::cli {

enum class OutputKind : std::uint8_t { model, checkpoint, log, picture, rows, generated };

/// Throws if the extension names a format in which this kind of output cannot be written.
void check_extension(const std::string& path, OutputKind kind);

struct TableFormat {
  bool npy = false;
  char delimiter = ',';
  bool gzip = false;
};

TableFormat table_format(const std::string& path);

}  // namespace metamr::cli
