#include "mpi/placement.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace metamr::detail {

int cores_of(int rank, const std::vector<std::vector<int>>& cores, const std::vector<std::vector<CoreQuota>>& quotas) {
  std::map<int, int> on_core;
  for (const std::vector<int>& of_rank : cores) {
    for (const int core : of_rank) ++on_core[core];
  }
  std::map<std::uint64_t, int> in_group;
  for (const std::vector<CoreQuota>& of_rank : quotas) {
    for (const CoreQuota& quota : of_rank) ++in_group[quota.group];
  }
  double share = 1e-6;  // against rounding
  for (const int core : cores[rank]) share += 1.0 / on_core[core];
  auto whole = static_cast<int>(share);
  for (const CoreQuota& quota : quotas[rank]) whole = std::min(whole, quota.cores / in_group[quota.group]);
  return whole;
}

GpuShare gpu_of(int rank, const std::vector<std::vector<GpuId>>& choices) {
  if (choices[rank].empty()) return {};
  std::vector<int> order(choices.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int other) { return choices[other].size(); });
  std::map<GpuId, int> users;
  int choice = 0;
  for (const int other : order) {
    if (choices[other].empty()) continue;
    const auto least = std::ranges::min_element(choices[other], {}, [&](const GpuId& gpu) { return users[gpu]; });
    ++users[*least];
    if (other == rank) choice = static_cast<int>(least - choices[other].begin());
  }
  return {.choice = choice, .ranks = users[choices[rank][choice]]};
}

}  // namespace metamr::detail
