#include "mpi/rank_order.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <exception>
#include <memory>
#include <utility>

#include "mpi/tuning.hpp"

namespace metamr::detail {
namespace {

/// Sends `out`, and returns what `from` sends. Short ones take a single message.
std::string swap_sized(Communicator& ranks, int to, std::string_view out, int from) {
  constexpr Index head_bytes = 1024;
  struct Head {
    Index size = 0;
    std::array<char, head_bytes> start{};
  };
  Head mine{std::ssize(out)};
  Head theirs;
  const auto sent = static_cast<Index>(out.copy(mine.start.data(), head_bytes));
  ranks.transfer(to, bytes_of(mine).slice({0, Index{sizeof mine.size} + sent}), from, bytes_of(theirs));
  const Index arrived = std::min(theirs.size, head_bytes);
  std::string in(theirs.start.data(), arrived);
  in.resize(theirs.size);
  ranks.transfer(mine.size > sent ? to : nobody,
                 {reinterpret_cast<const std::byte*>(out.data()) + sent, mine.size - sent},
                 theirs.size > arrived ? from : nobody,
                 {reinterpret_cast<std::byte*>(in.data()) + arrived, theirs.size - arrived});
  return in;
}

void broadcast_sized(Communicator& ranks, std::string& bytes) {
  Index size = std::ssize(bytes);
  broadcast_from_first(ranks, bytes_of(size), [] { return Index{sizeof size}; });
  bytes.resize(size);
  if (size > 0) broadcast_from_first(ranks, {reinterpret_cast<std::byte*>(bytes.data()), size}, [&] { return size; });
}

std::string join_runs(std::string_view first, std::string_view second, JoinBytes join) {
  return first.empty() ? std::string{second} : second.empty() ? std::string{first} : join(first, second);
}

Scanned<std::string> scan_tier(Communicator& ranks, const std::string& own, JoinBytes join) {
  const Butterfly plan{ranks};
  if (plan.proxy() != nobody) {
    swap_sized(ranks, plan.proxy(), own, nobody);
    std::string before = swap_sized(ranks, nobody, {}, plan.proxy());
    return {std::move(before), swap_sized(ranks, nobody, {}, plan.proxy())};
  }
  Scanned<std::string> found{.all = join_runs(own, swap_sized(ranks, nobody, {}, plan.extra()), join)};
  for (int distance = 1; distance < plan.width(); distance *= 2) {
    const std::string theirs = swap_sized(ranks, plan.partner(distance), found.all, plan.partner(distance));
    if (plan.partner_is_first(distance)) {
      found = {join_runs(theirs, found.before, join), join_runs(theirs, found.all, join)};
    } else {
      found.all = join_runs(found.all, theirs, join);
    }
  }
  if (plan.extra() != nobody) {
    swap_sized(ranks, plan.extra(), join_runs(found.before, own, join), nobody);
    swap_sized(ranks, plan.extra(), found.all, nobody);
  }
  return found;
}

/// One message of a gather.
class Piece {
 public:
  static constexpr std::size_t most_bytes = exchange_tuning::segment_bytes;

  std::string_view bytes() const { return {memory_.get() + sizeof head_, head_.size}; }
  void assign(std::string_view bytes) { head_.size = bytes.copy(memory_.get() + sizeof head_, most_bytes); }

  /// To the first rank.
  void send(Communicator& ranks, bool is_last) {
    head_.is_last = is_last ? 1 : 0;
    std::memcpy(memory_.get(), &head_, sizeof head_);
    ranks.transfer(0, message(head_.size), nobody, {});
  }

  /// Returns whether it is that rank's last.
  bool receive(Communicator& ranks, int from) {
    ranks.transfer(nobody, {}, from, message(most_bytes));
    std::memcpy(&head_, memory_.get(), sizeof head_);
    return head_.is_last != 0;
  }

 private:
  struct Head {
    std::size_t size;
    std::size_t is_last;
  };

  View<std::byte> message(std::size_t size) const {
    return {reinterpret_cast<std::byte*>(memory_.get()), static_cast<Index>(sizeof head_ + size)};
  }

  Head head_{};
  std::unique_ptr<char[]> memory_ = std::make_unique_for_overwrite<char[]>(sizeof head_ + most_bytes);
};

/// How many tiers this rank takes part in.
std::size_t height_in(const Tiers& tiers) {
  return std::ranges::count_if(tiers, [](const Tier& tier) { return static_cast<bool>(*tier.ranks); });
}

}  // namespace

Scanned<std::string> scan_tiers(const Tiers& tiers, std::string own, JoinBytes join) {
  const std::size_t height = height_in(tiers);
  std::vector<std::string> before_in_tier;
  Scanned<std::string> found{.all = std::move(own)};
  for (std::size_t tier = 0; tier < height; ++tier) {
    Scanned<std::string> here = scan_tier(*tiers[tier].ranks, found.all, join);
    before_in_tier.push_back(std::move(here.before));
    found.all = std::move(here.all);
  }
  for (std::size_t tier = height; tier-- > 0;) {
    if (tier + 1 < tiers.size()) {
      broadcast_sized(*tiers[tier].ranks, found.before);
      broadcast_sized(*tiers[tier].ranks, found.all);
    }
    found.before = join_runs(found.before, before_in_tier[tier], join);
  }
  return found;
}

// A rank sends its own bytes to the first rank of its highest tier, and then those of the ranks under it.
void gather_tiers(const Tiers& tiers, std::string_view own, ByteSink sink) {
  Communicator& top = *tiers[height_in(tiers) - 1].ranks;
  Piece out;
  std::exception_ptr failure;
  const auto pass_on = [&](std::string_view bytes) {
    if (bytes.empty() || failure) return;
    if (top.rank() != 0) {
      if (!out.bytes().empty()) out.send(top, false);
      return out.assign(bytes);
    }
    try {
      sink(bytes);
    } catch (...) {
      failure = std::current_exception();
    }
  };
  for (std::size_t at = 0; at < own.size(); at += Piece::most_bytes) pass_on(own.substr(at, Piece::most_bytes));
  Piece in;
  for (const Tier& tier : tiers) {
    for (int member = 1; tier.ranks->rank() == 0 && member < tier.ranks->size();) {
      if (in.receive(*tier.ranks, member)) ++member;
      pass_on(in.bytes());
    }
  }
  if (top.rank() != 0) out.send(top, true);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace metamr::detail
