#include "metamr/mpi/ranks.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <string_view>

#include "metamr/core/collectives.hpp"
#include "mpi/library.hpp"
#include "mpi/mpi_exchange.hpp"
#include "mpi/node.hpp"
#include "mpi/stall_watch.hpp"
#include "mpi/tuning.hpp"

namespace metamr::detail {
namespace {

/// What one rank brings to the choice of a path.
struct Preference {
  Space space;
  DevicePath path;
  CudaSupport support;
  bool shares_gpu;
};

DevicePath resolve(DevicePath path) {
  const char* variable = std::getenv("METAMR_DEVICE_PATH");
  if (path != DevicePath::automatic || variable == nullptr) return path;
  const std::string_view setting = variable;
  if (setting == "staged") return DevicePath::staged;
  if (setting == "direct") return DevicePath::direct;
  if (setting == "nccl") return DevicePath::nccl;
  if (setting != "auto" && !setting.empty()) {
    fail("METAMR_DEVICE_PATH is '", setting, "', but must be auto, staged, direct or nccl");
  }
  return path;
}

/// Collective. Gives the settings a link, or the reason for having none. If it was asked for, a failure is an error.
void try_nccl(const Level& level, const Tiers& tiers, const std::vector<Preference>& preferences, double stall_seconds,
              MpiExchange::Settings& settings) {
  const bool is_asked_for = std::ranges::count(preferences, DevicePath::nccl, &Preference::path) > 0;
  if (tiers.size() > 1) {
    settings.why_link = "it serves only Ranks over a leaf";
  } else if (!is_asked_for && level.ranks() == 1) {
    settings.why_link = "there is one rank";
  } else if (!is_asked_for && std::ranges::any_of(preferences, &Preference::shares_gpu)) {
    settings.why_link = "ranks share a GPU";
  } else {
    try {
      settings.link = level.together([&] { return open_nccl(level, tiers.front().ranks, stall_seconds); });
    } catch (const RankError& error) {
      drop_link_notices(*tiers.front().ranks);
      if (is_asked_for) throw;
      settings.why_link = error.what();
      return;
    }
    settings.why_link = is_asked_for ? "as asked" : "each rank has a GPU of its own";
    settings.link_bytes = is_asked_for ? 1 : exchange_tuning::barrier_bytes + 1;
    settings.link_ranks.resize(level.ranks());
    std::iota(settings.link_ranks.begin(), settings.link_ranks.end(), 0);
  }
}

MpiExchange::Settings agree_on_settings(const Level& level, const Tiers& tiers, const RanksOptions& options,
                                        bool shares_gpu) {
  const bool on_gpu = level.space() == Space::device;
  const Preference mine{level.space(), resolve(options.device_path), on_gpu ? cuda_support() : CudaSupport::none,
                        shares_gpu};
  if (on_gpu && mine.path == DevicePath::direct && mine.support == CudaSupport::none) {
    fail("the direct device path needs a CUDA-aware MPI, and ", mpi_library(), " reports no CUDA support");
  }
  const std::vector<Preference> preferences = all_gather(level, mine);
  const auto any = [&](auto field, auto value) { return std::ranges::count(preferences, value, field) > 0; };
  const bool asks_for_staged = any(&Preference::path, DevicePath::staged);
  const bool asks_for_direct = any(&Preference::path, DevicePath::direct);

  MpiExchange::Settings settings;
  settings.uniform = !any(&Preference::space, on_gpu ? Space::host : Space::device);
  if (on_gpu && settings.uniform && !asks_for_staged && !asks_for_direct)
    try_nccl(level, tiers, preferences, options.stall.limit_seconds, settings);
  if (settings.link) return settings;
  if (asks_for_staged) {
    settings.why_staged = "as asked";
  } else if (!settings.uniform) {
    settings.why_staged = "some ranks run on the CPU";
  } else if (any(&Preference::support, CudaSupport::none)) {
    settings.why_staged = "MPI does not take device buffers";
  } else if (asks_for_direct) {
    settings.direct_bytes = 1;
  } else if (any(&Preference::support, CudaSupport::built)) {
    settings.why_staged = "MPI was built for CUDA, but cannot tell whether its transport takes device buffers";
  } else {
    settings.direct_bytes = exchange_tuning::direct_bytes;
  }
  return settings;
}

/// Collective. `ranks` is the level's own tier, which is null on a rank that has no part in it.
void watch_for_stalls(const Level& level, Communicator& ranks, StallOptions options) {
  if (!(options.notice_seconds > 0 && options.limit_seconds > 0)) fail("the seconds of a stall must be above 0");
  if (!options.report) options.notice_seconds = std::numeric_limits<double>::infinity();
  const std::array own{options.notice_seconds, options.limit_seconds};
  std::array first = own;
  broadcast(level, first);
  if (first != own) fail("the ranks differ in their options for stalls");
  level.meet();
  if (ranks.size() < 2 || std::isinf(std::ranges::min(own))) return;
  std::vector<int> names = ranks.all_gather(level.rank());
  ranks.set_watch(std::make_shared<StallWatch>(ranks.split(0), std::move(names), std::move(options)));
}

Level over_leaf(MPI_Comm communicator, const Level& leaf, const RanksOptions& options) {
  if (communicator == MPI_COMM_NULL) fail("Ranks needs a communicator, not MPI_COMM_NULL");
  const auto ranks = Communicator::members_of(communicator, true);
  const NodeShare share = share_node(*ranks, runtime_of(leaf).gpu_choices());
  const auto exchange = std::make_shared<MpiExchange>(leaf, open_tier(ranks), ranks->size());
  Level level = make_level(shared_runtime(leaf), exchange);
  level.guard([&] {
    runtime_of(leaf).place(share);
    exchange->configure(agree_on_settings(level, exchange->tiers(), options, share.gpu.ranks > 1));
    watch_for_stalls(level, *ranks, options.stall);
  });
  return level;
}

Level over_groups(MPI_Comm communicator, const Level& inner, const RanksOptions& options) {
  const bool leads = inner.rank() == 0;
  const auto leaders = Communicator::members_of(communicator, leads);
  leaders->set_crowded(dynamic_cast<const MpiExchange&>(*exchange_of(inner)).tiers().front().ranks->crowded());

  Placement group;
  inner.guard([&] {
    if (leads && !*leaders) fail("the first rank of each inner group needs a communicator, not MPI_COMM_NULL");
    if (leads) {
      const std::vector<int> sizes = leaders->all_gather(inner.ranks());
      group.first = std::accumulate(sizes.begin(), sizes.begin() + leaders->rank(), 0);
      group.total = std::accumulate(sizes.begin(), sizes.end(), 0);
    }
    broadcast(inner, group);
  });
  const auto exchange = std::make_shared<MpiExchange>(inner, open_tier(leaders, static_cast<int>(group.first)),
                                                      static_cast<int>(group.total));
  Level level = make_level(shared_runtime(inner), exchange);
  level.guard([&] {
    exchange->configure(agree_on_settings(level, exchange->tiers(), options, false));
    watch_for_stalls(level, *leaders, options.stall);
  });
  return level;
}

}  // namespace

Level over_ranks(MPI_Comm communicator, const Level& inner, const RanksOptions& options) {
  if (!mpi_is_running()) fail("MPI is not running: make a metamr::MpiEnvironment, or call MPI_Init, before Ranks");
  return exchange_of(inner) ? over_groups(communicator, inner, options) : over_leaf(communicator, inner, options);
}

}  // namespace metamr::detail
