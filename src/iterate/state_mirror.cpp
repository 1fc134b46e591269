#include "iterate/state_mirror.hpp"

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
  const std::size_t most = shared_.size() / 2;
  changes_.clear();
  for (std::size_t i = 0; i < fresh_.size() && changes_.size() <= most; ++i) {
    if (fresh_[i] != shared_[i]) changes_.insert(changes_.end(), {i, fresh_[i]});
  }
  const auto count = static_cast<std::size_t>(level.meet({.records = std::ssize(changes_)}).records);
  if (count > most) return false;
  changes_.resize(count);
  broadcast_bytes(level, changes_.data(), static_cast<Index>(count * sizeof(Word)));
  for (std::size_t i = 0; i < count; i += 2) shared_[changes_[i]] = changes_[i + 1];
  return true;
}

}  // namespace metamr::detail
