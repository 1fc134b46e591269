#include "files/io/input_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <limits>

#include "metamr/core/error.hpp"
#include "metamr/core/threads.hpp"

namespace metamr::detail {
namespace {

Index read_at(const Descriptor& file, const std::string& name, Index offset, std::span<char> to) {
  Index done = 0;
  while (done < std::ssize(to)) {
    const Index count = ::pread(file.get(), to.data() + done, to.size() - done, offset + done);
    if (count == 0) break;
    if (count > 0) {
      done += count;
    } else if (errno != EINTR) {
      fail(name, ": cannot read it: ", system_reason());
    }
  }
  return done;
}

FileFacts facts_of(const Descriptor& file, const std::string& name) {
  struct stat status {};
  ::fstat(file.get(), &status);
  if (S_ISDIR(status.st_mode)) fail(name, ": this is a directory; name the files in it");
  if (!S_ISREG(status.st_mode)) fail(name, ": this is a pipe or a device; save the data to a file first");
  std::string start(std::min<Index>(status.st_size, 4096), '\0');
  start.resize(read_at(file, name, 0, start));
  const uLong checksum = crc32_z(0, reinterpret_cast<const Bytef*>(start.data()), start.size());
  return {status.st_size, static_cast<std::uint32_t>(checksum), start.starts_with("\x1f\x8b")};
}

}  // namespace

void share_out(Index items, int threads, const std::function<void(int, Extent)>& work) {
  const auto tasks = static_cast<int>(std::min<Index>(threads, items));
  on_threads(tasks, [&](int thread) { work(thread, even_share(items, thread, tasks)); });
}

InputFile::InputFile(std::string path, ReadContext context, std::optional<FileFacts> seen)
    : path_(std::move(path)), name_(path_), context_(std::move(context)), facts_(seen) {
  if (!facts_) descriptor();
  stored_bytes_ = facts_->bytes;
  if (facts_->is_gzipped) add_filter(std::bind_front(gunzipped, name_, stored_bytes_));
}

void InputFile::add_filter(Filter filter, std::optional<Index> size) {
  filtered_bytes_ = size;
  filters_.push_back(std::move(filter));
  stream_ = nullptr;
}

void InputFile::narrow_to(const std::string& member, Extent bytes) {
  name_ = path_ + ':' + member;
  if (bytes.first < 0 || bytes.count < 0 || bytes.count > stored_bytes_ - bytes.first) {
    fail(name_, ": the file is cut off or damaged; copy or download it again");
  }
  member_offset_ = bytes.first;
  stored_bytes_ = bytes.count;
}

std::shared_ptr<const Descriptor> InputFile::descriptor() {
  const std::lock_guard lock{mutex_};
  if (descriptor_) return descriptor_;
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  Descriptor opened{::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  if (!opened) fail(name_, ": cannot open it: ", system_reason(), "; check the path and its permissions");
  const FileFacts found = facts_of(opened, name_);
  if (!facts_) facts_ = found;
  if (found != *facts_) {
    fail(name_, ": this rank's file differs from another rank's, or has changed; every rank needs the same whole file");
  }
  return descriptor_ = std::make_shared<const Descriptor>(std::move(opened));
}

void InputFile::close() {
  const std::lock_guard lock{mutex_};
  if (descriptor_ && !stays_open_ && context_.spare_descriptors) stays_open_ = (*context_.spare_descriptors)-- > 0;
  if (!stays_open_) descriptor_.reset();
  stream_ = nullptr;
  std::string{}.swap(kept_);
}

/// A stream only goes forwards, so going back starts a new one.
void InputFile::seek(Index offset) {
  if (!stream_ || offset < position_) {
    position_ = 0;
    stream_ = [this, at = Index{0}](std::span<char> to) mutable {
      const Index count = read_stored(at, to);
      at += count;
      return count;
    };
    for (const Filter& filter : filters_) stream_ = filter(std::move(stream_));
  }
  for (std::string skipped; position_ < offset;) {
    context_.progress();
    skipped.resize(std::min(stream_buffer_bytes, offset - position_));
    const Index count = stream_(skipped);
    if (count == 0) return;
    position_ += count;
  }
}

Index InputFile::size() {
  if (seekable()) return stored_bytes_;
  if (filtered_bytes_) return *filtered_bytes_;
  seek(std::numeric_limits<Index>::max());
  return position_;
}

Index InputFile::read_some(Index offset, std::span<char> to) {
  if (seekable()) return read_stored(offset, to);
  context_.progress();
  seek(offset);
  const Index count = stream_(to);
  position_ += count;
  return count;
}

Mapping InputFile::map(Extent bytes) {
  bytes.first += member_offset_;
  const Index lead = bytes.first % ::sysconf(_SC_PAGESIZE);
  const auto length = static_cast<std::size_t>(lead + bytes.count);
  void* const start = ::mmap(nullptr, length, PROT_READ, MAP_SHARED, descriptor()->get(), bytes.first - lead);
  if (start == MAP_FAILED)
    fail(name_, ": cannot map it: ", system_reason(), "; copy it to a local disk, or use more nodes");
  return {static_cast<const char*>(start) + lead, {start, [length](void* mapped) { ::munmap(mapped, length); }}};
}

Index InputFile::read_stored(Index offset, std::span<char> to) {
  context_.progress();
  return read_at(*descriptor(), name_, member_offset_ + offset,
                 to.first(std::clamp<Index>(stored_bytes_ - offset, 0, std::ssize(to))));
}

std::string InputFile::peek(Extent bytes) {
  if (seekable()) bytes.count = std::clamp<Index>(stored_bytes_ - bytes.first, 0, bytes.count);
  std::string content(bytes.count, '\0');
  content.resize(read_some(bytes.first, content));
  return content;
}

void InputFile::read(Index offset, std::span<char> to) {
  if (read_some(offset, to) != std::ssize(to)) {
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
  constexpr Index batch_bytes = 2 * piece_bytes;  // unpacked for each thread before all of them decode it
  std::vector<std::string> batch;
  for (Index first = 0; first < std::ssize(pieces); first += std::ssize(batch)) {
    batch.clear();
    for (Index i = first, bytes = 0; i < std::ssize(pieces) && bytes < threads * batch_bytes;
         bytes += pieces[i++].count) {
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
