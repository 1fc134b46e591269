#include <algorithm>
#include <map>
#include <utility>

#include "core/frames.hpp"
#include "exchange/scan.hpp"
#include "files/text/line_index.hpp"

// The rank that has cut a block and those that read it do not know each other. They meet at a third, which keeps the
// directory for an even share of the rows. Here rows are counted through all parts.

namespace metamr::detail {
namespace {

struct ListedBlock {
  Index part = 0;
  Extent rows{};
  LineBlock block{};
};

/// A frame has the number of the rank that asks for its rows, or this for a block.
constexpr Index listing = -1;

class Outbox {
 public:
  template <class T>
  void add(Index to, Index number, const T& value) {
    append_frame(frames_[static_cast<int>(to)], number, [&](std::string& bytes) { bytes += to_bytes(value); });
  }

  /// Collective. Calls `take(number, bytes)` for what was sent to this rank.
  template <class Take>
  void send(const Level& level, const Take& take) {
    std::vector<Message> messages;
    for (auto& [to, frames] : std::exchange(frames_, {})) messages.push_back({to, std::move(frames)});
    for (const Message& message : deliver(level, std::move(messages))) for_each_frame(message.bytes, take);
  }

 private:
  std::map<int, std::string> frames_;
};

}  // namespace

void fetch_blocks(const Level& level, std::span<TextPart> parts, const std::vector<PartRead>& reads) {
  if (std::ranges::all_of(parts, &TextPart::has_all_blocks)) return;
  std::vector<Index> starts{0};
  for (const TextPart& part : parts) starts.push_back(starts.back() + part.rows());
  const Index rows_in_share = starts.back() / level.ranks() + 1;

  Outbox outbox;
  // With the row after the last, as blank lines belong to the row below them.
  const auto tell_keepers = [&](Extent rows, Index number, const auto& value) {
    const Index last = std::min(rows.end(), starts.back()) / rows_in_share;
    for (Index keeper = rows.first / rows_in_share; keeper <= last; ++keeper) outbox.add(keeper, number, value);
  };
  for (Index part = 0; part < std::ssize(parts); ++part) {
    for (const LineBlock& block : std::exchange(*parts[part].blocks, {})) {
      const Extent rows{starts[part] + block.rows.first, block.rows.count};
      tell_keepers(rows, listing, ListedBlock{part, rows, block});
    }
  }
  if (!reads.empty()) {
    const Index first = starts[reads.front().part] + reads.front().rows.first;
    const Extent rows{first, starts[reads.back().part] + reads.back().rows.end() - first};
    tell_keepers(rows, level.rank(), rows);
  }

  std::vector<ListedBlock> directory;
  std::vector<std::pair<Index, Extent>> requests;
  outbox.send(level, [&](Index number, std::string_view bytes) {
    number == listing ? directory.push_back(from_bytes<ListedBlock>(bytes))
                      : void(requests.emplace_back(number, from_bytes<Extent>(bytes)));
  });
  for (const auto& [reader, rows] : requests) {
    for (const ListedBlock& entry : directory) {
      if (entry.rows.end() >= rows.first && entry.rows.first < rows.end()) outbox.add(reader, listing, entry);
    }
  }

  std::map<std::pair<Index, Index>, LineBlock> in_order;  // several keepers may send the same block
  outbox.send(level, [&](Index /*number*/, std::string_view bytes) {
    const auto entry = from_bytes<ListedBlock>(bytes);
    in_order.emplace(std::pair{entry.part, entry.block.bytes.first}, entry.block);
  });
  for (const auto& [place, block] : in_order) parts[place.first].blocks->push_back(block);
}

}  // namespace metamr::detail
