#include "iterate/state_mirror.hpp"

#include <algorithm>
#include <utility>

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
  if (shared_.size() >= std::size_t{1} << 32U) return false;
  std::vector<std::uint32_t> changed;
  for (std::uint32_t i = 0; i < fresh_.size() && 3 * changed.size() <= shared_.size(); ++i) {
    if (fresh_[i] != shared_[i]) changed.push_back(i);
  }
  // The same few words tend to change in every round, and then their places need not travel again.
  const bool is_known = 3 * changed.size() <= shared_.size() && 3 * changed.size() >= 2 * places_.size() &&
                        std::ranges::includes(places_, changed);
  const Index news = level.rank() > 0 || is_known ? 0 : 1 + std::ssize(changed);
  if (const Index told = level.meet({.records = news}).records; told > 0) {
    if (3 * (told - 1) > std::ssize(shared_)) return false;
    places_ = std::move(changed);
    places_.resize(told - 1);
    broadcast_bytes(level, places_.data(), std::ssize(places_) * Index{sizeof places_[0]});
  }
  std::vector<Word> words(places_.size());
  for (std::size_t i = 0; level.rank() == 0 && i < words.size(); ++i) words[i] = fresh_[places_[i]];
  broadcast_bytes(level, words.data(), std::ssize(words) * Index{sizeof(Word)});
  for (std::size_t i = 0; i < words.size(); ++i) shared_[places_[i]] = words[i];
  return true;
}

}  // namespace metamr::detail
