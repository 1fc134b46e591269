#pragma once

#include <zlib.h>

#include <memory>
#include <string>

#include "metamr/core/error.hpp"

namespace metamr::cli {

/// Reads a file from its start, unpacked if it is gzipped. What cannot be read counts as its end.
class ExistingFile {
 public:
  explicit ExistingFile(const std::string& path) : file_(gzopen(path.c_str(), "rb"), gzclose) {}

  /// Fewer bytes only at the end.
  std::string read(std::size_t count) {
    std::string bytes(count, '\0');
    bytes.resize(file_ ? gzfread(bytes.data(), 1, count, file_.get()) : 0);
    return bytes;
  }

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

[[noreturn]] inline void refuse_to_replace(const std::string& path, const char* reason) {
  detail::fail("will not replace ", path, ", which ", reason, "; choose another path, or add --force");
}

}  // namespace metamr::cli
