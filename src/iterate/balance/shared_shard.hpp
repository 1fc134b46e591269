#pragma once

#include <memory>
#include <vector>

#include "iterate/balance/block_claims.hpp"
#include "iterate/balance/guest_rows.hpp"

namespace metamr::detail {

/// The shard of a rank on this node, as all the node's ranks see it.
struct SharedShard {
  AnyRows rows;  ///< their state is a copy, which all may write
  Index size;
  int blocks;
  BlockClaims claims;
  std::vector<std::shared_ptr<std::byte>> mappings;
};

/// Collective. Offers this rank's rows in so many blocks, and returns its shard followed by the others of the node.
/// The features are shared where they lie, and the rest is copied. The copy of the state starts as zeros.
/// Throws unless the features are in memory that the library has allocated.
std::vector<SharedShard> share_shards(const Level& level, const AnyRows& own, Index size, int blocks);

}  // namespace metamr::detail
