#include "core/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <mutex>
#include <system_error>

#include "metamr/core/error.hpp"

namespace metamr::detail {
namespace {

[[noreturn]] void fail_to_share(const char* call, int error) {
  fail("cannot share memory with the node's other ranks: ", call, ": ", std::generic_category().message(error));
}

Index page_bytes() { return sysconf(_SC_PAGESIZE); }

std::uint64_t inode_of(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

/// Heap memory whose pages can be swapped for those of a file. The pages at its two ends may hold other objects: they
/// stay private, and the file gets a copy of its part of them.
class SharableRegion {
 public:
  SharableRegion(std::byte* data, Index bytes)
      : lead_(static_cast<Index>(reinterpret_cast<std::uintptr_t>(data) % page_bytes())),
        first_page_(data - lead_),
        end_(lead_ + bytes) {}
  SharableRegion(const SharableRegion&) = delete;
  SharableRegion& operator=(const SharableRegion&) = delete;

  // The allocator gets private pages back. If that fails, the file's serve it as well.
  ~SharableRegion() {
    if (file_) remap(whole_pages({lead_, end_ - lead_}), MAP_PRIVATE | MAP_ANONYMOUS, -1);
  }

  std::optional<SharedRange> share(View<const std::byte> bytes) {
    const Extent part{bytes.data() - first_page_, bytes.size()};
    if (part.end() > end_) return std::nullopt;
    if (!file_) file_.emplace(end_);
    while (moved_ < end_) move_next_piece();
    return file_->range(part);
  }

 private:
  static constexpr Index piece_bytes = Index{8} << 20;  // all that is held twice at any time

  static Extent whole_pages(Extent bytes) {
    const Index first = round_up(bytes.first, page_bytes());
    return {first, bytes.end() / page_bytes() * page_bytes() - first};
  }

  bool remap(Extent pages, int flags, int descriptor) const {
    return pages.count <= 0 || mmap(first_page_ + pages.first, pages.count, PROT_READ | PROT_WRITE, flags | MAP_FIXED,
                                    descriptor, descriptor < 0 ? 0 : pages.first) != MAP_FAILED;
  }

  void move_next_piece() {
    const Index first = std::max(moved_, lead_);
    const Extent piece{first, std::min(moved_ + piece_bytes, end_) - first};
    for (Index at = piece.first; at < piece.end();) {
      const Index written = pwrite(file_->descriptor(), first_page_ + at, piece.end() - at, at);
      if (written < 0 && errno != EINTR) fail_to_share("pwrite", errno);
      at += std::max<Index>(written, 0);
    }
    if (!remap(whole_pages(piece), MAP_SHARED | MAP_POPULATE, file_->descriptor())) fail_to_share("mmap", errno);
    moved_ = piece.end();
  }

  Index lead_;  ///< the bytes before it in its first page, from whose start all offsets count
  std::byte* first_page_;
  Index end_;
  Index moved_ = 0;
  std::optional<MemoryFile> file_;
};

struct SharableRegions {
  std::mutex mutex;
  std::map<const std::byte*, SharableRegion> by_start;
};

/// It outlives data sets in static storage too.
SharableRegions& sharable_regions() {
  static auto* const lasting = new SharableRegions;
  return *lasting;
}

}  // namespace

MemoryFile::MemoryFile(Index bytes) : descriptor_(memfd_create("metamr", MFD_CLOEXEC)) {
  if (descriptor_ < 0) fail_to_share("memfd_create", errno);
  if (ftruncate(descriptor_, bytes) == 0) return;
  const int error = errno;
  close(descriptor_);
  fail_to_share("ftruncate", error);
}

MemoryFile::~MemoryFile() { close(descriptor_); }

SharedRange MemoryFile::range(Extent bytes) const { return {getpid(), descriptor_, inode_of(descriptor_), bytes}; }

std::shared_ptr<std::byte> attach(const SharedRange& range, bool writable) {
  if (range.bytes.count == 0) return nullptr;
  const std::string path = text("/proc/", range.process, "/fd/", range.descriptor);
  // Ranks in containers of their own number their processes apart, and the path then leads elsewhere.
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) fail_to_share(path.c_str(), errno);
  if (status.st_ino != range.inode) fail_to_share(path.c_str(), ESRCH);
  const int descriptor = open(path.c_str(), (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC);
  if (descriptor < 0) fail_to_share(path.c_str(), errno);
  const Index lead = range.bytes.first % page_bytes();
  const Index length = lead + range.bytes.count;
  void* const pages =
      mmap(nullptr, length, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, descriptor, range.bytes.first - lead);
  const int error = errno;
  close(descriptor);
  if (pages == MAP_FAILED) fail_to_share("mmap", error);
  return {static_cast<std::byte*>(pages) + lead, [pages, length](std::byte* /*data*/) { munmap(pages, length); }};
}

std::shared_ptr<void> allow_sharing(const void* data, Index bytes) {
  if (bytes == 0) return nullptr;
  auto* const start = static_cast<std::byte*>(const_cast<void*>(data));
  SharableRegions& regions = sharable_regions();
  std::shared_ptr<void> permit{start, [&regions, start](void* /*data*/) {
                                 const std::lock_guard lock{regions.mutex};
                                 regions.by_start.erase(start);
                               }};
  const std::lock_guard lock{regions.mutex};
  regions.by_start.try_emplace(start, start, bytes);
  return permit;
}

std::optional<SharedRange> share(View<const std::byte> bytes) {
  if (bytes.empty()) return SharedRange{};
  SharableRegions& regions = sharable_regions();
  const std::lock_guard lock{regions.mutex};
  const auto next = regions.by_start.upper_bound(bytes.data());
  return next != regions.by_start.begin() ? std::prev(next)->second.share(bytes) : std::nullopt;
}

}  // namespace metamr::detail
