#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "metamr/core/buffer.hpp"
#include "metamr/core/map.hpp"
#include "metamr/core/team.hpp"
#include "metamr/detail/cuda/join.cuh"
#include "metamr/detail/cuda/row_walk.cuh"
#include "metamr/detail/cuda/team_plan.hpp"

namespace metamr::detail {

template <class Map, class Records, class State, class Reduce>
struct TeamArguments {
  Map map;
  Records records;
  State state;
  Layout<Reduce> layout;
  TeamPlan plan;
  Index records_per_team;
  Index longer_walks;  ///< this many teams take one more
  RowSteps row_steps;
  std::byte* partial_tables;
  Destination out;
  KernelFlags flags;
};

template <class Records>
inline constexpr int element_bytes_of = 4;

template <class T>
inline constexpr int element_bytes_of<Rows<T>> = sizeof(T);

template <TeamKind Kind, int ElementBytes>
struct TeamShape {
  using Lanes = StridingLanes<BlockGroup<false>>;
  static constexpr int threads = cuda_tuning::streaming_threads;
  static constexpr int blocks_per_multiprocessor = 1;
};

template <int ElementBytes>
struct TeamShape<TeamKind::narrow, ElementBytes> {
  using Lanes = HoldingLanes<SubWarp, cuda_tuning::narrow_columns, cuda_tuning::packet_bytes / ElementBytes>;
  static constexpr int threads = cuda_tuning::narrow_threads;
  static constexpr int blocks_per_multiprocessor = cuda_tuning::narrow_blocks_per_multiprocessor;
};

template <int ElementBytes>
struct TeamShape<TeamKind::wide, ElementBytes> {
  using Lanes =
      HoldingLanes<BlockGroup<true>, cuda_tuning::wide_bytes / ElementBytes, cuda_tuning::packet_bytes / ElementBytes>;
  static constexpr int threads = cuda_tuning::wide_threads;
  static constexpr int blocks_per_multiprocessor = 1;
};

/// A narrow team on floats with few totals fits fewer registers, and so more rows are in flight.
template <TeamKind Kind, class Shape, class Records, class Reduce>
constexpr int least_resident_blocks() {
  using Parts = typename Layout<Reduce>::Parts;
  using Held = decltype(held_identities<typename Shape::Lanes>(std::declval<Parts>()));
  const bool is_light =
      std::is_same_v<Records, Rows<float>> && !any_keyed<Parts> && sizeof(Held) <= cuda_tuning::light_total_bytes;
  return Shape::blocks_per_multiprocessor + (Kind == TeamKind::narrow && is_light ? 1 : 0);
}

/// Each team folds its records into a table of its own. Teams, then blocks, join in a fixed order, without atomics.
template <TeamKind Kind, class Map, class Records, class State, class Reduce,
          class Shape = TeamShape<Kind, element_bytes_of<Records>>>
__global__ void __launch_bounds__(Shape::threads, least_resident_blocks<Kind, Shape, Records, Reduce>())
    team_kernel(const __grid_constant__ TeamArguments<Map, Records, State, Reduce> job) {
  using Lanes = typename Shape::Lanes;
  extern __shared__ uint4 shared_tables[];
  await_earlier_kernel();
  if (job.out.skip != nullptr && *job.out.skip != 0) return;

  const TeamPlan& plan = job.plan;
  const Layout<Reduce>& layout = job.layout;
  const Lanes lanes{plan.lanes};
  const int teams_per_block = Kind == TeamKind::narrow ? Shape::threads >> (__ffs(plan.lanes) - 1) : 1;
  const int team_in_block = Kind == TeamKind::narrow ? static_cast<int>(threadIdx.x) >> (__ffs(plan.lanes) - 1) : 0;
  const Index team_index =
      Kind == TeamKind::wide ? blockIdx.x / plan.grid.cluster : Index{blockIdx.x} * teams_per_block + team_in_block;
  auto* const block_tables = reinterpret_cast<std::byte*>(shared_tables);
  std::byte* const table = plan.tables_in_shared ? block_tables + team_in_block * layout.bytes
                                                 : job.partial_tables + team_index * layout.bytes;
  if constexpr (any_keyed<typename Layout<Reduce>::Parts> || !Lanes::holds_rows) {
    layout.reset(table, lanes.lane(), lanes.lanes());
  }
  lanes.open();

  // Neighbouring teams take neighbouring records, unless the reduce needs each team's to be consecutive.
  const Index count = job.records_per_team + (team_index < job.longer_walks ? 1 : 0);
  const Walk walk = Reduce::traits.commutes
                        ? Walk{team_index, plan.teams, count}
                        : Walk{team_index * job.records_per_team + lesser(team_index, job.longer_walks), 1, count};
  MapTeam<Lanes, Reduce> team{lanes, layout, table};
  const auto& state = lanes.hold(job.state);
  const auto map_one = [&](const auto& record) { call_map(job.map, state, team, record); };
  if constexpr (is_rows<Records> && Lanes::holds_rows) {
    // A wide team waits and computes in step, which would leave memory idle meanwhile.
    walk_rows<Kind == TeamKind::wide>(lanes, job.records, walk, job.row_steps, map_one);
  } else {
    for (Index k = 0; k < walk.count; ++k) map_one(job.records[walk.first + k * walk.step]);
  }
  TeamAccess::flush(team);
  if constexpr (Kind == TeamKind::wide) lanes.sync();  // no block of a cluster leaves while another writes to it
  if (TeamAccess::fault(team) != Fault::none) *job.flags.fault = static_cast<int>(TeamAccess::fault(team));

  if (plan.tables_in_shared) {
    __syncthreads();
    std::byte* const block_total = job.partial_tables + blockIdx.x * layout.bytes;
    if constexpr (Kind == TeamKind::narrow) {
      join_tables(layout, block_tables, teams_per_block, block_total, threadIdx.x, blockDim.x);
    } else {
      copy_table(block_total, table, layout.bytes);
    }
  }
  if constexpr (Kind == TeamKind::narrow) {
    if (plan.last_block_joins && is_last_block(job.flags.finished_blocks)) {
      join_tables(layout, job.partial_tables, static_cast<int>(plan.partial_tables), job.out.table, threadIdx.x,
                  blockDim.x);
    }
  }
}

template <class Map, class Records, class State, class Reduce>
void run_teams(const DeviceLevel& level, const Map& map, const Records& records, const State& state,
               const Layout<Reduce>& layout, Destination out) {
  using Arguments = TeamArguments<Map, Records, State, Reduce>;
  using Kernel = void (*)(Arguments);
  // Only rows and Vector or Keyed tables can be wide, so other jobs need just the one kernel.
  constexpr bool may_be_wide = is_rows<Records> || !all_single_values<typename Layout<Reduce>::Parts>;
  constexpr TeamKind wide = is_rows<Records> ? TeamKind::wide : TeamKind::narrow;
  constexpr TeamKind streaming = may_be_wide ? TeamKind::streaming : TeamKind::narrow;
  const Kernel kernels[] = {team_kernel<TeamKind::narrow, Map, Records, State, Reduce>,
                            team_kernel<wide, Map, Records, State, Reduce>,
                            team_kernel<streaming, Map, Records, State, Reduce>};

  const CudaScope cuda{level};
  const TeamPlan plan =
      plan_teams(cuda, {.records = records.size(),
                        .width = greater(feature_count(records), layout.widest),
                        .table_bytes = layout.bytes,
                        .element_bytes = element_bytes_of<Records>,
                        .keyed = any_keyed<typename Layout<Reduce>::Parts>,
                        .narrow_kernel = reinterpret_cast<const void*>(kernels[0]),
                        .wide_kernel = is_rows<Records> ? reinterpret_cast<const void*>(kernels[1]) : nullptr,
                        .streaming_kernel = reinterpret_cast<const void*>(kernels[2])});
  Buffer<std::byte> partial_tables{level, plan.partial_tables * layout.bytes, Allocation::scratch};
  RowSteps row_steps;
  if constexpr (is_rows<Records>) {
    const Index step = Reduce::traits.commutes ? plan.teams : 1;
    constexpr Index bytes = element_bytes_of<Records>;
    const auto bits =
        reinterpret_cast<std::uintptr_t>(records.x.data()) | (records.x.stride() | records.x.columns()) * bytes;
    row_steps = {step * records.x.stride() * bytes, step * records.y.stride() * bytes, step,
                 static_cast<unsigned>(bits)};
  }
  launch_early(cuda, kernels[static_cast<int>(plan.kind)], plan.grid,
               Arguments{map, records, state, layout, plan, records.size() / plan.teams, records.size() % plan.teams,
                         row_steps, partial_tables.data(), out, kernel_flags(level)});
  if (!plan.last_block_joins) join_partial_tables(cuda, layout, partial_tables.data(), plan.partial_tables, out);
}

}  // namespace metamr::detail
