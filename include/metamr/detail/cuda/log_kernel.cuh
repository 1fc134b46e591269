#pragma once

#include <cstddef>

#include "metamr/core/map.hpp"
#include "metamr/core/team.hpp"
#include "metamr/detail/cuda/log_passes.hpp"
#include "metamr/detail/cuda/ordered_lock.cuh"
#include "metamr/detail/cuda/row_walk.cuh"
#include "metamr/detail/job/emit_log.hpp"

// The kernel whose teams log their emits: to device memory, to be sorted, or to shared memory, for a block's table.

namespace metamr::detail {

using LogLanes = StridingLanes<SubWarp>;

template <class Map, class Records, class State, class Reduce>
struct LogJob {
  using Log = EmitLog<Reduce, OrderedLock>;

  Map map;
  Records records;
  State state;
  Layout<Reduce> layout;
  typename Log::Parts parts;
  LogPass pass;
  const int* skip;
  int* fault;

  /// Maps from record `done` of the walk until the log is nearly full, and at least one record, which the walk must
  /// have. Returns the most slots that one record wanted.
  __device__ __forceinline__ int map_batch(const Walk& walk, Index& done, Log& log, std::byte* table) const {
    const LogPlan& plan = pass.plan;
    MapTeam<LogLanes, Reduce, Log> team{LogLanes{plan.lanes}, layout, table, &log};
    const Index end = lesser(walk.count, done + cuda_tuning::records_per_chain);
    int demand = 0;
    do {
      const Index before = log.wanted();
      const auto record = records[walk.first + done * walk.step];
      call_map(map, state, team, record);
      demand = greater(demand, static_cast<int>(lesser<Index>(log.wanted() - before, Index{1} << log_slot_bits)));
    } while (++done < end && (plan.slots == 0 || log.wanted() + greater(plan.reserve, demand) <= plan.slots));
    TeamAccess::flush(team);
    if (TeamAccess::fault(team) != Fault::none) *fault = static_cast<int>(TeamAccess::fault(team));
    return demand;
  }
};

/// Narrow teams take neighbouring records, for coalesced loads. Others take runs, in which equal keys share a slot.
__device__ __forceinline__ Walk walk_of(const LogPlan& plan, Index walk) {
  constexpr int least_lanes_for_runs = 8;
  const Extent share = even_share(plan.records.count, walk, plan.walks);
  if (plan.lanes >= least_lanes_for_runs) return {plan.records.first + share.first, 1, share.count};
  return {plan.records.first + walk, plan.walks, share.count};
}

/// What a block adds to its pass's report, in shared memory.
template <int Parts>
struct BlockReport {
  PassReport sums;
  unsigned part_entries[Parts];

  /// A team's first lane calls it.
  template <class Log>
  __device__ __forceinline__ void add(const Log& log, bool unfinished, int demand) {
    if (unfinished) atomicAdd(&sums.unfinished_teams, 1U);
    if (demand > 0) atomicAdd(&sums.emitting_teams, 1U);
    atomicAdd(&sums.demand, static_cast<unsigned long long>(demand));
#pragma unroll
    for (int i = 0; i < Parts; ++i) atomicAdd(part_entries + i, static_cast<unsigned>(log.used(i)));
  }

  __device__ __forceinline__ void add_to(const LogPass& pass) const {
    atomicAdd(&pass.report->unfinished_teams, sums.unfinished_teams);
    atomicAdd(&pass.report->emitting_teams, sums.emitting_teams);
    atomicAdd(&pass.report->demand, sums.demand);
    for (int i = 0; i < Parts; ++i) atomicAdd(pass.part_entries + i, part_entries[i]);
  }
};

/// The first of the lanes that have one key joins all their rows.
template <class Op, class Cell>
__device__ __forceinline__ void join_short_rows(const Op& op, unsigned lanes, const Cell* rows, View<Cell> into) {
  if (static_cast<int>(threadIdx.x) % cuda_tuning::warp != __ffs(static_cast<int>(lanes)) - 1) return;
  const auto width = static_cast<int>(into.size());
#pragma unroll 1
  for (int c = 0; c < width; ++c) {
    Cell total = into[c];
#pragma unroll 1
    for (unsigned left = lanes; left != 0; left &= left - 1) {
      total = op(total, rows[(__ffs(static_cast<int>(left)) - 1) * width + c]);
    }
    into[c] = total;
  }
}

/// Joins a block's logs of one table, in the order of their slots. Each key has one warp, and in all but short rows
/// each column has one lane.
template <class Op, class Cell>
__device__ __forceinline__ void join_block_log(const Op& op, const PartLog& part, std::byte* logs, int teams,
                                               MatrixView<Cell> table) {
  constexpr int warp = cuda_tuning::warp;
  constexpr int warps = cuda_tuning::log_threads / warp;
  const int lane = static_cast<int>(threadIdx.x) % warp;
  const int own_warp = static_cast<int>(threadIdx.x) / warp;
  const int slots = part.slots * teams;
  const auto width = static_cast<int>(table.columns());
  const Cell* const rows = part.rows<Cell>(logs);
#pragma unroll 1
  for (int first = 0; first < slots; first += warp) {
    const LogEntry entry = first + lane < slots ? part.entries(logs)[first + lane] : 0;
    const auto key = static_cast<int>(key_of(entry) - part.first_key);
    const bool is_own = entry != 0 && key % warps == own_warp;
    unsigned own = __ballot_sync(tiles::all_lanes, is_own);
    if (width <= cuda_tuning::striding_columns) {
      if (is_own) join_short_rows(op, __match_any_sync(own, key), rows + first * width, table[key]);
      __syncwarp();
      continue;
    }
#pragma unroll 1
    for (; own != 0; own &= own - 1) {
      const int source = __ffs(static_cast<int>(own)) - 1;
      Cell* const into = table.data() + __shfl_sync(tiles::all_lanes, key, source) * width;
      const Cell* const from = rows + (first + source) * width;
#pragma unroll 1
      for (int c = lane; c < width; c += warp) into[c] = op(into[c], from[c]);
    }
  }
}

/// Joins what a block's teams have logged in shared memory into its table there. All threads call it.
template <class Job>
__device__ __forceinline__ void join_block_logs(const Job& job, const typename Job::Log& log, int team,
                                                std::byte* table) {
  constexpr int parts = decltype(Job::layout)::count;
  const LogPlan& plan = job.pass.plan;
  std::byte* const logs = table + job.layout.bytes;
#pragma unroll
  for (int i = 0; i < parts; ++i) {
#pragma unroll 1
    for (int unused = log.used(i) + SubWarp{plan.lanes}.lane(); unused < job.parts[i].slots; unused += plan.lanes) {
      job.parts[i].entries(logs)[team + unused * plan.teams] = 0;
    }
  }
  __syncthreads();
  for_each_part<parts>([&](auto i) {
    join_block_log(operation_of(job.layout.parts[i]), job.parts[decltype(i)::index], logs, plan.teams,
                   job.layout.matrix(table, i));
  });
}

/// With logs in device memory, each team takes up its walk where the last pass left it, for one batch. With logs in
/// shared memory, a block maps and joins batch after batch until its walks end. One kernel has the map inlined once.
template <class Job>
__global__ void __launch_bounds__(cuda_tuning::log_threads, cuda_tuning::log_blocks_per_multiprocessor)
    log_kernel(const __grid_constant__ Job job) {
  extern __shared__ uint4 shared_tables[];
  __shared__ LockFlags flags;
  __shared__ BlockReport<decltype(Job::layout)::count> report;
  __shared__ int block;
  const LogPass& pass = job.pass;
  const LogPlan& plan = pass.plan;
  if (job.skip != nullptr && *job.skip != 0) return;
  if (pass.probe != nullptr && static_cast<Index>(pass.probe->demand) > pass.most_demand) return;

  const bool in_shared = pass.logs == nullptr;
  auto* const block_table = reinterpret_cast<std::byte*>(shared_tables);
  flags.open();
  if (in_shared) job.layout.reset(block_table, threadIdx.x, cuda_tuning::log_threads);
  if (threadIdx.x == 0) {
    block = static_cast<int>(in_shared ? blockIdx.x : atomicAdd(&pass.report->started_blocks, 1U));
    report = {};
  }
  __syncthreads();

  const LogLanes lanes{plan.lanes};
  const int team_in_block = static_cast<int>(threadIdx.x) / plan.lanes;
  const int team_in_grid = block * (cuda_tuning::log_threads / plan.lanes) + team_in_block;
  const int team = in_shared ? team_in_block : team_in_grid;
  const Walk walk = team < plan.teams ? walk_of(plan, pass.first_walk + team_in_grid) : Walk{0, 0, 0};
  Index done = !in_shared && team < plan.teams ? pass.cursors[pass.first_walk + team] : 0;
  for (unsigned batch = 1;; ++batch) {
    OrderedLock lock{flags, team_in_block, batch, pass.finished_blocks, in_shared ? 0 : block};
    typename Job::Log log{job.parts, in_shared ? block_table + job.layout.bytes : pass.logs, team, plan.teams, lock};
    const bool has_records = done < walk.count;
    const int demand = has_records ? job.map_batch(walk, done, log, in_shared ? block_table : pass.table) : 0;
    lock.release(lanes);
    if (!in_shared) {
      if (has_records && lanes.leads()) {
        pass.cursors[pass.first_walk + team] = done;
        report.add(log, done < walk.count, demand);
      }
      __syncthreads();
      if (threadIdx.x != 0) return;
      OrderedLock::release_block(pass.finished_blocks + block);
      return report.add_to(pass);
    }
    join_block_logs(job, log, team, block_table);
    if (__syncthreads_or(done < walk.count) == 0) break;
  }
  copy_table(pass.table + blockIdx.x * job.layout.bytes, block_table, job.layout.bytes);
}

}  // namespace metamr::detail
