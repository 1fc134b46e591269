#include "core/data_memory.hpp"

#include <algorithm>

#include "core/shared_memory.hpp"

namespace metamr::detail {

Index stream_block_bytes(const Level& level) {
  constexpr Index most = Index{64} << 20;  // a millisecond of copying, beside which a block's launches are nothing
  constexpr Index blocks_in_budget = 16;
  const auto limit = runtime_of(level).data_budget().limit;
  return limit ? std::min(most, *limit / blocks_in_budget) : most;
}

Index data_room(const Level& level) {
  const auto& [limit, held] = runtime_of(level).data_budget();
  const Index spare = level.backend().spare_bytes();
  return std::max<Index>((limit ? std::min(spare, *limit - held) : spare) - 2 * stream_block_bytes(level), 0);
}

std::shared_ptr<std::byte> resident_memory(const Level& level, Index bytes) {
  if (bytes == 0) return {};
  const std::shared_ptr<Runtime>& backend = shared_runtime(level);
  std::byte* const memory = backend->allocate(bytes);
  backend->data_budget().held += bytes;
  auto permit = level.space() == Space::host ? allow_sharing(memory, bytes) : nullptr;
  return {memory, [backend, bytes, permit = std::move(permit)](std::byte* block) mutable {
            permit.reset();
            backend->data_budget().held -= bytes;
            backend->release(block);
          }};
}

}  // namespace metamr::detail
