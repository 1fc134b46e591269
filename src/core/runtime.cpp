#include "metamr/detail/core/runtime.hpp"

namespace metamr::detail {

std::byte* Runtime::borrow_scratch(Index bytes) {
  // A block serves requests down to half its size, so that small ones leave the large blocks to large ones.
  ScratchBlock* best = nullptr;
  for (ScratchBlock& block : scratch_) {
    if (block.lent) continue;
    const bool suits = block.bytes >= bytes && block.bytes / 2 <= bytes;
    if (suits && (best == nullptr || block.bytes < best->bytes)) best = &block;
  }
  if (best == nullptr) {
    // Blocks of earlier jobs go once they outweigh anything that one round of this job is likely to hold.
    // Not for a small request: that would free a large block which the job soon needs again, on each of its calls.
    constexpr Index idle_allowance = Index{128} << 20;
    if (8 * bytes > idle_allowance && idle_scratch_bytes() > idle_allowance + 2 * bytes) trim_scratch();
    scratch_.reserve(scratch_.size() + 1);
    std::byte* const data = allocate(bytes);
    best = &scratch_.emplace_back(ScratchBlock{data, bytes, false});
  }
  best->lent = true;
  return best->data;
}

void Runtime::return_scratch(std::byte* block) noexcept {
  for (ScratchBlock& kept : scratch_) {
    if (kept.data == block) kept.lent = false;
  }
}

Index Runtime::idle_scratch_bytes() const {
  Index bytes = 0;
  for (const ScratchBlock& block : scratch_) bytes += block.lent ? 0 : block.bytes;
  return bytes;
}

void Runtime::trim_scratch() noexcept {
  if (scratch_pinned_) return;
  for (const ScratchBlock& block : scratch_) {
    if (!block.lent) release(block.data);
  }
  std::erase_if(scratch_, [](const ScratchBlock& block) { return !block.lent; });
}

}  // namespace metamr::detail
