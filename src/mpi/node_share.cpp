#include "mpi/node_share.hpp"

#include <sched.h>

#include <algorithm>
#include <vector>

#include "metamr/core/threads.hpp"

namespace metamr::detail {
namespace {

struct Tenant {
  cpu_set_t cores;
  Space space;
};

}  // namespace

NodeSurvey survey_node(const Communicator& ranks, Space space) {
  const Communicator node = ranks.on_this_node();
  Tenant me{{}, space};
  // The mask is the main thread's, which OpenMP narrows to one place when it binds threads.
  const bool mask_holds =
      sched_getaffinity(0, sizeof me.cores, &me.cores) == 0 && CPU_COUNT(&me.cores) >= usable_cores();
  std::vector<Tenant> tenants(static_cast<std::size_t>(node.size()));
  node.all_gather(&me, tenants.data(), sizeof me);

  double fraction = 0;
  for (int core = 0; mask_holds && core < CPU_SETSIZE; ++core) {
    if (!CPU_ISSET(core, &me.cores)) continue;
    const auto sharers = std::count_if(tenants.begin(), tenants.end(),
                                       [&](const Tenant& tenant) { return CPU_ISSET(core, &tenant.cores); });
    fraction += 1.0 / static_cast<double>(sharers * CPU_COUNT(&me.cores));
  }
  if (!mask_holds) fraction = 1.0 / node.size();

  constexpr double rounding = 1e-6;
  const auto cores = static_cast<int>(fraction * usable_cores() + rounding);
  const auto gpu_ranks_before = [&](int rank) {
    return static_cast<int>(std::count_if(tenants.begin(), tenants.begin() + rank,
                                          [](const Tenant& tenant) { return tenant.space == Space::device; }));
  };
  return {.share = {.gpu_rank = gpu_ranks_before(node.rank()),
                    .gpu_ranks = gpu_ranks_before(node.size()),
                    .cores = std::max(cores, 1)},
          .crowded = cores == 0};
}

}  // namespace metamr::detail
