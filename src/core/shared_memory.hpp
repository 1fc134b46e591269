#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "metamr/core/view.hpp"

// Host memory that the other processes of a node can map. All calls are local, and throw if the system refuses.

namespace metamr::detail {

/// Where another process finds some bytes of a MemoryFile, for as long as that lives.
struct SharedRange {
  int process = 0;
  int descriptor = 0;
  std::uint64_t inode = 0;
  Extent bytes{};
};

/// Zeroed memory with no name: no limit of /dev/shm applies, and a killed process leaves nothing behind.
class MemoryFile {
 public:
  explicit MemoryFile(Index bytes);
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  int descriptor() const { return descriptor_; }
  SharedRange range(Extent bytes) const;

 private:
  int descriptor_;
};

/// Maps a range of this or another process. The mapping outlives its file. Null for no bytes.
std::shared_ptr<std::byte> attach(const SharedRange& range, bool writable);

/// Lets `share` take these bytes, which are private memory of the heap. Drop the result before freeing them, and read
/// them no more after that.
std::shared_ptr<void> allow_sharing(const void* data, Index bytes);

/// Moves all the memory that was allowed with these bytes into a MemoryFile, the first time. It keeps its address, and
/// must not change afterwards. Empty if they were not allowed.
std::optional<SharedRange> share(View<const std::byte> bytes);

}  // namespace metamr::detail
