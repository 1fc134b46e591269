#include "metamr/core/collectives.hpp"

#include <algorithm>
#include <numeric>

#include "core/byte_joiner.hpp"

namespace metamr {

void detail::merge_bytes(const Level& level, void* data, Index bytes) {
  if (level.ranks() == 1) return;
  level.guard([&] { level.exchange()->all_reduce({}, static_cast<std::byte*>(data), Space::host, ByteJoiner{bytes}); });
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
    for (std::size_t rank = 0; rank < sizes.size(); ++rank) texts.push_back(joined.substr(starts[rank], sizes[rank]));
    return texts;
  });
}

void gather_in_order(const Level& level, std::string_view mine, const std::function<void(std::string_view)>& sink) {
  constexpr std::size_t piece_bytes = std::size_t{4} << 20U;
  level.together([&] {
    const std::vector<std::size_t> sizes = all_gather(level, mine.size());
    std::string piece;
    for (int owner = 0; owner < level.ranks(); ++owner) {
      const std::size_t size = sizes[static_cast<std::size_t>(owner)];
      for (std::size_t done = 0; done < size; done += piece_bytes) {
        piece.resize(std::min(piece_bytes, size - done));
        if (owner == level.rank()) mine.copy(piece.data(), piece.size(), done);
        if (owner != 0) broadcast_bytes(level, piece.data(), static_cast<Index>(piece.size()), owner);
        if (level.rank() == 0) sink(piece);
      }
    }
  });
}

Placement place_in_order(const Level& level, Index my_count) {
  const std::vector<Index> counts = all_gather(level, my_count);
  return {std::accumulate(counts.begin(), counts.begin() + level.rank(), Index{0}),
          std::accumulate(counts.begin(), counts.end(), Index{0})};
}

}  // namespace metamr
