#pragma once

#include <zlib.h>

#include <memory>
#include <optional>
#include <string_view>

#include "cli/existing_file.hpp"
#include "cli/output_format.hpp"
#include "cli/row_output.hpp"
#include "metamr/data/output_file.hpp"

namespace metamr::cli {

/// Takes the bytes of a RowFile: packs them if its name ends in .gz, or only compares them if they must match.
/// All calls are local.
class RowSink {
 public:
  explicit RowSink(const RowFile& file) : path_(file.path) {
    if (file.must_match) {
      existing_.emplace(path_);
      return;
    }
    out_ = path_.empty() ? OutputFile::standard_output() : OutputFile{path_};
    if (!table_format(path_).gzip) return;
    constexpr int gzip_window = MAX_WBITS + 16;
    if (deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, gzip_window, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) !=
        Z_OK) {
      detail::fail("there is no memory to compress ", path_);
    }
    gzip_.reset(&stream_);
  }

  void write(std::string_view bytes) {
    if (existing_) return require_match(existing_->read(bytes.size()) == bytes);
    gzip_ ? pack(bytes, Z_NO_FLUSH) : out_->write(bytes);
  }

  void commit() {
    if (existing_) return require_match(existing_->read(1).empty());
    if (gzip_) pack({}, Z_FINISH);
    out_->commit();
  }

 private:
  void require_match(bool matches) const {
    if (!matches) refuse_to_replace(path_, "has the input's columns");
  }

  void pack(std::string_view bytes, int flush) {
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
    stream_.avail_in = static_cast<uInt>(bytes.size());
    std::string packed(std::size_t{1} << 16U, '\0');
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(packed.data());
      stream_.avail_out = static_cast<uInt>(packed.size());
      deflate(&stream_, flush);
      out_->write({packed.data(), packed.size() - stream_.avail_out});
    } while (stream_.avail_out == 0);
  }

  std::string path_;
  std::optional<ExistingFile> existing_;
  std::optional<OutputFile> out_;
  z_stream stream_{};
  std::unique_ptr<z_stream, int (*)(z_streamp)> gzip_{nullptr, deflateEnd};  ///< set while `stream_` is in use
};

}  // namespace metamr::cli
