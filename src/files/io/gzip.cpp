#include <zlib.h>

#include <algorithm>
#include <limits>
#include <new>
#include <utility>
#include <vector>

#include "files/io/input_file.hpp"
#include "files/table/limits.hpp"
#include "metamr/core/error.hpp"

namespace metamr::detail {
namespace {

/// Reads gzip, or with a `member_size` the bare deflate stream of a zip archive's member.
class GzipReader {
 public:
  GzipReader(std::string name, Index most_bytes, std::optional<Index> member_size, ByteStream source)
      : name_(std::move(name)),
        most_bytes_(most_bytes),
        member_size_(member_size),
        source_(std::move(source)),
        packed_(stream_buffer_bytes) {
    constexpr int gzip_only = 16 + MAX_WBITS;
    if (inflateInit2(&stream_, member_size ? -MAX_WBITS : gzip_only) != Z_OK) throw std::bad_alloc{};
  }
  GzipReader(const GzipReader&) = delete;
  GzipReader& operator=(const GzipReader&) = delete;
  ~GzipReader() { inflateEnd(&stream_); }

  Index read(std::span<char> to) {
    std::size_t done = 0;
    while (done < to.size() && (in_member_ || next_member())) {
      const bool starved = !has_input();
      const auto room = static_cast<uInt>(std::min<std::size_t>(to.size() - done, std::numeric_limits<uInt>::max()));
      stream_.next_out = reinterpret_cast<Bytef*>(to.data() + done);
      stream_.avail_out = room;
      const int status = inflate(&stream_, Z_NO_FLUSH);
      done += room - stream_.avail_out;
      if (status == Z_STREAM_END) {
        in_member_ = false;
        if (member_size_ && position_ + static_cast<Index>(done) != *member_size_)
          fail_as_damaged("it has the wrong length");
      } else if (status == Z_BUF_ERROR && starved) {
        fail(name_, ": the ", format(), " data is cut off after ", packed_position_,
             " bytes; copy or download the file again");
      } else if (status == Z_MEM_ERROR) {
        throw std::bad_alloc{};
      } else if (status != Z_OK) {
        fail_as_damaged(stream_.msg != nullptr ? stream_.msg : "no detail");
      }
    }
    position_ += static_cast<Index>(done);
    if (position_ > most_bytes_) {
      fail(name_, ": the gzip data unpacks to more than ", most_expansion,
           " times its size; if that is right, unpack it first");
    }
    return static_cast<Index>(done);
  }

 private:
  const char* format() const { return member_size_ ? "zip" : "gzip"; }

  [[noreturn]] void fail_as_damaged(const char* why) const {
    fail(name_, ": the ", format(), " data is damaged (", why, "); copy or download the file again");
  }

  bool has_input() {
    if (stream_.avail_in > 0) return true;
    const Index count = source_(packed_);
    packed_position_ += count;
    stream_.next_in = reinterpret_cast<Bytef*>(packed_.data());
    stream_.avail_in = static_cast<uInt>(count);
    return count > 0;
  }

  bool next_member() {
    while (!member_size_ && has_input() && *stream_.next_in == 0) {  // block devices and archives pad with zeros
      ++stream_.next_in;
      --stream_.avail_in;
    }
    in_member_ = has_input();
    if (in_member_) inflateReset(&stream_);
    return in_member_;
  }

  std::string name_;
  Index most_bytes_;
  std::optional<Index> member_size_;
  ByteStream source_;
  z_stream stream_{};
  std::vector<char> packed_;
  Index packed_position_ = 0;
  Index position_ = 0;
  bool in_member_ = false;
};

}  // namespace

ByteStream gunzipped(const std::string& file, Index stored_bytes, ByteStream source) {
  const Index most_bytes = std::max(free_expansion_bytes, stored_bytes * most_expansion);
  return std::bind_front(&GzipReader::read,
                         std::make_shared<GzipReader>(file, most_bytes, std::nullopt, std::move(source)));
}

ByteStream inflated(const std::string& file, Index size, ByteStream source) {
  constexpr Index any_bytes = std::numeric_limits<Index>::max();  // the size is checked against the memory instead
  return std::bind_front(&GzipReader::read, std::make_shared<GzipReader>(file, any_bytes, size, std::move(source)));
}

}  // namespace metamr::detail
