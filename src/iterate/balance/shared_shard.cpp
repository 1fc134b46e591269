#include "iterate/balance/shared_shard.hpp"

#include <algorithm>

#include "core/shared_memory.hpp"
#include "data/host_memory.hpp"
#include "metamr/core/collectives.hpp"

namespace metamr::detail {
namespace {

bool is_shared_in_place(int section) { return section == Manifest::features || section == Manifest::indices; }

/// What a rank tells the others of its shard.
struct ShardOffer {
  std::uint64_t node = 0;
  Manifest manifest{};
  int blocks = 0;
  std::array<SharedRange, Manifest::sections> sections{};
  SharedRange workspace{};  ///< its claims, and then its state
};

SharedRange share_features(View<const std::byte> bytes) {
  if (const auto range = share(bytes)) return *range;
  fail(
      "ranks can only steal whole rows that the library has allocated: make the data set with load or copy_of, and map "
      "no file (--mmap never)");
}

/// `own_features` spares a rank a second mapping of its own.
SharedShard open_shard(const ShardOffer& offer, const AnyRows& like, const PackedRows* own_features) {
  std::vector<std::shared_ptr<std::byte>> mappings{attach(offer.workspace, true)};
  std::byte* const workspace = mappings.front().get();
  SectionAddresses addresses{};
  for (int section = 0; section < Manifest::sections; ++section) {
    addresses[section] = own_features != nullptr && is_shared_in_place(section)
                             ? own_features->sections[section].data()
                             : mappings.emplace_back(attach(offer.sections[section], false)).get();
  }
  const Index size = offer.manifest.rows;
  return {size > 0
              ? unpack(like, offer.manifest, addresses, addresses[Manifest::offsets], workspace + BlockClaims::bytes)
              : AnyRows{},
          size, offer.blocks, BlockClaims{workspace, offer.blocks}, std::move(mappings)};
}

}  // namespace

std::vector<SharedShard> share_shards(const Level& level, const AnyRows& own, Index size, int blocks) {
  const PackedRows packed = size > 0 ? pack(level, own, {0, size}) : PackedRows{};
  const Index workspace_bytes = BlockClaims::bytes + state_of(own, {0, size}).size();
  std::array<Extent, Manifest::sections> copies{};
  Index file_bytes = workspace_bytes;
  for (int section = 0; section < Manifest::sections; ++section) {
    if (is_shared_in_place(section)) continue;
    copies[section] = {round_up(file_bytes, BlockClaims::bytes), packed.sections[section].size()};
    file_bytes = copies[section].end();
  }

  const MemoryFile file{file_bytes};
  ShardOffer mine{host_memory().node.key, packed.manifest, blocks, {}, file.range({0, workspace_bytes})};
  for (int section = 0; section < Manifest::sections; ++section) {
    const View<const std::byte> bytes = packed.sections[section];
    mine.sections[section] = is_shared_in_place(section) ? share_features(bytes) : file.range(copies[section]);
    if (!is_shared_in_place(section)) std::ranges::copy(bytes, attach(mine.sections[section], true).get());
  }

  std::vector<SharedShard> shards;
  shards.push_back(open_shard(mine, own, &packed));
  // Each rank lists the others from its own place on, so that thieves spread over equal victims.
  const std::vector<ShardOffer> offers = all_gather(level, mine);
  for (int step = 1; step < level.ranks(); ++step) {
    const ShardOffer& offer = offers[(level.rank() + step) % level.ranks()];
    if (offer.node == mine.node && offer.blocks > 0) shards.push_back(open_shard(offer, own, nullptr));
  }
  level.meet({});  // the file lasts until all have mapped it
  return shards;
}

}  // namespace metamr::detail
