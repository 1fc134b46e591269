#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/descriptor.hpp"
#include "metamr/core/level.hpp"

namespace metamr::detail {

class GzipReader;

/// What one thread reads and decodes at a time.
inline constexpr Index piece_bytes = Index{1} << 20;

/// The threads that read on this level. Each holds a piece, so they are bounded.
inline int reader_threads(const Level& level) { return lesser(level.threads(), 64); }

/// A regular file's bytes, unpacked if it is gzipped. Offsets count unpacked bytes.
class InputFile {
 public:
  /// Gets the number of the calling thread, the number of the piece, and its bytes.
  using Visit = std::function<void(int, Index, std::string_view)>;

  /// Local. Throws if there is no such file or it is empty.
  explicit InputFile(const std::filesystem::path& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const std::string& name() const { return name_; }

  /// If not, one thread at a time may read, and should go forwards.
  bool seekable() const { return !gzip_; }

  /// Collective. Throws unless all ranks' files have the same size and beginning.
  void check_same_on(const Level& level);

  /// Takes a pass over a gzipped file.
  Index size();

  /// Up to `bytes.count` bytes: fewer only at the end.
  std::string peek(Extent bytes);

  /// Throws if the bytes are not all there.
  void read(Index offset, std::span<char> to);

  /// Reads and visits the pieces, several at a time. If visits throw, the first piece's exception comes out.
  /// The pieces must ascend; the first may repeat the last of the previous call.
  void visit(const std::vector<Extent>& pieces, int threads, const Visit& visit);

 private:
  Index read_stored(Index offset, std::span<char> to) const;
  void visit_unpacked(const std::vector<Extent>& pieces, int threads, const Visit& visit);

  std::string name_;
  Descriptor descriptor_;
  Index stored_bytes_ = 0;
  std::unique_ptr<GzipReader> gzip_;
  Index kept_offset_ = 0;
  std::string kept_;  // the last piece visited, which a gzipped file could only give again from its start
};

}  // namespace metamr::detail
