#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/progress.hpp"
#include "files/io/descriptor.hpp"
#include "metamr/core/config.hpp"

namespace metamr::detail {

/// Fills a span with the next bytes, and returns how many there were: fewer than asked for only at the end.
/// Throws if its input is damaged or cut off.
using ByteStream = std::function<Index(std::span<char>)>;

/// What a stream takes from its source at a time.
inline constexpr Index stream_buffer_bytes = Index{256} << 10;

/// Unpacks a gzip file of one or more members, and verifies their checksums.
ByteStream gunzipped(const std::string& file, Index stored_bytes, ByteStream source);

/// Unpacks a member of a zip archive, which has `size` bytes. It verifies no checksum.
ByteStream inflated(const std::string& file, Index size, ByteStream source);

/// Bytes of a file, which stay mapped while `owner` lives.
struct Mapping {
  const char* data = nullptr;
  std::shared_ptr<const void> owner{};
};

/// What one thread reads and decodes at a time. A fuzzer's inputs are small, and must span pieces too.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
inline constexpr Index piece_bytes = 64;
#else
inline constexpr Index piece_bytes = Index{1} << 20;
#endif

/// How many of a level's threads read. Each holds a piece, so they are bounded.
inline int reader_threads(int threads) { return lesser(threads, 64); }

/// Gives each thread one run of the items, so that threads meet only once and the lowest has the first fault.
void share_out(Index items, int threads, const std::function<void(int, Extent)>& work);

/// What the files of one input share.
struct ReadContext {
  Progress progress{};                                    ///< is called before each read
  std::shared_ptr<std::atomic<int>> spare_descriptors{};  ///< how many more files may stay open after `close`
};

/// Enough to plan the reading of a file, and to know it again.
struct FileFacts {
  Index bytes = 0;
  std::uint32_t checksum = 0;  ///< of its beginning
  bool is_gzipped = false;

  bool operator==(const FileFacts&) const = default;
};

/// A regular file's bytes: unpacked if it is gzipped, and then passed through any filters. Offsets count the result.
class InputFile {
 public:
  /// Gets the number of the calling thread, the number of the piece, and its bytes.
  using Visit = std::function<void(int, Index, std::string_view)>;
  using Filter = std::function<ByteStream(ByteStream)>;

  /// Local. Throws if there is no such file. One whose facts another rank has `seen` opens only when it is read.
  explicit InputFile(std::string path, ReadContext context = {}, std::optional<FileFacts> seen = {});

  /// `size` is that of the result, if it is known.
  void add_filter(Filter filter, std::optional<Index> size = {});

  /// From now on it is this member of the file, which must have no filter yet. Throws if the bytes are not all there.
  void narrow_to(const std::string& member, Extent bytes);

  const std::string& path() const { return path_; }

  /// For messages: the path, with any member.
  const std::string& name() const { return name_; }

  const Progress& progress() const { return context_.progress; }

  /// If not, one thread at a time may read, and should go forwards.
  bool seekable() const { return filters_.empty(); }

  Index stored_bytes() const { return stored_bytes_; }
  Index member_offset() const { return member_offset_; }

  const FileFacts& facts() const { return *facts_; }

  /// Takes a pass over a file that is not seekable, unless its filter has told the size.
  Index size();

  /// Returns how many bytes there were: fewer than asked for only at the end.
  Index read_some(Index offset, std::span<char> to);

  /// Up to `bytes.count` bytes: fewer only at the end.
  std::string peek(Extent bytes);

  /// Throws if the bytes are not all there.
  void read(Index offset, std::span<char> to);

  /// Reads and visits the pieces, several at a time. If visits throw, the first piece's exception comes out.
  /// The pieces must ascend; the first may repeat the last of the previous call.
  void visit(const std::vector<Extent>& pieces, int threads, const Visit& visit);

  /// For a seekable file.
  Mapping map(Extent bytes);

  /// Gives up its buffers until the next read, and the descriptor if none is spare, so that an input may have any count
  /// of parts.
  void close();

 private:
  std::shared_ptr<const Descriptor> descriptor();
  Index read_stored(Index offset, std::span<char> to);
  void seek(Index offset);
  void visit_unpacked(const std::vector<Extent>& pieces, int threads, const Visit& visit);

  std::string path_;
  std::string name_;
  ReadContext context_;
  std::optional<FileFacts> facts_;
  std::mutex mutex_;
  std::shared_ptr<const Descriptor> descriptor_;
  Index member_offset_ = 0;
  Index stored_bytes_ = 0;
  std::optional<Index> filtered_bytes_;
  bool stays_open_ = false;
  std::vector<Filter> filters_;
  ByteStream stream_;
  Index position_ = 0;  // of the stream
  Index kept_offset_ = 0;
  std::string kept_;  // the last piece visited, which a gzipped file could only give again from its start
};

}  // namespace metamr::detail
