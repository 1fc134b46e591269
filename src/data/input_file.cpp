#include "data/input_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "data/gzip_reader.hpp"
#include "metamr/core/collectives.hpp"
#include "metamr/core/threads.hpp"

namespace metamr::detail {
namespace {

/// What one thread unpacks before all threads decode it.
constexpr Index batch_bytes = Index{32} << 20;

/// Gives each thread one run of the pieces, so that threads meet only once and the lowest has the first fault.
void share_out(Index pieces, int threads, const std::function<void(int, Extent)>& work) {
  const auto tasks = static_cast<int>(std::min<Index>(threads, pieces));
  on_threads(tasks, [&](int thread) { work(thread, even_share(pieces, thread, tasks)); });
}

}  // namespace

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
  if (!seekable()) return visit_unpacked(pieces, threads, visit);
  share_out(std::ssize(pieces), threads, [&](int thread, Extent mine) {
    std::string bytes;
    for (Index piece = mine.first; piece < mine.end(); ++piece) {
      bytes.resize(pieces[piece].count);
      read(pieces[piece].first, bytes);
      visit(thread, piece, bytes);
    }
  });
}

void InputFile::visit_unpacked(const std::vector<Extent>& pieces, int threads, const Visit& visit) {
  std::vector<std::string> batch;
  for (Index first = 0; first < std::ssize(pieces); first += std::ssize(batch)) {
    batch.clear();
    for (Index i = first, bytes = 0; i < std::ssize(pieces) && bytes < batch_bytes; bytes += pieces[i++].count) {
      if (pieces[i].first == kept_offset_ && pieces[i].count == std::ssize(kept_)) {
        batch.push_back(kept_);
      } else {
        read(pieces[i].first, batch.emplace_back(pieces[i].count, '\0'));
      }
    }
    share_out(std::ssize(batch), threads, [&](int thread, Extent mine) {
      for (Index i = mine.first; i < mine.end(); ++i) visit(thread, first + i, batch[i]);
    });
  }
  if (batch.empty()) return;
  kept_offset_ = pieces.back().first;
  kept_ = std::move(batch.back());
}

}  // namespace metamr::detail
