#include "mpi/bulk.hpp"

#include <algorithm>

namespace metamr::detail {

void BulkReduce::run(const Tiers& tiers, Extent range) {
  for (const Tier& tier : tiers) {
    if (*tier.ranks) at_master_ ? reduce_at_master(*tier.ranks, range) : reduce(*tier.ranks, range);
  }
  broadcast_down(tiers, tiers.size() - 1, in_table(range), [&] { return range.count; });
}

void BulkReduce::run(Communicator& ranks, Extent range, DeviceLink& link, std::span<const int> peers) {
  link_ = &link;
  peers_ = peers;
  link.run([&] { reduce(ranks, range); });
}

void BulkReduce::reduce(Communicator& ranks, Extent range) {
  const Butterfly plan{ranks};
  if (plan.proxy() != nobody) {
    transfer(ranks, plan.proxy(), in_table(range), nobody, {});
    return transfer(ranks, nobody, {}, plan.proxy(), in_table(range));
  }
  if (plan.extra() != nobody) {
    transfer(ranks, nobody, {}, plan.extra(), in_inbox(range));
    join(false, range);
  }
  if (joiner_.layout().elementwise) {
    halve_and_double(ranks, plan, range, 1);
  } else {
    for (int distance = 1; distance < plan.width(); distance *= 2) {
      transfer(ranks, plan.partner(distance), in_table(range), plan.partner(distance), in_inbox(range));
      join(plan.partner_is_first(distance), range);
    }
  }
  transfer(ranks, plan.extra(), in_table(range), nobody, {});
}

void BulkReduce::reduce_at_master(Communicator& ranks, Extent range) {
  if (ranks.rank() != 0) {
    ranks.transfer(0, in_table(range), nobody, {});
    return ranks.transfer(nobody, {}, 0, in_table(range));
  }
  for (int worker = 1; worker < ranks.size(); ++worker) {
    ranks.transfer(nobody, {}, worker, in_inbox(range));
    join(false, range);
  }
  ranks.send_to_all(in_table(range));
}

// Partners each join one half, finish it with their later partners, and swap the finished halves.
void BulkReduce::halve_and_double(Communicator& ranks, const Butterfly& plan, Extent range, int distance) {
  if (distance >= plan.width()) return;
  const Index middle = std::max(range.first, joiner_.cut((range.first + range.count / 2) / alignment * alignment));
  const Extent lower{range.first, middle - range.first};
  const Extent upper{middle, range.end() - middle};
  const int partner = plan.partner(distance);
  const bool theirs_first = plan.partner_is_first(distance);
  const Extent kept = theirs_first ? upper : lower;
  const Extent given = theirs_first ? lower : upper;
  transfer(ranks, partner, in_table(given), partner, in_inbox(kept));
  join(theirs_first, kept);
  halve_and_double(ranks, plan, kept, 2 * distance);
  transfer(ranks, partner, in_table(kept), partner, in_table(given));
}

void BulkReduce::transfer(Communicator& ranks, int to, View<const std::byte> out, int from, View<std::byte> in) {
  if (link_ == nullptr) return ranks.transfer(to, out, from, in);
  const auto peer = [&](int rank) { return rank == nobody ? nobody : peers_[rank]; };
  link_->queue_transfer(peer(to), out, peer(from), in);
}

void BulkReduce::join(bool theirs_first, Extent range) {
  attempt([&] {
    joiner_.join(space_, in_table(range).data(), in_inbox(range).data(), theirs_first, range);
    if (space_ == Space::device && link_ == nullptr) backend_.fence();  // MPI knows nothing of streams
  });
}

}  // namespace metamr::detail
