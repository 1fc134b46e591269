#include "metamr/core/buffer.hpp"

#include <limits>

namespace metamr::detail {

OwnedBytes::OwnedBytes(const Level& level, Index size, Index element_bytes, Allocation allocation)
    : block_(nullptr, Release{shared_runtime(level), allocation == Allocation::scratch}) {
  if (size < 0 || size > std::numeric_limits<Index>::max() / 2 / element_bytes) {
    fail("cannot allocate ", size, " elements of ", element_bytes, " bytes");
  }
  if (size == 0) return;
  const Index bytes = size * element_bytes;
  block_.reset(allocation == Allocation::scratch ? backend().borrow_scratch(bytes) : backend().allocate(bytes));
  if (allocation == Allocation::zeroed) backend().zero(data(), bytes);
}

OwnedBytes::OwnedBytes(OwnedBytes&& other) noexcept = default;
OwnedBytes& OwnedBytes::operator=(OwnedBytes&& other) noexcept = default;
OwnedBytes::~OwnedBytes() = default;

bool OwnedBytes::lives_on(const Level& level) const { return !block_ || backend().space() == level.space(); }

void OwnedBytes::copy(void* to, const void* from, Index bytes) const {
  if (bytes == 0) return;
  backend().copy(to, from, bytes);
  backend().fence();
}

void OwnedBytes::Release::operator()(std::byte* block) const noexcept {
  pooled ? backend->return_scratch(block) : backend->release(block);
}

}  // namespace metamr::detail
