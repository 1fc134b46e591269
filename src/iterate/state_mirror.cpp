#include "iterate/state_mirror.hpp"

#include <array>
#include <bit>

#include "metamr/core/collectives.hpp"

namespace metamr::detail {

void StateMirror::share(const Level& level, View<std::byte> state) {
  constexpr std::size_t many_words = 1024;
  const bool is_first = level.rank() == 0;
  shared_.resize(divide_up(state.size(), sizeof(Word)));
  if (shared_.empty()) return;
  if (is_first) {
    fresh_.resize(shared_.size());
    level.backend().copy(fresh_.data(), state.data(), state.size());
    level.fence();
  }
  if (shared_.size() < many_words || !share_changes(level)) {
    if (is_first) shared_.swap(fresh_);
    broadcast_bytes(level, shared_.data(), state.size());
  }
  if (!is_first) level.backend().copy(state.data(), shared_.data(), state.size());
  level.fence();
}

bool StateMirror::share_changes(const Level& level) {
  using Halves = std::array<std::uint32_t, 2>;
  const std::size_t most = shared_.size();
  if (most >= std::size_t{1} << 32U) return false;
  changes_.clear();
  for (std::uint32_t i = 0; i < fresh_.size() && changes_.size() <= most; ++i) {
    const auto halves = std::bit_cast<Halves>(fresh_[i]);
    if (fresh_[i] != shared_[i]) changes_.insert(changes_.end(), {i, halves[0], halves[1]});
  }
  const auto count = static_cast<std::size_t>(level.meet({.records = std::ssize(changes_)}).records);
  if (count > most) return false;
  changes_.resize(count);
  broadcast_bytes(level, changes_.data(), static_cast<Index>(count * sizeof changes_[0]));
  for (std::size_t i = 0; i < count; i += 3)
    shared_[changes_[i]] = std::bit_cast<Word>(Halves{changes_[i + 1], changes_[i + 2]});
  return true;
}

}  // namespace metamr::detail
