#include "metamr/core/collectives.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/frames.hpp"
#include "core/joiners.hpp"
#include "exchange/scan.hpp"

namespace metamr {

using detail::Message;

void detail::merge_bytes(const Level& level, void* data, Index bytes) {
  if (level.ranks() == 1) return;
  level.guard([&] {
    detail::exchange_of(level)->all_reduce({}, static_cast<std::byte*>(data), Space::host, ByteJoiner{bytes});
  });
}

detail::Scanned<std::string> detail::scan_bytes(const Level& level, std::string own, JoinBytes join) {
  if (level.ranks() == 1) return {{}, std::move(own)};
  return level.guard([&] { return exchange_of(level)->scan(std::move(own), join); });
}

std::vector<Message> detail::deliver(const Level& level, std::vector<Message> messages) {
  if (level.ranks() == 1) return messages;
  return level.guard([&] { return exchange_of(level)->deliver(std::move(messages)); });
}

void broadcast_bytes(const Level& level, void* data, Index bytes, int root) {
  level.guard([&] {
    if (root < 0 || root >= level.ranks()) detail::fail("cannot broadcast from rank ", root, " of ", level.ranks());
  });
  if (level.rank() != root) std::fill_n(static_cast<std::byte*>(data), bytes, std::byte{});
  detail::merge_bytes(level, data, bytes);
}

std::vector<std::string> all_gather(const Level& level, const std::string& mine) {
  return level.guard([&] {
    const std::vector<std::size_t> sizes = all_gather(level, mine.size());
    std::vector<std::size_t> starts(sizes.size() + 1);
    std::partial_sum(sizes.begin(), sizes.end(), starts.begin() + 1);
    std::string joined(starts.back(), '\0');
    joined.replace(starts[static_cast<std::size_t>(level.rank())], mine.size(), mine);
    detail::merge_bytes(level, joined.data(), static_cast<Index>(joined.size()));
    std::vector<std::string> texts;
    texts.reserve(sizes.size());
    for (std::size_t rank = 0; rank < sizes.size(); ++rank) texts.push_back(joined.substr(starts[rank], sizes[rank]));
    return texts;
  });
}

void gather_in_order(const Level& level, std::string_view mine, const std::function<void(std::string_view)>& sink) {
  constexpr std::size_t piece_bytes = std::size_t{4} << 20U;
  level.together([&] {
    if (level.ranks() > 1) return detail::exchange_of(level)->gather(mine, sink);
    for (std::size_t at = 0; at < mine.size(); at += piece_bytes) sink(mine.substr(at, piece_bytes));
  });
}

std::unique_ptr<Shipment> post(const Level& level, const std::vector<Freight<const std::byte>>& out,
                               const std::vector<Freight<std::byte>>& in) {
  return level.guard([&] {
    const auto check = [&](const auto& freight) {
      if (freight.peer < 0 || freight.peer >= level.ranks() || freight.peer == level.rank())
        detail::fail("rank ", freight.peer, " is no other of ", level.ranks(), " ranks");
    };
    std::ranges::for_each(out, check);
    std::ranges::for_each(in, check);
    return level.ranks() > 1 ? detail::exchange_of(level)->post(out, in) : nullptr;
  });
}

Placement place_in_order(const Level& level, Index my_count) {
  const auto [first, total] = detail::scan_ranks(level, my_count, std::plus{});
  return {first, total};
}

void move_records(const Level& level, Holding have, Holding want, const std::function<void(Index, std::string&)>& pack,
                  const std::function<void(Index, std::string_view)>& unpack) {
  const Index round_bytes = std::max(Index{256} << 10, (Index{32} << 20) / level.ranks());  // one rank may get all
  level.together([&] {
    const std::vector<Holding> wants = all_gather(level, want);
    Index sent = 0;
    Index arrived = 0;
    int taker = 0;
    while (level.meet({.records = have.count - sent}).records > 0) {
      std::vector<Message> messages;
      messages.reserve(static_cast<std::size_t>(level.ranks()));
      for (int rank = 0; rank < level.ranks(); ++rank) messages.push_back({rank});
      for (Index bytes = 0; sent < have.count && bytes < round_bytes; ++sent) {
        const Index index = have.index_of(sent);
        for (int tries = 0; wants[taker].position_of(index) < 0; taker = (taker + 1) % level.ranks()) {
          if (++tries == level.ranks()) detail::fail("no rank wants record ", index);
        }
        std::string& frames = messages[taker].bytes;
        bytes -= std::ssize(frames);
        detail::append_frame(frames, wants[taker].position_of(index), [&](std::string& to) { pack(sent, to); });
        bytes += std::ssize(frames);
      }
      std::erase_if(messages, [](const Message& message) { return message.bytes.empty(); });
      for (const Message& message : detail::deliver(level, std::move(messages))) {
        detail::for_each_frame(message.bytes, [&](Index position, std::string_view bytes) {
          unpack(position, bytes);
          ++arrived;
        });
      }
    }
    if (arrived != want.count) detail::fail("this rank wants ", want.count, " records, but ", arrived, " arrived");
  });
}

}  // namespace metamr
