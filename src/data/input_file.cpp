#include "data/input_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "data/gzip_reader.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/threads.hpp"

namespace metamr::detail {

InputFile::InputFile(const std::filesystem::path& path)
    // Without O_NONBLOCK, opening a pipe would wait for its writer.
    : name_(path.string()), descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status {};
  if (!descriptor_ || ::fstat(descriptor_.get(), &status) != 0) {
    const std::string reason = system_reason();
    fail(name_, ": cannot open it: ", reason, "; check the path and its permissions");
  }
  if (S_ISDIR(status.st_mode)) fail(name_, ": this is a directory; name a file in it");
  if (!S_ISREG(status.st_mode)) fail(name_, ": this is a pipe or a device; save the data to a file first");
  stored_bytes_ = status.st_size;
  if (peek({0, 2}) == "\x1f\x8b") {
    gzip_ = std::make_unique<GzipReader>(name_,
                                         [this](Index offset, std::span<char> to) { return read_stored(offset, to); });
  }
  if (peek({0, 1}).empty()) fail(name_, ": the file is empty; check the step that wrote it");
}

InputFile::~InputFile() = default;

void InputFile::check_same_on(const Level& level) {
  if (level.ranks() == 1) return;
  std::array<char, 4096> start{};
  read_stored(0, start);
  const auto checksum = crc32_z(0, reinterpret_cast<const Bytef*>(start.data()), start.size());
  const std::array<Index, 2> mine{stored_bytes_, static_cast<Index>(checksum)};
  level.together([&] {
    if (all_gather(level, mine).front() != mine) {
      fail(name_, ": this rank's file differs from rank 0's; every rank needs the same whole file");
    }
  });
}

Index InputFile::size() { return gzip_ ? gzip_->measure() : stored_bytes_; }

Index InputFile::read_stored(Index offset, std::span<char> to) const {
  Index done = 0;
  while (done < std::ssize(to)) {
    const Index count = ::pread(descriptor_.get(), to.data() + done, to.size() - done, offset + done);
    if (count == 0) break;
    if (count > 0) {
      done += count;
    } else if (errno != EINTR) {
      const std::string reason = system_reason();
      fail(name_, ": cannot read it: ", reason);
    }
  }
  return done;
}

std::string InputFile::peek(Extent bytes) {
  std::string content(bytes.count, '\0');
  content.resize(gzip_ ? gzip_->read(bytes.first, content) : read_stored(bytes.first, content));
  return content;
}

void InputFile::read(Index offset, std::span<char> to) {
  if ((gzip_ ? gzip_->read(offset, to) : read_stored(offset, to)) != std::ssize(to)) {
    fail(name_, ": the file shrank while it was read; wait until it has been written");
  }
}

void InputFile::visit(const std::vector<Extent>& pieces, int threads, const Visit& visit) {
  std::vector<std::string> buffers(threads);
  const auto fetch = [&](int thread, Extent piece) {
    if (piece.first == kept_extent_.first && piece.count == kept_extent_.count) {
      buffers[thread] = kept_;
    } else {
      buffers[thread].resize(piece.count);
      read(piece.first, buffers[thread]);
    }
  };
  int tasks = 0;
  for (Index first = 0; first < std::ssize(pieces); first += tasks) {
    tasks = static_cast<int>(std::min<Index>(threads, std::ssize(pieces) - first));
    for (int thread = 0; thread < tasks && !seekable(); ++thread) fetch(thread, pieces[first + thread]);
    on_threads(tasks, [&](int thread) {
      if (seekable()) fetch(thread, pieces[first + thread]);
      visit(thread, first + thread, buffers[thread]);
    });
  }
  if (tasks > 0 && !seekable()) {
    kept_extent_ = pieces.back();
    kept_ = std::move(buffers[tasks - 1]);
  }
}

}  // namespace metamr::detail
