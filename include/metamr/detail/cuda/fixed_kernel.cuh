#pragma once

#include <cuda_pipeline_primitives.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "metamr/core/buffer.hpp"
#include "metamr/core/map.hpp"
#include "metamr/core/team.hpp"
#include "metamr/detail/cuda/fixed_window.cuh"
#include "metamr/detail/cuda/lanes.cuh"
#include "metamr/detail/cuda/tiles/async_copy.cuh"

// The kernel whose teams add their emits in fixed point. A team is one lane where it can be, so that a warp makes 32
// scalar emits at once.

namespace metamr::detail {

template <class Op>
inline constexpr bool is_sum_of_numbers = false;

template <class T>
inline constexpr bool is_sum_of_numbers<Sum<T>> = std::is_arithmetic_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 8;

template <class Op>
inline constexpr bool is_sum_of_numbers<Vector<Op>> = is_sum_of_numbers<Op>;

template <class Op>
inline constexpr bool is_sum_of_numbers<Keyed<Op>> = is_sum_of_numbers<Op>;

template <class... Reduces>
inline constexpr bool is_sum_of_numbers<Several<Reduces...>> = (is_sum_of_numbers<Reduces> && ...);

/// It also stands where a MapTeam has its log.
template <class Map, class Records, class State, class Reduce>
struct FixedJob {
  using Tables = Layout<Reduce>;

  Map map;
  Records records;
  State state;
  Tables layout;
  Pack<FixedTable, Tables::count> tables;
  FixedPlan plan;
  std::int64_t* digits;
  const int* skip;
  int* fault;

  template <std::size_t I>
  __device__ __forceinline__ auto windows(std::byte* shared, Part<I> /*part*/) const {
    return FixedWindows<typename Tables::template Cell<I>>{tables[I], shared, digits};
  }

  template <class Lanes, std::size_t I, class Value>
  __device__ __forceinline__ void put(const Lanes& lanes, const Tables& /*layout*/, std::byte* shared, Part<I> i,
                                      Index key, const Value& value) const {
    using Cell = typename Tables::template Cell<I>;
    if constexpr (RowExpression<Value>) {
      const auto width = static_cast<int>(shape_of(layout.parts[i]).width);
#pragma unroll 1
      for (int c = lanes.lane(); c < width; c += lanes.lanes()) {
        windows(shared, i).add(static_cast<int>(key) * width + c, static_cast<Cell>(value[c]));
      }
    } else if (std::is_floating_point_v<Cell> || lanes.leads()) {
      // A floating 0 is passed over anyway, so the other lanes need no branch of their own.
      windows(shared, i).add(static_cast<int>(key), lanes.leads() ? static_cast<Cell>(value) : Cell{});
    }
  }
};

/// The elements from one row to the next in shared memory: odd, so that a column's lie in different banks.
METAMR_INLINE Index staged_pitch(Index columns) { return columns | 1; }

/// A warp starts to copy some rows to shared memory. Lanes that each read their own row would not coalesce their loads.
template <class T>
__device__ __forceinline__ void stage_rows(MatrixView<const T> rows, T* staged) {
  constexpr int warp = cuda_tuning::warp;
  const auto columns = static_cast<int>(rows.columns());
  if (columns == 0) return;
  const auto pitch = static_cast<int>(staged_pitch(columns));
  const auto count = static_cast<int>(rows.rows());
  const int lane = static_cast<int>(threadIdx.x) % warp;
  const int rows_at_once = greater(warp / columns, 1);
  const int first_row = lane / columns;
  if (first_row >= rows_at_once) return;
#pragma unroll 1
  for (int column = lane % columns; column < columns; column += warp) {
    const T* from = rows.data() + first_row * rows.stride() + column;
    T* to = staged + first_row * pitch + column;
#pragma unroll 4
    for (int row = first_row; row < count; row += rows_at_once) {
      if constexpr (std::is_arithmetic_v<T> && sizeof(T) >= 4) {
        __pipeline_memcpy_async(to, from, sizeof(T));
      } else {
        *to = *from;
      }
      from += rows_at_once * rows.stride();
      to += rows_at_once * pitch;
    }
  }
  __pipeline_commit();
}

template <class Map, class Records, class State, class Reduce, class Job = FixedJob<Map, Records, State, Reduce>>
__global__ void __launch_bounds__(cuda_tuning::fixed_threads, 1) fixed_kernel(const __grid_constant__ Job job) {
  using Lanes = StridingLanes<SubWarp>;
  constexpr int warp = cuda_tuning::warp;
  extern __shared__ uint4 shared_tables[];
  if (job.skip != nullptr && *job.skip != 0) return;
  // The shuffle keeps the address in a register. The compiler would work it out anew for each emit.
  const unsigned address = tiles::shared_address(shared_tables);
  auto* const shared =
      reinterpret_cast<std::byte*>(shared_tables) + (__shfl_sync(tiles::all_lanes, address, 0) - address);
#pragma unroll 1
  for (unsigned i = threadIdx.x; i < job.plan.window_bytes / sizeof(uint4); i += blockDim.x) shared_tables[i] = {};
  __syncthreads();

  MapTeam<Lanes, Reduce, const Job> team{Lanes{job.plan.lanes}, job.layout, shared, &job};
  const int warp_teams = warp / job.plan.lanes;
  const int block_teams = static_cast<int>(blockDim.x) / job.plan.lanes;
  const int first_team = static_cast<int>(threadIdx.x) / warp * warp_teams;
  const int own = static_cast<int>(threadIdx.x) % warp / job.plan.lanes;
#pragma unroll 1
  for (Index first = Index{blockIdx.x} * block_teams + first_team; first < job.records.size();
       first += Index{gridDim.x} * block_teams) {
    const auto count = static_cast<int>(lesser<Index>(warp_teams, job.records.size() - first));
    if constexpr (is_rows<Records>) {
      using T = typename Records::value_type;
      const auto pitch = static_cast<int>(staged_pitch(job.records.x.columns()));
      T* const staged = reinterpret_cast<T*>(shared + job.plan.window_bytes) + first_team * pitch;
      auto fetched = job.records[first + lesser(own, count - 1)];
      stage_rows(job.records.x.slice({first, count}), staged);
      fetched.x = {staged + own * pitch, fetched.x.size()};
      const auto& row = fetched;
      __pipeline_wait_prior(0);
      __syncwarp();
      if (own < count) call_map(job.map, job.state, team, row);
    } else if (own < count) {
      const auto record = job.records[first + own];
      call_map(job.map, job.state, team, record);
    }
    __syncwarp();
  }
  TeamAccess::flush(team);
  if (TeamAccess::fault(team) != Fault::none) *job.fault = static_cast<int>(TeamAccess::fault(team));
  __syncthreads();
  for_each_part<Layout<Reduce>::count>([&](auto i) { job.windows(shared, i).flush(); });
}

/// False, with nothing queued, if the job does not suit fixed point.
template <class Map, class Records, class State, class Reduce>
bool run_fixed_point(const DeviceLevel& level, const Map& map, const Records& records, const State& state,
                     const Layout<Reduce>& layout, Destination out) {
  using Job = FixedJob<Map, Records, State, Reduce>;
  using Tables = Layout<Reduce>;
  Pack<FixedTable, Tables::count> tables;
  for_each_part<Tables::count>([&]<std::size_t I>(Part<I> i) {
    tables[I] = {fixed_format<typename Tables::template Cell<I>>(), shape_of(layout.parts[i]).cells(),
                 layout.offsets[I]};
  });
  void (*const kernel)(Job) = fixed_kernel<Map, Records, State, Reduce>;
  FixedWork work{.records = records.size(), .widest = layout.widest, .kernel = reinterpret_cast<const void*>(kernel)};
  if constexpr (is_rows<Records>) {
    work.row_bytes = staged_pitch(records.x.columns()) * Index{sizeof(typename Records::value_type)};
  }
  const CudaScope cuda{level};
  const auto plan = plan_fixed_point(cuda, work, {tables.values, Tables::count});
  if (!plan) return false;

  Buffer<std::int64_t> digits{level, plan->digits, Allocation::scratch};
  level.backend().zero(digits.data(), digits.bytes());
  launch(cuda, kernel, plan->grid,
         Job{map, records, state, layout, tables, *plan, digits.data(), out.skip, kernel_flags(level).fault});
  for (const FixedTable& table : tables.values) round_digits(cuda, table, digits.data(), out);
  return true;
}

}  // namespace metamr::detail
