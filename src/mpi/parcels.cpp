#include "mpi/parcels.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/frames.hpp"

namespace metamr::detail {
namespace {

/// Sends each parcel to the last member of `ranks` whose entry in `firsts` is not above the parcel's rank.
std::vector<Parcel> pass_on(Communicator& ranks, const std::vector<int>& firsts, std::vector<Parcel> parcels) {
  std::vector<Parcel> mine;
  std::vector<std::string> sacks(ranks.size());
  for (Parcel& parcel : parcels) {
    const auto member = std::upper_bound(firsts.begin() + 1, firsts.end(), parcel.to) - firsts.begin() - 1;
    if (member == ranks.rank()) {
      mine.push_back(std::move(parcel));
    } else {
      append_frame(sacks[member], parcel.to, [&](std::string& sack) { sack += std::exchange(parcel.bytes, {}); });
    }
  }
  std::string arrived;
  for (int distance = 1; distance < ranks.size(); ++distance) {
    const int to = (ranks.rank() + distance) % ranks.size();
    const int from = (ranks.rank() - distance + ranks.size()) % ranks.size();
    const std::string sack = std::exchange(sacks[to], {});
    const Index out = std::ssize(sack);
    Index in = 0;
    ranks.transfer(to, {reinterpret_cast<const std::byte*>(&out), sizeof out}, from,
                   {reinterpret_cast<std::byte*>(&in), sizeof in});
    arrived.resize(in);
    ranks.transfer(to, {reinterpret_cast<const std::byte*>(sack.data()), out}, from,
                   {reinterpret_cast<std::byte*>(arrived.data()), in});
    for_each_frame(arrived, [&](Index rank, std::string_view bytes) {
      mine.push_back({static_cast<int>(rank), std::string{bytes}});
    });
  }
  return mine;
}

}  // namespace

std::vector<Parcel> route_parcels(const Tiers& tiers, int rank, std::vector<Parcel> parcels) {
  for (auto tier = tiers.begin(); tier + 1 != tiers.end(); ++tier) {
    if (*tier->ranks) parcels = pass_on(*tier->ranks, {0}, std::move(parcels));
  }
  for (auto tier = tiers.rbegin(); tier != tiers.rend(); ++tier) {
    Communicator& ranks = *tier->ranks;
    if (!ranks) continue;
    std::vector<int> firsts(ranks.size());
    if (tier + 1 == tiers.rend()) {
      std::iota(firsts.begin(), firsts.end(), rank - ranks.rank());
    } else {
      ranks.all_gather(&rank, firsts.data(), sizeof rank);
    }
    parcels = pass_on(ranks, firsts, std::move(parcels));
  }
  return parcels;
}

}  // namespace metamr::detail
