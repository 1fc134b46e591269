#pragma once

#include <zlib.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "metamr/core/config.hpp"

namespace metamr::detail {

/// Unpacks a gzip file of one or more members. Reading forwards goes on; reading backwards starts again.
class GzipReader {
 public:
  /// Fills a span with the packed bytes at an offset, and returns how many there were.
  using Source = std::function<Index(Index, std::span<char>)>;

  GzipReader(std::string name, Source source);
  GzipReader(const GzipReader&) = delete;
  GzipReader& operator=(const GzipReader&) = delete;
  ~GzipReader();

  /// Returns fewer bytes than asked for only at the end. Throws if the file is damaged or cut off.
  Index read(Index offset, std::span<char> to);

  /// The unpacked size. It reads to the end, and so verifies the checksums.
  Index measure();

 private:
  Index read_on(std::span<char> to);
  void skip_to(Index offset);
  bool has_input();
  bool next_member();

  std::string name_;
  Source source_;
  z_stream stream_{};
  std::vector<char> packed_;
  Index packed_position_ = 0;
  Index position_ = 0;
  bool in_member_ = false;
};

}  // namespace metamr::detail
