#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace metamr::detail {

/// Hands out each block of a shard once in a round, to processes that share its zeroed memory. The owner takes blocks
/// from the front and thieves from the back. Nobody opens a round, so nobody waits: the first claim of a new one does
/// that. Rounds count from 1, and all claims of one must be over before the next begins.
class BlockClaims {
 public:
  static constexpr int bytes = 128;  ///< keeps what follows off its cache lines

  BlockClaims(std::byte* memory, int blocks)
      : word_(*reinterpret_cast<Unclaimed*>(memory)), blocks_(static_cast<std::uint16_t>(blocks)) {}

  std::optional<int> take_own(std::uint32_t round) const {
    for (Unclaimed seen = word_.load();;) {
      Unclaimed left = in(round, seen);
      if (left.first == left.end) return std::nullopt;
      const int block = left.first++;
      if (word_.compare_exchange_weak(seen, left)) return block;
    }
  }

  /// How many blocks a thief may take.
  int loot(std::uint32_t round) const { return loot_of(in(round, word_.load())); }

  std::optional<int> steal(std::uint32_t round) const {
    for (Unclaimed seen = word_.load();;) {
      Unclaimed left = in(round, seen);
      if (loot_of(left) == 0) return std::nullopt;
      const int block = --left.end;
      if (word_.compare_exchange_weak(seen, left)) return block;
    }
  }

  /// Withdraws the blocks that are left, from a round that will not count.
  void close(std::uint32_t round) const { word_.store({round, 0, 0}); }

 private:
  struct alignas(8) Unclaimed {
    std::uint32_t round;
    std::uint16_t first;
    std::uint16_t end;
  };

  static_assert(std::atomic_ref<Unclaimed>::is_always_lock_free);

  Unclaimed in(std::uint32_t round, Unclaimed seen) const {
    return seen.round == round ? seen : Unclaimed{round, 0, blocks_};
  }

  // An owner that is only one block behind is not slow, and has that block's memo.
  int loot_of(Unclaimed left) const {
    const int count = left.end - left.first;
    return count == 1 && left.end == blocks_ ? 0 : count;
  }

  std::atomic_ref<Unclaimed> word_;
  std::uint16_t blocks_;
};

}  // namespace metamr::detail
